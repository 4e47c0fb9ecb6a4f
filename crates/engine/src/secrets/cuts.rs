//! Finds what is left of a secret where a text was cut in the middle of it.

use super::Known;
use deskglove_model::protocol::Secret;
use deskglove_model::text::CUT_MARK;
use std::ops::Range;

/// An outline has this where it has cut a value.
const CUT_VALUE: &str = "\"…";
/// A text of this length may have been cut without a mark. A shorter one never has.
const SHORTEST_CUT_TEXT: usize = 80;
/// Only this many cuts of a text are looked at, which is more than the longest outline has room for.
const MAX_CUTS: usize = 8000;
/// Pieces are looked for only of secrets up to this length, since a search for more would take too long.
const LONGEST_PIECED_BYTES: usize = 4096;
/// For the same reason, only the newest secrets count, up to this length in all.
const MAX_PIECED_BYTES: usize = 64 << 10;

/// Returns the stretch between each pair of double quotes. Within it, a backslash escapes the next character.
pub fn quoted_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut bytes = text.bytes().enumerate();
    std::iter::from_fn(move || {
        let (open, _) = bytes.find(|(_, byte)| *byte == b'"')?;
        loop {
            match bytes.next() {
                Some((_, b'\\')) => _ = bytes.next(),
                Some((close, b'"')) => return Some(open + 1..close),
                Some(_) => {}
                None => return Some(open + 1..text.len()),
            }
        }
    })
}

/// Returns each way to cut a known secret in two.
fn halves(known: &Known) -> impl Iterator<Item = (&str, &str)> {
    let forms = known.iter().rev().flat_map(|secret| secret.forms()).filter(|form| form.len() <= LONGEST_PIECED_BYTES);
    let newest =
        forms.scan(MAX_PIECED_BYTES, |room, form| room.checked_sub(form.len()).map(|left| (*room = left, form).1));
    newest.flat_map(|form| form.char_indices().skip(1).map(|(position, _)| form.split_at(position)))
}

fn longest<'a>(pieces: impl Iterator<Item = &'a str>) -> Option<usize> {
    pieces.filter(|piece| piece.chars().nth(Secret::MIN_CHARS - 1).is_some()).map(str::len).max()
}

pub fn start_of_a_secret(known: &Known, text: &str, cut: usize) -> Option<Range<usize>> {
    longest(halves(known).map(|(start, _)| start).filter(|start| text[..cut].ends_with(start)))
        .map(|length| cut - length..cut)
}

pub fn end_of_a_secret(known: &Known, text: &str, cut: usize) -> Option<Range<usize>> {
    longest(halves(known).map(|(_, end)| end).filter(|end| text[cut..].starts_with(end)))
        .map(|length| cut..cut + length)
}

/// Finds the pieces of secrets at each place where the text shows a cut, or may have had one.
pub fn pieces_in(known: &Known, text: &str) -> Vec<Range<usize>> {
    let marked = |mark| text.match_indices(mark).take(MAX_CUTS).map(|(cut, _)| cut);
    let long = quoted_spans(text).chain(Some(0..text.len())).filter(|span| span.len() >= SHORTEST_CUT_TEXT);
    let ends = marked(CUT_VALUE).chain(marked(CUT_MARK)).chain(long.map(|span| span.end).take(MAX_CUTS));
    let starts = marked(CUT_MARK).filter_map(|cut| end_of_a_secret(known, text, cut + CUT_MARK.len()));
    ends.filter_map(|cut| start_of_a_secret(known, text, cut)).chain(starts).collect()
}
