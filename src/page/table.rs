//! The different lines of one function's listings. Most outlast many passes, so the page holds each once.

use std::collections::HashMap;

use serde_json::Value;

use crate::lines::Loc;

/// A line of a listing, and where in the source it comes from.
pub type Line<'a> = (&'a str, Option<Loc>);

#[derive(Default)]
pub struct LineTable {
    lines: Vec<(String, Option<Loc>)>,
    numbers: HashMap<(String, Option<Loc>), usize>,
}

impl LineTable {
    pub fn number(&mut self, (text, location): Line) -> usize {
        // The panes are narrow.
        let text = text.strip_prefix("    ").map_or_else(|| text.to_owned(), |rest| format!("  {rest}"));
        *self.numbers.entry((text, location)).or_insert_with_key(|line| {
            self.lines.push(line.clone());
            self.lines.len() - 1
        })
    }

    pub fn texts(&self) -> Value {
        self.lines.iter().map(|(text, _)| text.as_str()).collect()
    }

    pub fn locations(&self) -> Value {
        self.lines.iter().map(|(_, location)| location.map(Loc::as_u32)).collect()
    }
}
