//! Takes secrets out of recognised text where a search for their exact spelling would miss them.
//!
//! Recognition may get a character wrong, and a line may wrap. A secret that is read exactly is left to the usual
//! redaction of results, so that a label which happens to be a password too can still be named.

use super::{REDACTED, Secrets};
use deskglove_model::ocr::{Reading, in_reading_order, lookalike};
use std::ops::Range;

/// A longer secret is looked for in pieces of this length, so that a field which shows only a part hides it too.
const PIECE_CHARS: usize = 10;
/// A shorter secret is one edit away from harmless words, so only characters that look alike may differ in it.
const SHORTEST_WITH_EDITS: usize = 8;
/// A shorter one still must be a whole word.
const SHORTEST_WITHIN_A_WORD: usize = 6;
const CHARS_PER_EDIT: usize = 5;

fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace()).map(lookalike).flat_map(char::to_lowercase)
}

/// The stretches of `text` that at most `edits` edits turn into `piece`. This is Sellers' algorithm.
fn near(text: &[char], piece: &[char], edits: usize) -> Vec<Range<usize>> {
    // For each start of the piece, the fewest edits that it takes, and where that match begins.
    let (mut column, mut found): (Vec<_>, _) = ((0..=piece.len()).map(|cost| (cost, 0)).collect(), Vec::new());
    for (at, character) in text.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut column[0], (0, at + 1));
        for (row, wanted) in (1..).zip(piece) {
            let more = |(cost, start): (usize, usize), extra| (cost + extra, start);
            let ways =
                [more(diagonal, usize::from(wanted != character)), more(column[row], 1), more(column[row - 1], 1)];
            diagonal =
                std::mem::replace(&mut column[row], ways.into_iter().min_by_key(|way| way.0).unwrap_or_default());
        }
        found.extend(column.last().filter(|(cost, _)| *cost <= edits).map(|(cost, start)| (*cost, *start..at + 1)));
    }
    // Around each match lie worse ones, which would take in its neighbours.
    let is_best = |at: &usize| {
        let mut around = found[at.saturating_sub(edits)..].iter().take(2 * edits + 1);
        !around.any(|(cost, other)| *cost < found[*at].0 && other.end.abs_diff(found[*at].1.end) <= edits)
    };
    (0..found.len()).filter(is_best).map(|at| found[at].1.clone()).collect()
}

impl Secrets {
    pub(crate) fn redact_misread(&self, reading: &mut Reading) {
        let known = self.known.lock().clone();
        if known.is_empty() {
            return;
        }
        reading.phrases = in_reading_order(std::mem::take(&mut reading.phrases)).concat();
        // Each character goes with the numbers of its phrase and its word.
        let (mut text, mut places) = (Vec::new(), Vec::new());
        for (number, phrase) in reading.phrases.iter().enumerate() {
            for (at, word) in phrase.0.iter().enumerate() {
                text.extend(folded(&word.text));
                places.resize(text.len(), (number, at));
            }
        }
        let mut hidden = Vec::new();
        for secret in known.iter().map(|known| &known.secret.text) {
            let whole: Vec<_> = folded(secret).collect();
            let length = whole.len().clamp(1, PIECE_CHARS);
            let edits = if length < SHORTEST_WITH_EDITS { 0 } else { length / CHARS_PER_EDIT };
            let is_a_word = |at: &Range<usize>| {
                let is_inside = |other: Option<usize>| other.and_then(|other| places.get(other)) == Some(&places[at.start]);
                is_inside(Some(at.end - 1)) && !is_inside(at.start.checked_sub(1)) && !is_inside(Some(at.end))
            };
            let pieces = whole.chunks_exact(length).chain(whole.rchunks_exact(length).take(1));
            for found in pieces.flat_map(|piece| near(&text, piece, edits)) {
                let (first, last) = (places[found.start].0, places[found.end - 1].0);
                let is_exact = first == last && reading.phrases[first].text().contains(secret);
                if !is_exact && (length >= SHORTEST_WITHIN_A_WORD || is_a_word(&found)) {
                    hidden.extend_from_slice(&places[found]);
                }
            }
        }
        for (phrase, word) in hidden {
            let word = &mut reading.phrases[phrase].0[word];
            (word.text, word.alternatives, word.confidence) = (REDACTED.into(), REDACTED.into(), 0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::ocr::sample_phrase;

    fn shown(secret: &str, lines: &[&str]) -> String {
        let phrases = (0..).zip(lines).map(|(row, text)| sample_phrase(0, 16 * row, text)).collect();
        let (secrets, mut reading) = (Secrets::default(), Reading { phrases, incomplete: None });
        secrets.add(secret);
        secrets.redact_misread(&mut reading);
        reading.phrases.iter().map(|phrase| phrase.text()).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn a_secret_that_is_misread_wrapped_or_cut_off_is_replaced() {
        assert_eq!(shown("hunter2-pw", &["is hunterZ-pw here"]), "is [redacted] here");
        assert_eq!(shown("hunter2-pw", &["is hunt", "er2-pw here"]), "is [redacted]\n[redacted] here");
        assert_eq!(shown("Zq7-kX29-mm41-Tt", &["Key: Zq7-kX29-mm"]), "Key: [redacted]");
        assert_eq!(shown("a1b0", &["PIN albO"]), "PIN [redacted]");
    }

    #[test]
    fn an_exact_secret_and_harmless_words_are_left() {
        assert_eq!(shown("hunter2-pw", &["is hunter2-pw here"]), "is hunter2-pw here");
        assert_eq!(shown("tester", &["tested by Tests"]), "tested by Tests");
    }
}
