use super::*;
use wavelift_mir::parse;

fn lowered(target: &str, body: &str) -> Emitter {
    let (name, lanes) = target.split_once('/').map_or((target, None), |(name, _)| (name, Some(64)));
    let target = Target::parse(name).unwrap();
    let target = lanes.map_or(target, |lanes| target.with_wave_size(lanes).unwrap());
    let mut emitter = Emitter::default();
    emitter.lower(&parse(&format!("block0:\n{}", body.replace(';', "\n"))).unwrap(), &target).unwrap();
    emitter
}

/// The pass must insert something, and the check must miss each inserted instruction if it is taken out.
fn needs_each_insertion(cases: &[(&str, &str)], pass: fn(&mut Emitter), check: fn(&Emitter, &Snapshot) -> Checked) {
    for (target, body) in cases {
        let mut emitter = lowered(target, body);
        let before = emitter.snapshot();
        pass(&mut emitter);
        assert_eq!(check(&emitter, &before), Ok(()), "{emitter}");
        let (after, mut deleted) = (emitter.snapshot(), 0);
        for position in after.blocks.iter().flat_map(|block| block.items.clone()) {
            if before.items.iter().all(|old| old.inst != after.items[position].inst) {
                emitter.program.items.remove(position);
                for range in emitter.program.blocks.iter_mut().map(|block| &mut block.items) {
                    *range = range.start - usize::from(range.start > position)
                        ..range.end - usize::from(range.end > position);
                }
                assert!(check(&emitter, &before).is_err(), "{target}:\n{emitter}");
                (emitter.program.items, emitter.program.blocks) = (after.items.clone(), after.blocks.clone());
                deleted += 1;
            }
        }
        assert!(deleted > 0, "{target}:\n{emitter}");
    }
}

#[test]
fn a_deleted_wait_is_caught() {
    let cases = [
        ("gfx900", "v2 = global_load_dword v[0:1]; v3 = v_mov_b32 v2"),
        ("gfx900", "v2 = ds_read_b32 v0; s0 = s_load_dword _, s[4:5]; s1 = s_mov_b32 s0"),
        ("gfx600", "buffer_store_dword.offset _, v0, s[0:3], 0; v0 = v_mov_b32 0"),
        ("gfx1030", "global_store_dword v[0:1], v2; drain.vector_stores; s_barrier"),
        ("gfx1200", "v2 = global_load_dword v[0:1]; v2 = global_load_dword v[4:5]"),
        // The use is in the loop's next round.
        (
            "gfx1100",
            "jump block1; block1:; v3 = v_mov_b32 v2; v2 = ds_read_b32 v0; if_any_lane block1, block2; block2:",
        ),
    ];
    needs_each_insertion(&cases, Emitter::insert_waits, Emitter::check_waits);
}

#[test]
fn a_count_that_is_too_high_is_caught() {
    let mut emitter = lowered("gfx1200", "v2 = ds_read_b32 v0; v3 = ds_read_b32 v1; v4 = v_mov_b32 v3");
    let before = emitter.snapshot();
    emitter.insert_waits();
    emitter.program.items[2].inst.mods.imm = 1;
    assert!(emitter.check_waits(&before).unwrap_err().0.starts_with("a loaded register is used"));
}

#[test]
fn a_deleted_nop_or_cure_is_caught() {
    let cases = [
        ("gfx803", "s8 = v_readfirstlane_b32 v0; jump block1; block1:; v1 = buffer_load_dword.offset _, _, s[0:3], s8"),
        ("gfx900", "s[0:1] = s_load_dwordx2 _, s[4:5]; s[4:5] = s_load_dwordx2 _, s[6:7]"),
        ("gfx942", "v1 = v_rcp_f32 v0; v2 = v_mov_b32 v1"),
        ("gfx90a", "v[4:7] = v_mfma_f32_16x16x16f16 v[0:1], v[0:1], v[4:7]; v2 = v_mov_b32 v5"),
        ("gfx1010", "v1 = ds_read_b32 v0; exec_lo = s_mov_b32 -1"),
        (
            "gfx1010",
            "v1 = ds_read_b32 v0; if_any_lane block1, block2; block1:; v2 = global_load_dword v[4:5]; jump block2; block2:",
        ),
        ("gfx1100", "v1 = v_rcp_f32 v0; v2 = v_mov_b32 v1"),
        ("gfx1100/64", "v1 = v_mov_b32 0; exec = s_mov_b64 -1; v2 = v_mov_b32 0; v3 = v_or_b32 v1, v2"),
        ("gfx1100/64", "v1 = v_cndmask_b32 0, 1, s[2:3]; s[2:3] = s_mov_b64 0; s4 = s_mov_b32 s2"),
        ("gfx1200", "v1 = v_mov_b32 s3; s2 = s_mov_b32 0; s4 = s_mov_b32 s2"),
    ];
    needs_each_insertion(&cases, Emitter::avoid_hazards, |emitter, _| emitter.check_hazards());
}

#[test]
fn a_misdirected_branch_or_a_lost_write_of_exec_is_caught() {
    let body = "exec = s_mov_b64 s[2:3]; if_any_lane block1, block2;\
        block1:; ds_write_b32 v0, v1; s_cmp_eq_u32 s0, 0; if_scc block1, block3;\
        block2:; ds_write_b32 v0, v2; jump block4; block3:; jump block4; block4:; ds_write_b32 v0, v3";
    let mut emitter = lowered("gfx900", body);
    let before = emitter.snapshot();
    emitter.simplify_branches();
    assert_eq!(emitter.check_branches(&before), Ok(()));
    let right = emitter.snapshot().blocks;
    assert_eq!(right.len(), 4);
    for (block, from, to) in (0..64).map(|index| (index / 16, index / 4 % 4, index % 4)) {
        emitter.program.blocks[block].exit = right[block].exit.map(|old| if old == from { to } else { old });
        let is_same = emitter.program.blocks[block].exit == right[block].exit;
        assert_eq!(emitter.check_branches(&before).is_ok(), is_same, "{emitter}");
        emitter.program.blocks[block].exit = right[block].exit;
    }
    emitter.program.blocks[0].items.start += 1;
    assert!(emitter.check_branches(&before).is_err());
}
