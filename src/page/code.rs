//! A function's machine code, with what a run counted.

use serde_json::{Value, json};
use wavelift_mc::object::ListedInstruction;

use super::table::LineTable;
use super::{Run, graph};
use crate::lines::Loc;

/// A row is a label's line, or an instruction's with its address, its encoding and any counts.
pub fn listing(
    instructions: &[ListedInstruction],
    locate: impl Fn(u64) -> Option<Loc>,
    run: Option<&Run>,
    table: &mut LineTable,
) -> Value {
    let run = run.filter(|run| instructions.iter().any(|it| run.profile.at(it.address).executions > 0));
    let mut rows = Vec::new();
    for &ListedInstruction { address, ref label, ref text, bytes, .. } in instructions {
        rows.extend(label.as_ref().map(|label| json!([table.number((&format!("{label}:"), None))])));
        let line = table.number((&format!("    {text}"), locate(address)));
        let words = bytes.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_le_bytes(word)));
        let encoding = words.collect::<Vec<_>>().join(" ");
        rows.push(match run.map(|run| run.profile.at(address)) {
            Some(counts) => json!([line, address, encoding, counts.executions, counts.cycles, counts.lanes]),
            None => json!([line, address, encoding]),
        });
    }
    let findings = run.iter().flat_map(|run| &run.findings).map(|it| json!([it.address, it.message]));
    json!({
        "rows": rows,
        "blocks": graph::of_code(instructions),
        "has_run": run.is_some(),
        "findings": findings.collect::<Value>(),
    })
}
