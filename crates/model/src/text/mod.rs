//! Small text helpers. Lengths count characters, so a cut never splits one.

mod own;

pub use own::{MARKER_KEYWORD, OwnText};
use unicode_normalization::UnicodeNormalization;

/// The first `limit` characters.
pub fn prefix(text: &str, limit: usize) -> &str {
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// The last `limit` characters.
pub fn suffix(text: &str, limit: usize) -> &str {
    text.char_indices().rev().nth(limit).map_or(text, |(start, skipped)| &text[start + skipped.len_utf8()..])
}

/// Shortens `text` to `limit` characters, and says whether that removed any.
pub fn truncate(text: &mut String, limit: usize) -> bool {
    let end = prefix(text, limit).len();
    let cut = end < text.len();
    text.truncate(end);
    cut
}

/// This mark stands where the middle or the end of a text was cut off. Redaction looks for the halves of a secret
/// beside it.
pub const CUT_MARK: &str = "\n[…]\n";

/// Keeps the start and the end of a text that has more than `limit` characters, with a mark between them.
pub fn without_middle(text: &str, limit: usize) -> String {
    let half = limit.saturating_sub(CUT_MARK.chars().count()) / 2;
    if text.chars().count() > limit { [prefix(text, half), CUT_MARK, suffix(text, half)].concat() } else { text.into() }
}

/// Quotes an app's text as one line, so that it cannot pass for deskglove's own words.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Escapes text for an element or a double-quoted attribute of XML or HTML. What XML cannot hold becomes U+FFFD.
pub fn markup_escaped(text: &str) -> String {
    let is_illegal = |c: char| matches!(c, '\0'..' ' | '\u{fffe}' | '\u{ffff}') && !matches!(c, '\t' | '\n' | '\r');
    let text = text.replace(is_illegal, "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// Whether two names mean the same program, whatever their case, and with or without `.exe`.
pub fn is_same_program(one: &str, other: &str) -> bool {
    one.to_lowercase().trim_end_matches(".exe") == other.to_lowercase().trim_end_matches(".exe")
}

pub fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Returns `text` as a person who sees it would type it. That drops what is invisible, and unifies what looks alike:
/// kinds of spaces, hyphens and quotes, `…` and three dots, and the two ways to write an accent.
pub fn as_it_looks(text: &str) -> String {
    let plain = text.nfc().filter_map(|c| match c {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => None,
        '\u{fe0e}' | '\u{fe0f}' | '\u{feff}' => None,
        '\u{2010}' | '\u{2011}' | '\u{2212}' => Some('-'),
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        other => Some(other),
    });
    let mut looks = String::new();
    for c in plain {
        match c {
            '…' => looks.push_str("..."),
            _ if c.is_whitespace() => looks.extend((!looks.ends_with(' ')).then_some(' ')),
            _ => looks.push(c),
        }
    }
    looks
}

pub fn looks_the_same(one: &str, other: &str) -> bool {
    one == other || as_it_looks(one).trim() == as_it_looks(other).trim()
}

/// A label's text as it looks, without the colon or the star of a required field that may follow it.
pub fn bare_label(label: &str) -> String {
    as_it_looks(label).trim().trim_end_matches([':', '*', ' ']).into()
}

/// Whether `text` starts with a URI scheme. A single letter is a Windows drive and not a scheme.
pub fn is_uri(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| {
        scheme.len() > 1
            && scheme.starts_with(char::is_alphabetic)
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

/// How alike two texts are, from 0 (not at all) to 1 (equal but for letter case).
pub fn likeness(wanted: &str, candidate: &str) -> f64 {
    let (wanted, candidate) = (prefix(wanted, 100).to_lowercase(), prefix(candidate, 100).to_lowercase());
    let edits = strsim::normalized_damerau_levenshtein(&wanted, &candidate);
    let holds = |whole: &str, part: &str| part.len() >= 3 && whole.contains(part);
    let mut letters = candidate.chars();
    let abbreviates = wanted.len() == 3
        && prefix(&wanted, 1) == prefix(&candidate, 1)
        && wanted.chars().all(|c| letters.any(|letter| letter == c));
    if holds(&candidate, &wanted) || holds(&wanted, &candidate) || abbreviates { edits.max(0.7) } else { edits }
}

/// `"; did you mean …?"` for the candidate nearest to a misspelt word, or nothing.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    candidates
        .into_iter()
        .map(|candidate| (likeness(word, candidate), candidate))
        .filter(|(score, _)| *score >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, nearest)| format!("; did you mean `{nearest}`?"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(prefix("a🙂b", 2), "a🙂");
        assert_eq!(suffix("a🙂b", 2), "🙂b");
        assert_eq!(suffix("ab", 5), "ab");
        assert_eq!(suffix("ab", 0), "");
    }

    #[test]
    fn texts_that_look_alike_are_the_same_and_no_others() {
        let alike = [("Save\u{a0}as…", "Save as..."), ("Ein\u{ad}stellung", "Einstellung"), ("Cafe\u{301}", "Café")];
        for (one, other) in alike.into_iter().chain([("Don’t\n save", "Don't save"), ("\u{2068}a\u{2069}", "a")]) {
            assert!(looks_the_same(one, other), "{one}");
        }
        for (one, other) in [("Cafe", "Café"), ("save", "Save"), ("x²", "x2"), ("a b", "ab")] {
            assert!(!looks_the_same(one, other), "{one}");
        }
    }

    #[test]
    fn suggests_only_what_is_near() {
        assert_eq!(did_you_mean("netwrok", ["screen", "network"]), "; did you mean `network`?");
        assert_eq!(did_you_mean("zzz", ["screen", "network"]), "");
    }
}
