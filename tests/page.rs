//! The facts in the page. `tests/page` tests what a browser makes of them.

use serde_json::Value;
use wavelift::emu::{Arg, Launch, Profile};
use wavelift::{Budget, Compiler, Language, Options, Page, Pass, Target};

const COLLATZ: &str = include_str!("../examples/collatz.wir");
const SUM: &str = include_str!("../examples/sum.wir");

fn options(mcpu: &str) -> Options {
    Options { target: Some(Target::parse(mcpu).unwrap()), ..Options::default() }
}

fn page(source: &str, options: &Options) -> Page {
    Page::compile(options, "kernel.wir", source.as_bytes(), Language::Wir).unwrap()
}

/// The data of the whole page, and of its first functions.
fn data<const N: usize>(page: &Page) -> [Value; N] {
    let html = page.html(|_| None).unwrap();
    let mut elements = html.lines().filter_map(|line| line.strip_prefix("<script type=\"application/json\">"));
    std::array::from_fn(|_| serde_json::from_str(elements.next().unwrap().strip_suffix("</script>").unwrap()).unwrap())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn pass<'a>(function: &'a Value, name: &str) -> &'a Value {
    items(&function["passes"]).iter().find(|pass| pass["name"] == name).unwrap()
}

#[test]
fn counts_add_up_to_those_of_the_report() {
    let page = page(SUM, &options("gfx1100"));
    let (mut launch, mut profile) = (Launch::new("", &[128 * 300], &[128]), Profile::default());
    launch.profile = true;
    let mut args = [Arg::buffer(&vec![1u32; 128 * 300]), Arg::buffer(&[0u32])];
    let report = launch.run_observed(page.code_object(), &mut args, &mut profile).unwrap();
    let first = profile.iter().next().unwrap().1;
    assert_eq!((first.executions, first.lanes), (report.waves, 128 * 300));
    let [head, function] = data(&page.with_run(&launch, profile, &[]));
    let cycles: u64 = items(&function["code"]["rows"]).iter().filter_map(|row| row[4].as_u64()).sum();
    assert_eq!((cycles, &head["launched"]), (report.cycles, &0.into()));
}

#[test]
fn each_pass_has_its_result_and_what_it_removed() {
    let options = Options { debug_info: true, print_after: Pass::ALL.into(), ..options("gfx1100") };
    let printouts =
        Compiler::with_options(options.clone()).compile_source(COLLATZ, Language::Wir).unwrap().lines.printouts;
    let [_, function] = data(&page(COLLATZ, &options));
    assert_eq!(items(&function["passes"]).len(), printouts.len());
    let (mut previous, mut moved) = (Vec::new(), 0);
    for (pass, printout) in items(&function["passes"]).iter().zip(printouts) {
        let rows = pass["rows"].as_array().map(|rows| rows.iter().map(|row| (number(row) >> 3, number(row) & 7)));
        if let Some(rows) = rows {
            let texts = |changes: &[usize]| -> Vec<&str> {
                let chosen = rows.clone().filter(|(_, change)| changes.contains(change));
                chosen.map(|(line, _)| function["texts"][line].as_str().unwrap().trim()).collect()
            };
            let (mut before, is_first) = (texts(&[0, 2, 3]), previous.is_empty());
            before.sort();
            previous.sort();
            assert!(is_first || before == previous, "{pass}");
            (previous, moved) = (texts(&[0, 1, 3, 4]), moved + texts(&[3]).len());
        }
        if printout.pass != Pass::Uniformity {
            let text = printout.text.replace("block1:\n    unreachable\n", "");
            assert_eq!(previous, text.lines().map(str::trim).collect::<Vec<_>>(), "{pass}");
        }
    }
    assert!(moved > 0 && pass(&function, "constants")["rows"].is_null());
}

#[test]
fn spills_and_live_registers_agree_with_the_allocator() {
    let each = |line: &dyn Fn(usize) -> String| (0..40).map(line).collect::<String>();
    let loads = each(&|n| format!("%s{n}: i32 = load %in [volatile]\n%u{n}: i32 = wave.read_first_lane %s{n}\n"));
    let stores = each(&|n| format!("store %in, %s{n} [volatile]\nstore %in, %u{n} [volatile]\n"));
    let source = format!("kernel @k(%in: ptr.global) [group_size 64 1 1] {{\n{loads}{stores}return\n}}");
    for mcpu in ["gfx803", "gfx942", "gfx1100"] {
        let budget = Budget { sgprs: 24, vgprs: 16 };
        let [_, function] = data(&page(&source, &Options { budget, ..options(mcpu) }));
        let (rows, resources) = (items(&pass(&function, "regalloc")["registers"]), &function["resources"]);
        let count =
            |what: &str| rows.iter().filter(|row| row[4].as_str().is_some_and(|it| it.starts_with(what))).count();
        assert!(
            count("spill to a lane") > 0 && count("spill") > count("spill to a lane") && count("reload") > 0,
            "{mcpu}"
        );
        assert_eq!(count("spill to a lane"), number(&resources["sgpr_spills"]), "{mcpu}");
        let peak = rows.iter().map(|row| number(&row[1])).max().unwrap();
        // One VGPR beyond the budget holds the spilled SGPRs.
        assert!((13..=17).contains(&peak), "{mcpu}: {peak}");
    }
}

#[test]
fn dynamic_lds_limits_the_occupancy_of_a_run() {
    let page = page(COLLATZ, &options("gfx900"));
    let (mut launch, mut profile) = (Launch::new("", &[256], &[256]), Profile::default());
    (launch.profile, launch.lds) = (true, 20_000);
    launch.run_observed(page.code_object(), &mut [Arg::buffer(&[1u32; 256])], &mut profile).unwrap();
    let [_, function] = data(&page.with_run(&launch, profile, &[]));
    let lds = &function["resources"]["limits"][2];
    assert_eq!([&function["resources"]["occupancy"], &lds["waves"], &lds["enough"]].map(number), [3, 3, 16_384]);
}

#[test]
fn an_object_alone_has_the_lines_of_its_dwarf() {
    let compiled = page(SUM, &options("gfx900"));
    let lines = |page: &Page| {
        let [head, function] = data(page);
        let line = |row: &Value| {
            function["locations"][number(&row[0])].as_u64().map(|it| head["locations"][it as usize][1].clone())
        };
        items(&function["code"]["rows"]).iter().map(line).collect::<Vec<_>>()
    };
    assert!(lines(&compiled).contains(&Some(10.into())));
    assert_eq!(lines(&Page::of_object("sum.hsaco", compiled.code_object().into())), lines(&compiled));
}

#[test]
fn a_kernel_of_any_name_starts_as_it_was_read() {
    for symbol in ["plain", r#""a\"(b""#, r#""a\\""#] {
        let [_, function] = data(&page(&format!("kernel @{symbol}() {{\n return\n}}"), &options("gfx900")));
        assert_eq!(items(&pass(&function, "read")["rows"]).len(), 3, "{symbol}");
    }
}

#[test]
fn kernels_come_first_and_functions_of_one_name_stay_apart() {
    let source = r#"function @one(%p: ptr.global) [no_inline, name "twin"] {
    store %p, i32 1111
    return
}
function @two(%p: ptr.global) [no_inline, name "twin"] {
    store %p, i32 2222
    return
}
kernel @k(%p: ptr.global) {
    call @one(%p)
    call @two(%p)
    return
}"#;
    let compiled = page(source, &options("gfx1100"));
    for page in [&compiled, &Page::of_object("k.hsaco", compiled.code_object().into())] {
        let [head, _, one, two] = data(page);
        assert_eq!(items(&head["functions"]).iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["k", "twin", "twin"]);
        for (function, line, other) in [(one, 2, "2222"), (two, 6, "1111")] {
            let texts = items(&function["texts"]);
            let store = texts.iter().position(|text| text.as_str().unwrap().contains("global_store")).unwrap();
            assert_eq!(head["locations"][number(&function["locations"][store])][1], line);
            assert!(!function["texts"].to_string().contains(other), "{texts:?}");
        }
    }
    let [_, _, one, two] = data(&compiled);
    assert_eq!([&one, &two].map(|function| items(&pass(function, "read")["rows"]).len()), [4, 4]);
}

#[test]
fn a_function_that_got_no_code_is_left_out() {
    // gfx900 lacks the instruction, but the call folds away.
    let source = "unoptimised
function @newer(%p: ptr.global) [no_inline] {
    %x: i32 = load %p
    %y: i32 = wave.permlane64 %x
    store %p, %y
    return
}
kernel @k(%p: ptr.global) {
    branch false, never, done
never:
    call @newer(%p)
    jump done
done:
    return
}";
    let [head, kernel] = data(&page(source, &options("gfx900")));
    assert_eq!((items(&head["functions"]).len(), &head["functions"][0]["name"]), (1, &"k".into()));
    assert_eq!(number(&kernel["resources"]["code_size"]), 4 * (items(&kernel["code"]["rows"]).len() - 1));
}

#[test]
fn a_kernel_whose_symbol_has_no_size_ends_at_the_next() {
    let kernel = |name: &str| {
        format!(
            ".text\n.p2align 8\n{name}:\ns_endpgm\n.amdhsa_kernel {name}\n.amdhsa_next_free_vgpr 1\n\
             .amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel\n"
        )
    };
    let source = format!(".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\n{}{}", kernel("first"), kernel("second"));
    let object = wavelift_mc::assemble_with(&source, Default::default()).bytes;
    let [_, first, second] = data(&Page::of_object("two.hsaco", object));
    assert_eq!([&first, &second].map(|it| number(&it["resources"]["code_size"])), [256, 4]);
    assert_eq!(items(&second["texts"]), ["second:", "  s_endpgm"]);
}
