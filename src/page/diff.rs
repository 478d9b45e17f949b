//! What a pass changed in a listing.

use std::collections::HashMap;
use std::hash::Hash;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput};

use super::table::Line;

/// In the order of `CHANGES` in `panes.js`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    Added,
    Removed,
    Moved,
    /// It stands for the removed line just before it.
    Rewritten,
}

pub type Row<'a> = (Line<'a>, Change);

/// All lines of `new`, with those that only `old` has among them.
pub fn rows<'a>(old: &[Line<'a>], new: &[Line<'a>]) -> Vec<Row<'a>> {
    let hunks = hunks(old.iter(), new.iter());
    let (mut removed, mut moved) = (HashMap::<Line, usize>::new(), HashMap::new());
    let mut new: Vec<Row> = new.iter().map(|&line| (line, Change::None)).collect();
    for index in hunks.iter().flat_map(|hunk| hunk.before.clone()) {
        *removed.entry(old[index as usize]).or_default() += 1;
    }
    for index in hunks.iter().flat_map(|hunk| hunk.after.clone()) {
        let (line, change) = &mut new[index as usize];
        *change = if take(&mut removed, line) { Change::Moved } else { Change::Added };
        *moved.entry(*line).or_default() += usize::from(*change == Change::Moved);
    }
    let (mut rows, mut done) = (Vec::new(), 0);
    for Hunk { before, after } in hunks {
        rows.extend(&new[done..after.start as usize]);
        let gone: Vec<_> = before.map(|index| old[index as usize]).filter(|line| !take(&mut moved, line)).collect();
        done = after.end as usize;
        pair(&gone, &new[after.start as usize..done], true, &mut rows);
    }
    rows.extend(&new[done..]);
    rows
}

fn take<'a>(counts: &mut HashMap<Line<'a>, usize>, line: &Line<'a>) -> bool {
    counts.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

/// Puts each old line before the new one that it became: one with its location and operation, or else its location.
fn pair<'a>(old: &[Line<'a>], new: &[Row<'a>], by_operation: bool, rows: &mut Vec<Row<'a>>) {
    let key = |(text, location): Line<'a>, is_moved: bool| {
        (location, if by_operation || location.is_none() { operation(text) } else { "" }, is_moved)
    };
    let old_keys = old.iter().map(|&line| key(line, false));
    let hunks = hunks(old_keys, new.iter().map(|&(line, change)| key(line, change == Change::Moved)));
    let (old_end, new_end) = (old.len() as u32, new.len() as u32);
    let (mut old_done, mut new_done) = (0, 0);
    for Hunk { before, after } in hunks.into_iter().chain([Hunk { before: old_end..old_end, after: new_end..new_end }])
    {
        for (&was, &(line, _)) in old[old_done..before.start as usize].iter().zip(&new[new_done..]) {
            rows.extend([(was, Change::Removed), (line, Change::Rewritten)]);
        }
        (old_done, new_done) = (before.end as usize, after.end as usize);
        let (old, new) = (&old[before.start as usize..old_done], &new[after.start as usize..new_done]);
        if by_operation && !old.is_empty() && !new.is_empty() {
            pair(old, new, false, rows);
        } else {
            rows.extend(old.iter().map(|&line| (line, Change::Removed)).chain(new.iter().copied()));
        }
    }
}

/// The first word after the results.
fn operation(text: &str) -> &str {
    text.split_once(" = ").map_or(text, |(_, rest)| rest).split_whitespace().next().unwrap_or_default()
}

fn hunks<T: Eq + Hash>(old: impl Iterator<Item = T>, new: impl Iterator<Item = T>) -> Vec<Hunk> {
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner: imara_diff::Interner::new(0) };
    input.update_before(old);
    input.update_after(new);
    Diff::compute(Algorithm::Myers, &input).hunks().collect()
}
