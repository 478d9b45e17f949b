//! Finds the `!dbg` of each instruction. It goes by lines, as LLVM prints them: one for each instruction and node.

use hashbrown::HashMap;
use wavelift_ir::Position;

use super::cursor::unescape;
use crate::llvm::lines::{Id, Location, Mapper, Node};

pub fn map_lines(source: &str, mapper: &mut Mapper) {
    let (mut definitions, mut attachments) = (HashMap::new(), Vec::new());
    let (mut at, mut start) = (0, 0);
    let mut is_in_switch = false;
    for line in source.split_inclusive('\n') {
        let code = line.trim_ascii();
        if let Some((id, rest)) = reference(code) {
            let node = rest.trim_ascii_start().trim_start_matches('=').trim_ascii_start();
            definitions.insert(id, node.strip_prefix("distinct ").unwrap_or(node));
        }
        // The cases of a `switch` have lines of their own, and its attachments follow them.
        start = if is_in_switch { start } else { at };
        is_in_switch = (is_in_switch || code.starts_with("switch ")) && !code.contains(']');
        let id = code.rfind("!dbg ").and_then(|found| reference(&code[found + 5..])).map(|(id, _)| id);
        if !is_in_switch && attachments.last().is_none_or(|&(_, last)| last != id) {
            attachments.push((Position(start as u32), id));
        }
        at += line.len();
    }
    for (start, id) in attachments {
        let loc = id.and_then(|id| mapper.attachment(id, &mut |id| node(definitions.get(&id)?)));
        mapper.mark(start, loc);
    }
}

/// `!12`, and the text after it.
fn reference(text: &str) -> Option<(Id, &str)> {
    let text = text.strip_prefix('!')?;
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

/// `!DIFile(filename: "a.c", directory: "/b")` and the like.
fn node(text: &str) -> Option<Node> {
    let (kind, fields) = text.split_once('(')?;
    let field = |name: &str| {
        // A string has its own quotes escaped.
        let mut is_quoted = false;
        let is_separator = |character| {
            is_quoted ^= character == '"';
            !is_quoted && matches!(character, ',' | ')')
        };
        fields
            .split(is_separator)
            .find_map(|it| Some(it.trim_ascii().strip_prefix(name)?.strip_prefix(':')?.trim_ascii()))
    };
    let number = |name| field(name).and_then(|digits| digits.parse().ok()).unwrap_or(0);
    let id = |name| Some(reference(field(name)?)?.0);
    let string = |name| {
        let bytes: Vec<u8> = unescape(field(name)?.strip_prefix('"')?.strip_suffix('"')?).collect();
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    Some(match kind {
        "!DILocation" => {
            let (line, column) = (number("line"), number("column"));
            Node::Location(Location { line, column, scope: id("scope")?, inlined_at: id("inlinedAt") })
        }
        "!DILexicalBlock" | "!DILexicalBlockFile" => Node::Block { parent: id("scope")?, file: id("file") },
        "!DISubprogram" => {
            Node::Subprogram { name: string("name").unwrap_or_default(), file: id("file"), line: number("line") }
        }
        "!DIFile" => {
            let directory = string("directory").unwrap_or_default();
            Node::File { name: string("filename")?, directory, source: string("source") }
        }
        _ => return None,
    })
}
