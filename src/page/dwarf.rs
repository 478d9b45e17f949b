//! The source lines of a code object that comes without its compilation.

use std::collections::HashMap;

use wavelift_emu::SourceLines;
use wavelift_mc::object::Image;

use super::function::Function;
use crate::lines::{FunctionLines, Lines, LocData, SourceFile};

pub fn lines(code_object: &[u8]) -> Lines {
    let mut lines = Lines::default();
    let Ok(image) = Image::read(code_object) else { return lines };
    let (assembly, functions) = (image.assembly(), Function::all(&image));
    let instructions = functions.iter().flat_map(|function| function.instructions(&assembly));
    let found = SourceLines::read(code_object, instructions.map(|instruction| instruction.address));
    let (mut files, mut locations) = (HashMap::new(), HashMap::new());
    for function in &functions {
        let mut rows = Vec::new();
        for (address, frames) in found.frames.range(function.addresses.clone()) {
            let innermost = frames.iter().fold(None, |inlined_at, frame| {
                let file = *files.entry(&frame.file).or_insert_with(|| {
                    let text = found.files.get(&frame.file).map(|text| String::from_utf8_lossy(text).into());
                    lines.files.push(SourceFile { path: frame.file.clone(), text })
                });
                let data = LocData { file, line: frame.line, column: frame.column, function: "".into(), inlined_at };
                Some(*locations.entry(data).or_insert_with_key(|data| lines.locations.push(data.clone())))
            });
            rows.push(((address - function.addresses.start) as u32, innermost));
        }
        let (name, size) = (function.name.into(), function.size() as u32);
        lines.functions.push(FunctionLines { name, definition: None, start: function.start, size, rows });
    }
    lines
}
