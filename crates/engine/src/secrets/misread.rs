//! Takes secrets out of recognised text where a search for their exact spelling would miss them.
//!
//! Recognition may get a character wrong, and a line may wrap. A secret that is read exactly is left to the usual
//! redaction of results, so that a label which happens to be a password too can still be named.

use super::{REDACTED, Secrets};
use deskglove_model::ocr::{Reading, in_reading_order, lookalike};
use deskglove_model::{Budget, Code, Error, Result};
use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(5);
/// A longer secret is looked for in pieces, so that a field which shows only a part hides it too. Each length comes with
/// the edits that it allows in ten characters. A short piece allows fewer, since many of those resemble harmless words.
const PIECES: [(usize, usize); 2] = [(10, 2), (20, 3)];
/// A shorter secret is one edit away from harmless words, so only characters that look alike may differ in it.
const SHORTEST_WITH_EDITS: usize = 8;
/// A shorter one still must be a whole word.
const SHORTEST_WITHIN_A_WORD: usize = 6;

/// In a small bold font, M, N and W run together, and are read as H.
fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter(|c| !c.is_whitespace())
        .map(lookalike)
        .flat_map(char::to_lowercase)
        .map(|c| if "mnw".contains(c) { 'h' } else { c })
}

/// The pieces of a secret that are looked for, each with the number of edits that it allows.
fn pieces(secret: &[char]) -> impl Iterator<Item = (&[char], usize)> {
    PIECES.into_iter().flat_map(move |(longest, edits_in_ten)| {
        let length = secret.len().clamp(1, longest);
        let edits = if length < SHORTEST_WITH_EDITS { 0 } else { length * edits_in_ten / 10 };
        secret.windows(length).map(move |piece| (piece, edits))
    })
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

/// The numbers of a word's phrase, and of the word in that.
type Place = (usize, usize);

/// The words that spell `secret` exactly within one phrase.
fn exact_places(reading: &Reading, secret: &str) -> HashSet<Place> {
    let mut places = HashSet::new();
    for (number, phrase) in reading.phrases.iter().enumerate() {
        let text = phrase.text();
        for (start, _) in text.match_indices(secret) {
            let word_at = |position: usize| text[..position].matches(' ').count();
            places.extend((word_at(start)..=word_at(start + secret.len())).map(|word| (number, word)));
        }
    }
    places
}

impl Secrets {
    /// Whether a result may hold a marker that was put into a reading, before the result itself was redacted.
    pub fn has_marked_a_reading(&self) -> bool {
        self.has_marked_a_reading.load(Ordering::Relaxed)
    }

    /// It fails if the time runs out, since the reading may then still hold a secret.
    pub(crate) fn redact_misread(&self, reading: &mut Reading, budget: &Budget) -> Result<()> {
        let (known, budget) = (self.known.lock().clone(), budget.within(TIME_LIMIT));
        if known.is_empty() {
            return Ok(());
        }
        reading.phrases = in_reading_order(std::mem::take(&mut reading.phrases)).concat();
        let (mut text, mut places) = (Vec::new(), Vec::<Place>::new());
        for (number, phrase) in reading.phrases.iter().enumerate() {
            for (at, word) in phrase.0.iter().enumerate() {
                text.extend(folded(&word.text));
                places.resize(text.len(), (number, at));
            }
        }
        let is_a_word = |at: &Range<usize>| {
            let is_inside = |other: Option<usize>| other.and_then(|other| places.get(other)) == Some(&places[at.start]);
            is_inside(Some(at.end - 1)) && !is_inside(at.start.checked_sub(1)) && !is_inside(Some(at.end))
        };
        // The edits that are allowed leave two characters in a row as they are, which rules most pieces out quickly.
        let (pairs, mut hidden): (HashSet<_>, _) = (text.windows(2).collect(), HashSet::new());
        for secret in known.iter().map(|known| &known.secret.text) {
            let (whole, exact): (Vec<_>, _) = (folded(secret).collect(), exact_places(reading, secret));
            for (piece, edits) in pieces(&whole).filter(|(piece, _)| piece.windows(2).any(|two| pairs.contains(two))) {
                if budget.expired() {
                    return Err(Error::new(
                        Code::LimitExceeded,
                        "there are too many secrets to take out of the text in time",
                    ));
                }
                for found in near(&text, piece, edits) {
                    if piece.len() >= SHORTEST_WITHIN_A_WORD || is_a_word(&found) {
                        let is_exact = places[found.clone()].iter().all(|place| exact.contains(place));
                        hidden.extend(places[found].iter().copied().filter(|_| !is_exact));
                    }
                }
            }
        }
        self.has_marked_a_reading.fetch_or(!hidden.is_empty(), Ordering::Relaxed);
        for (phrase, word) in hidden {
            let word = &mut reading.phrases[phrase].0[word];
            (word.text, word.alternatives, word.confidence) = (REDACTED.into(), REDACTED.into(), 0.0);
        }
        Ok(())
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
        secrets.redact_misread(&mut reading, &Budget::new(TIME_LIMIT)).unwrap();
        reading.phrases.iter().map(|phrase| phrase.text()).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn a_secret_that_is_misread_wrapped_or_cut_off_is_replaced() {
        assert_eq!(shown("hunter2-pw", &["is hunterZ-pw here"]), "is [redacted] here");
        assert_eq!(shown("hunter2-pw", &["is hunt", "er2-pw here"]), "is [redacted]\n[redacted] here");
        assert_eq!(shown("Zq7-kX29-mm41-Tt", &["Key: Zq7-kX29-mm"]), "Key: [redacted]");
        assert_eq!(shown("Zq7-kX29-mm41-Tt83-Hy56-Bn04-R", &["kX29-mm41-Tt8"]), "[redacted]");
        assert_eq!(shown("hunter2-pw", &["hunter2-pw or hunterZ-pw"]), "hunter2-pw or [redacted]");
        for (secret, read) in [("p@ss_W0rd~|", "pess_H0rd\"l"), ("Mw9#Nm2x", "Hw9#N2x"), ("MmNnWwHh88", "HwHHh88")] {
            assert_eq!(shown(secret, &[read]), "[redacted]");
        }
        assert_eq!(shown("a1b0", &["PIN albO"]), "PIN [redacted]");
    }

    #[test]
    fn an_exact_secret_and_harmless_words_are_left() {
        assert_eq!(shown("hunter2-pw", &["is hunter2-pw here"]), "is hunter2-pw here");
        assert_eq!(shown("tester", &["tested by Tests"]), "tested by Tests");
        assert_eq!(shown("correcthorse9", &["2 directories", "is correct", "bash"]), "2 directories\nis correct\nbash");
    }
}
