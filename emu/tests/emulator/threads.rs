//! Any number of threads gives the outcome of one.

use super::*;

const GROUPS: u32 = 128;

/// Runs some code in groups that are long enough to be worth threads, with `s8` at the group's own 256 bytes and `s2` its
/// id. Returns whether the threads' work was kept, and the warnings or the fault.
#[track_caller]
fn on_threads(code: &str) -> (bool, String) {
    let delay = "s_mov_b32 s9, 0; delay: s_add_u32 s9, s9, 1; s_cmp_lt_u32 s9, 300; s_cbranch_scc1 delay";
    let mut kernel = Kernel::new("gfx900", &format!("s_lshl_b32 s8, s2, 8; {delay}; {code}")).sized(64 * GROUPS, 64);
    kernel.buffer = (0..64 * (GROUPS + 1)).collect();
    let object = kernel.code_object();
    let mut run = |jobs| {
        let (mut args, mut ends) = ([Arg::buffer(&kernel.buffer)], Vec::new());
        (kernel.launch.jobs, kernel.launch.step_limit) = (jobs, 1 << 20);
        let outcome = kernel.launch.run_with_progress(&object, &mut args, &mut |done, _| ends.push(done));
        (args, outcome, ends)
    };
    let (expected_args, expected, _) = run(1);
    let (args, outcome, ends) = run(2);
    assert_eq!(format!("{outcome:?}"), format!("{expected:?}"), "{code}");
    assert!(args == expected_args, "the buffers differ after {code}");
    // Threads report their progress by batches of two groups, so only a run in order tells of the second.
    let was_kept = !ends.contains(&2);
    (
        was_kept,
        outcome.map_or_else(|error| error.to_string(), |it| it.warnings.iter().map(|it| it.to_string()).collect()),
    )
}

const STORE: &str = "buffer_store_dword v2, v1, s[4:7], s8 offen";

#[test]
fn groups_that_share_nothing_run_on_threads() {
    let update = format!("buffer_load_dword v2, v1, s[4:7], s8 offen; s_waitcnt 0; v_xor_b32 v2, v2, v20; {STORE}");
    assert_eq!(on_threads(&update), (true, String::new()));
    let bytes = "buffer_load_dword v2, off, s[4:7], 0; s_waitcnt 0; s_addk_i32 s8, 256; \
        buffer_store_byte v0, v1, s[4:7], s8 offen offset:1";
    assert_eq!(on_threads(bytes), (true, String::new()));
}

#[test]
fn a_warning_names_the_first_group_that_earns_it() {
    let code =
        format!("{STORE}; s_cmp_lt_u32 s2, 51; s_cbranch_scc1 end; s_load_dword s9, s[4:5], s8; s_waitcnt 0; end:");
    let (was_kept, warnings) = on_threads(&code);
    assert!(was_kept && warnings.matches("work-group").count() == 1 && warnings.contains("(51, 0, 0)"), "{warnings}");
}

#[test]
fn groups_that_depend_on_others_give_what_they_do_in_order() {
    let copy = |from: u32, to: u32| {
        format!(
            "buffer_load_dword v2, v1, s[4:7], s8 offen offset:{from}; s_waitcnt 0; v_add_u32 v2, 1, v2; {STORE} offset:{to}"
        )
    };
    let (was_kept, warnings) = on_threads(&copy(0, 256));
    assert!(!was_kept && warnings.contains("may miss"), "{warnings}");
    assert!(!on_threads(&copy(256, 0)).0);
    assert!(!on_threads("v_mov_b32 v2, s2; buffer_store_dword v2, v1, s[4:7], 0 offen").0);
    // The first group does none of these, so only a thread can find them.
    let late = |code: &str| on_threads(&format!("s_cmp_lt_u32 s2, 70; s_cbranch_scc1 end; {code}; end:"));
    assert!(!late(&format!("v_mov_b32 v2, s2; buffer_atomic_add v2, off, s[4:7], 0 glc; s_waitcnt 0; {STORE}")).0);
    assert!(!late(&format!("s_memrealtime s[10:11]; s_waitcnt 0; v_mov_b32 v2, s10; {STORE}")).0);
    assert!(!late("s_sleep 1").0);
    let (_, fault) = late(&format!("{STORE}; s_trap 2"));
    assert!(fault.contains("trapped") && fault.contains("(70, 0, 0)"), "{fault}");
}

#[test]
fn a_group_that_spins_on_an_earlier_one_ends() {
    let wait = "s_cmp_eq_u32 s2, 0; s_cbranch_scc1 go; \
        spin: buffer_load_dword v2, off, s[4:7], s8 glc; s_waitcnt 0; v_cmp_eq_u32 vcc, -1, v2; s_cbranch_vccz spin";
    let code = format!("s_mov_b64 exec, 1; {wait}; go: v_mov_b32 v2, -1; {STORE} offset:256");
    assert_eq!(on_threads(&code), (false, String::new()));
}
