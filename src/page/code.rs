//! A function's machine code, with what a run counted.

use serde_json::{Value, json};
use wavelift_emu::Profile;
use wavelift_mc::object::ListedInstruction;

use super::graph;
use super::table::LineTable;
use crate::lines::Loc;

/// A row is a label's line, or an instruction's with its address, its encoding and any counts.
pub fn listing(
    instructions: &[ListedInstruction],
    locate: impl Fn(u64) -> Option<Loc>,
    profile: Option<&Profile>,
    table: &mut LineTable,
) -> Value {
    let mut rows = Vec::new();
    for &ListedInstruction { address, ref label, ref text, bytes, .. } in instructions {
        rows.extend(label.as_ref().map(|label| json!([table.number((&format!("{label}:"), None))])));
        let line = table.number((&format!("    {text}"), locate(address)));
        let words = bytes.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_le_bytes(word)));
        let encoding = words.collect::<Vec<_>>().join(" ");
        rows.push(match profile.map(|profile| profile.at(address)) {
            Some(counts) => json!([line, address, encoding, counts.executions, counts.cycles, counts.lanes]),
            None => json!([line, address, encoding]),
        });
    }
    json!({ "rows": rows, "blocks": graph::of_code(instructions), "has_run": profile.is_some() })
}
