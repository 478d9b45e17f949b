//! Runs the `.wir` and `.ll` files under `tests/files`. Their comments say what to expect:
//!
//! | Comment | Meaning |
//! |---|---|
//! | `; compile gfx600 gfx700` | The lines below are about the assembly for each of these |
//! | `; compile gfx803 after select` | Or about the kernel as a pass leaves it |
//! | `; compile gfx600 fails` | Or about the error |
//! | `; has: TEXT` | A line has this text, below the line of the last `has` |
//! | `; 4 of: TEXT` | Exactly so many lines have it |
//!
//! Expectations name only what a test is about, so that tuning elsewhere leaves them standing.

use std::path::{Path, PathBuf};

use wavelift::{Compiler, Language, Options, Pass, Target};

fn output(source: &str, language: Language, target: &str, stage: &[&str]) -> String {
    let print_after = match stage {
        ["after", name] => vec![*Pass::ALL.iter().find(|pass| pass.name() == *name).expect("a pass")],
        _ => Vec::new(),
    };
    let target = Some(Target::parse(target).unwrap());
    let mut compiler = Compiler::with_options(Options { target, print_after, self_check: true, ..Options::default() });
    match (compiler.compile_source(source, language), stage) {
        (Err(error), ["fails"]) => error.to_string(),
        (Ok(compiled), []) => compiled.assembly().unwrap(),
        (Ok(compiled), ["after", _]) => compiled.report.listing().into(),
        (result, _) => format!("unexpectedly: {:?}", result.map(|_| "it compiled")),
    }
}

/// The first expectation that the output does not meet.
fn unmet<'a>(expectations: &[&'a str], output: &str) -> Option<&'a str> {
    let mut rest = output.lines();
    expectations.iter().copied().find(|expectation| match expectation.split_once(": ").expect("an expectation") {
        _ if output.starts_with("unexpectedly") => true,
        ("has", text) => !rest.any(|line| line.contains(text)),
        (count, text) => {
            let count: usize = count.strip_suffix(" of").and_then(|it| it.parse().ok()).expect("a count");
            output.lines().filter(|line| line.contains(text)).count() != count
        }
    })
}

fn failures(path: &Path) -> Vec<String> {
    let source = std::fs::read_to_string(path).unwrap();
    let groups: Vec<&str> = source.split("; compile ").skip(1).collect();
    assert!(!groups.is_empty(), "{} expects nothing", path.display());
    let mut failures = Vec::new();
    for group in groups {
        let words: Vec<&str> = group.lines().next().unwrap().split(' ').collect();
        let (targets, stage) = words.split_at(words.iter().take_while(|word| word.starts_with("gfx")).count());
        let expectations: Vec<&str> = group.lines().skip(1).map_while(|line| line.strip_prefix("; ")).collect();
        assert!(!targets.is_empty() && !expectations.is_empty(), "{} has an empty group", path.display());
        for target in targets {
            let output = output(&source, Language::of_path(path).unwrap(), target, stage);
            if let Some(expectation) = unmet(&expectations, &output) {
                let code = output.split("\t.section").next().unwrap();
                failures.push(format!("{} on {target}: not `{expectation}` in\n{code}", path.display()));
            }
        }
    }
    failures
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn files_meet_their_expectations() {
    let paths: Vec<_> = entries(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")).flat_map(entries).collect();
    assert!(!paths.is_empty());
    let failures: Vec<_> = paths.iter().flat_map(|path| failures(path)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
