//! The source lines of `OpLine`. They are read in a walk of their own, so that they cost nothing unless they are wanted.

use hashbrown::HashMap;
use smol_str::SmolStr;
use spirv::Op as Spv;
use wavelift_ir::{FileId, LocData, SourceFile, SourceMap};

use super::{HEADER_WORDS, position};

/// Gives each position that [`Reader::read_spirv`](crate::shader::Reader::read_spirv) makes of a module the location
/// of its `OpLine`. What is malformed gives no line.
pub fn source_map(bytes: &[u8]) -> SourceMap {
    let (words, mut map) = (bytes.as_chunks::<4>().0, SourceMap::default());
    let (mut files, mut texts) = (Files::default(), Vec::new());
    let (mut names, mut function) = (HashMap::new(), SmolStr::default());
    let mut at = HEADER_WORDS;
    while let Some(&[low, high, count_low, count_high]) = words.get(at) {
        let count = usize::from(u16::from_le_bytes([count_low, count_high]));
        let Some(operands) = words.get(at + 1..at + count) else { break };
        let number = |word: &[u8; 4]| u32::from_le_bytes(*word);
        match (Spv::from_u32(u16::from_le_bytes([low, high]).into()), operands) {
            (Some(Spv::String), [id, name @ ..]) => _ = files.names.insert(number(id), string(name)),
            (Some(Spv::Source), [_, _, file, text @ ..]) => texts.push((number(file), string(text).to_vec())),
            (Some(Spv::SourceContinued), text) => texts.last_mut().map_or((), |last| last.1.extend(string(text))),
            (Some(Spv::Name), [id, name @ ..]) => _ = names.insert(number(id), string(name)),
            (Some(Spv::Function), [_, id, ..]) => {
                // glslang appends the types of the parameters.
                let name = names.remove(&number(id)).and_then(|name| name.split(|&byte| byte == b'(').next());
                function = String::from_utf8_lossy(name.unwrap_or_default()).into();
            }
            (Some(Spv::FunctionEnd), _) => function = SmolStr::default(),
            (Some(Spv::Line), [file, line, column]) => {
                let (line, column) = (number(line), number(column));
                let data = |file| LocData { file, line, column, function: function.clone(), inlined_at: None };
                let loc = files.get(number(file), &mut map).map(|file| map.locations.push(data(file)));
                map.mark(position(at), loc);
            }
            // A line lasts to the end of its block.
            (Some(Spv::NoLine | Spv::Label), _) if !map.is_empty() => map.mark(position(at), None),
            _ => {}
        }
        at += count;
    }
    for (id, text) in texts.iter().filter(|(_, text)| !text.is_empty()) {
        if let Some(&file) = files.used.get(id) {
            map.files[file].text = Some(without_preamble(&String::from_utf8_lossy(text)).into());
        }
    }
    map
}

#[derive(Default)]
struct Files<'a> {
    names: HashMap<u32, &'a [u8]>,
    used: HashMap<u32, FileId>,
}

impl Files<'_> {
    fn get(&mut self, id: u32, map: &mut SourceMap) -> Option<FileId> {
        let name = self.names.get(&id)?;
        let file = || SourceFile { path: String::from_utf8_lossy(name).into_owned(), text: None };
        Some(*self.used.entry(id).or_insert_with(|| map.files.push(file())))
    }
}

fn string(words: &[[u8; 4]]) -> &[u8] {
    words.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default()
}

/// For SPIR-V 1.0, glslang puts its options in front of the source.
fn without_preamble(text: &str) -> &str {
    text.strip_prefix("// OpModuleProcessed").and_then(|it| it.split_once("\n#line 1\n")).map_or(text, |parts| parts.1)
}
