//! Compares recognised text with the text that a caller means.

use super::{Phrase, Word};
use crate::Rect;
use crate::text::{as_it_looks, prefix, suffix};

/// A line is read anew as it grows, and may then differ a little. Two parts that are this alike are the same.
const SAME_LINE: f64 = 0.75;

/// How well a recognised text fits a wanted one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// It may be the wanted text, but was read as another or without confidence.
    Doubtful,
    Sure,
}

/// Gives one character for all those that recognition confuses.
pub fn lookalike(character: char) -> char {
    match character {
        'I' | '1' | '|' | 'ı' => 'l',
        'O' | '0' => 'o',
        'C' | 'S' | 'U' | 'V' | 'W' | 'X' | 'Z' => character.to_ascii_lowercase(),
        '–' | '—' | '一' => '-',
        '×' => 'x',
        ',' => '.',
        ';' => ':',
        other => other,
    }
}

fn is_dash(character: char) -> bool {
    "-–—−".contains(character)
}

/// One recognised character.
#[derive(Clone, Copy)]
struct Glyph<'a> {
    best: char,
    alternative: char,
    starts_a_word: bool,
    word: &'a Word,
}

fn glyphs(word: &Word) -> Vec<Glyph<'_>> {
    let (best, alternatives) = (as_it_looks(&word.text), as_it_looks(&word.alternatives));
    let alternatives = if best.chars().count() == alternatives.chars().count() { &alternatives } else { &best };
    let pairs = best.chars().zip(alternatives.chars()).enumerate();
    pairs.map(|(at, (best, alternative))| Glyph { best, alternative, starts_a_word: at == 0, word }).collect()
}

/// The dots of an ellipsis are too small to count, so any number of them above one is two.
fn with_short_ellipses<T: Copy>(all: Vec<T>, character: impl Fn(&T) -> char) -> Vec<T> {
    let is_third_dot = |at: usize| at >= 2 && all[at - 2..=at].iter().all(|one| character(one) == '.');
    (0..all.len()).filter(|at| !is_third_dot(*at)).map(|at| all[at]).collect()
}

/// How closely a text has to be matched.
#[derive(Clone, Copy, PartialEq)]
enum Strictness {
    AnyCase,
    /// A letter may have the other case where the model was torn between the two.
    Name,
    /// Nothing shows the size of the letters, so those whose capitals differ only in that may have either case.
    Sizeless,
    /// Many fonts draw I and l alike, and what has just been typed tells which of them it is.
    Typed,
}

fn likeness(read: &[Glyph], wanted: &[(char, bool)], strictness: Strictness) -> Option<Likeness> {
    let of_one = |(glyph, &(wanted, _)): (&Glyph, &(char, bool))| {
        let looks_alike = lookalike(wanted) == lookalike(glyph.best);
        let small = |c: char| if c == '×' { Some('x') } else { c.to_lowercase().next() };
        let is_same = wanted == glyph.best
            || (is_dash(wanted) && is_dash(glyph.best))
            || match strictness {
                Strictness::AnyCase => small(wanted) == small(glyph.best),
                Strictness::Name => wanted == glyph.alternative && small(wanted) == small(glyph.best),
                Strictness::Sizeless => looks_alike && small(wanted) == small(glyph.best),
                Strictness::Typed => "Il".contains(wanted) && "Il".contains(glyph.best),
            };
        match is_same && glyph.word.is_sure() {
            true => Some(Likeness::Sure),
            false => (is_same || looks_alike || wanted == glyph.alternative).then_some(Likeness::Doubtful),
        }
    };
    read.iter().zip(wanted).map(of_one).try_fold(Likeness::Sure, |worst, next| Some(worst.min(next?)))
}

fn bounds(glyphs: &[Glyph]) -> Rect {
    glyphs.iter().map(|glyph| glyph.word.rect).reduce(|all, next| all.union(&next)).unwrap_or_default()
}

/// The characters of `text` other than spaces, each with whether it starts a word.
fn characters(text: &str) -> Vec<(char, bool)> {
    let text = as_it_looks(text);
    text.split(' ').flat_map(|word| word.chars().enumerate().map(|(at, c)| (c, at == 0))).collect()
}

/// Whether the same letters and digits have spaces between them. Beside a sign, small fonts leave that open.
fn has_the_spaces(read: &[Glyph], wanted: &[(char, bool)]) -> bool {
    let mut pairs = wanted.windows(2).zip(read.iter().skip(1));
    pairs.all(|(pair, glyph)| pair[1].1 == glyph.starts_a_word || !pair.iter().all(|(c, _)| c.is_alphanumeric()))
}

impl Phrase {
    fn name_glyphs(&self) -> Vec<Glyph<'_>> {
        with_short_ellipses(self.0.iter().flat_map(glyphs).collect(), |glyph| glyph.best)
    }

    /// Says whether the whole phrase is `name`.
    pub fn is_named(&self, name: &str) -> Option<Likeness> {
        let (read, wanted) = (self.name_glyphs(), with_short_ellipses(characters(name), |(c, _)| *c));
        let is_of_one_size =
            |text: &str| ["cosuvwxz×", "COSUVWXZ"].iter().any(|set| text.chars().all(|c| set.contains(c)));
        let is_sizeless = is_of_one_size(name.trim()) && is_of_one_size(&self.text());
        let fit = likeness(&read, &wanted, if is_sizeless { Strictness::Sizeless } else { Strictness::Name });
        fit.filter(|_| read.len() == wanted.len())
            .map(|fit| if has_the_spaces(&read, &wanted) { fit } else { Likeness::Doubtful })
    }

    /// Finds each place where the phrase holds `part` in any letter case, with the bounds of the words there.
    pub fn find(&self, part: &str) -> Vec<(Likeness, Rect)> {
        let (read, wanted) = (self.name_glyphs(), with_short_ellipses(characters(part), |(c, _)| *c));
        let places = read.windows(wanted.len().max(1)).enumerate().filter_map(|(start, at)| {
            let fit = likeness(at, &wanted, Strictness::AnyCase)?;
            // "done" is no part of "and one" at all. Whole words with other spaces between them may be misread.
            let is_whole = at[0].starts_a_word && read.get(start + at.len()).is_none_or(|next| next.starts_a_word);
            let fit = if has_the_spaces(at, &wanted) { Some(fit) } else { is_whole.then_some(Likeness::Doubtful) };
            Some((fit?, bounds(at)))
        });
        let mut found: Vec<_> = places.collect();
        found.sort_by_key(|(likeness, rect)| (rect.left, std::cmp::Reverse(*likeness)));
        found.dedup_by_key(|(_, rect)| rect.left);
        found
    }
}

/// One place at which a text shows.
#[derive(Debug, Clone)]
pub struct Occurrence {
    pub likeness: Likeness,
    /// The bounds of the words that hold it.
    pub rect: Rect,
    /// The number of the line in which it starts, and how many characters other than spaces come before it there.
    start: (usize, usize),
    /// What its first word has before it, and its last word behind it.
    rest_of_words: String,
    /// The further words of the line in which it ends, without their spaces.
    rest_of_line: String,
}

fn line_glyphs(line: &[Phrase]) -> impl Iterator<Item = Glyph<'_>> {
    line.iter().flat_map(|phrase| &phrase.0).flat_map(glyphs)
}

/// Finds each place where `lines` show `text`, with its spaces. The text may go on in the next line at any character.
pub fn occurrences(lines: &[Vec<Phrase>], text: &str) -> Vec<Occurrence> {
    let (mut read, mut places, wanted) = (Vec::new(), Vec::new(), characters(text));
    for (number, line) in lines.iter().enumerate() {
        read.extend(line_glyphs(line));
        places.extend((0..read.len() - places.len()).map(|at| (number, at)));
    }
    if wanted.is_empty() {
        return Vec::new();
    }
    let found = read.windows(wanted.len()).enumerate().filter_map(|(start, glyphs)| {
        let (fit, end) = (likeness(glyphs, &wanted, Strictness::Typed)?, start + wanted.len());
        // Whether a space comes before the start of a line is not known.
        let mut spaces = (start..end).zip(&wanted).skip(1);
        let has_its_spaces = spaces.all(|(at, (_, wants))| places[at].1 == 0 || read[at].starts_a_word == *wants);
        let first = (0..=start).rev().find(|at| read[*at].starts_a_word).unwrap_or(0);
        let behind = (end..read.len()).take_while(|at| !read[*at].starts_a_word);
        let rest_of_line = (end + behind.clone().count()..read.len()).take_while(|at| places[*at].1 > 0);
        Some(Occurrence {
            likeness: if has_its_spaces { fit } else { Likeness::Doubtful },
            rect: bounds(glyphs),
            start: places[start],
            rest_of_words: (first..start).chain(behind).map(|at| read[at].best).collect(),
            rest_of_line: rest_of_line.map(|at| read[at].best).collect(),
        })
    });
    found.collect()
}

/// Returns the places at which typing `text` has turned `old` into `new`, if that shows it at least `times` more often.
///
/// The same characters may also come with other output, or as a clock ticks. So all else that their line holds must
/// have been there already.
pub fn newly_shown(old: &[Vec<Phrase>], new: &[Vec<Phrase>], text: &str, times: usize) -> Vec<Rect> {
    let mut sure = occurrences(new, text);
    sure.retain(|at| at.likeness == Likeness::Sure);
    if sure.len() < occurrences(old, text).len() + times {
        return Vec::new();
    }
    let spelt = |line: &[Phrase]| line_glyphs(line).map(|glyph| lookalike(glyph.best)).collect::<String>();
    // A console's cursor is an underscore, which is read with the word before it.
    let bare = |word: &str| as_it_looks(word).trim_end_matches('_').chars().map(lookalike).collect::<String>();
    let is_like = |one: &str, other: &str| strsim::normalized_levenshtein(one, other) >= SAME_LINE;
    let was_typed = |at: &&Occurrence| {
        let (own, rest, behind) = (spelt(&new[at.start.0]), bare(&at.rest_of_words), bare(&at.rest_of_line));
        let came_from = |line: &Vec<Phrase>| {
            let earlier = spelt(line);
            is_like(prefix(&earlier, at.start.1), prefix(&own, at.start.1))
                && is_like(suffix(&earlier, behind.chars().count()), &behind)
                && (rest.is_empty() || line.iter().flat_map(|phrase| &phrase.0).any(|word| bare(&word.text) == rest))
        };
        (at.start.1 == 0 && rest.is_empty() && behind.is_empty()) || old.iter().any(came_from)
    };
    sure.iter().filter(was_typed).map(|at| at.rect).collect()
}

#[cfg(test)]
mod tests {
    use super::Likeness::*;
    use super::*;
    use crate::ocr::sample_phrase;

    #[test]
    fn a_name_is_the_whole_phrase_and_a_lookalike_is_doubtful() {
        for (read, wanted, expected) in [
            ("Save As..", "Save As…", Some(Sure)),
            ("lnsert", "Insert", Some(Doubtful)),
            ("Save As", "Save", None),
            ("Room 1O", "Room 10", Some(Doubtful)),
            ("Room 18", "Room 10", None),
            ("Cox.txt", "cox.txt", Some(Doubtful)),
            ("COS", "cos", Some(Sure)),
            ("a b.txt", "ab.txt", Some(Doubtful)),
            ("Untitled 1- Notes", "Untitled 1 - Notes", Some(Sure)),
        ] {
            assert_eq!(sample_phrase(0, 0, read).is_named(wanted), expected, "{read}");
        }
        let mut faint = sample_phrase(0, 0, "Quit");
        faint.0[0].confidence = 0.4;
        assert_eq!(faint.is_named("Quit"), Some(Doubtful));
    }

    #[test]
    fn a_part_has_the_place_of_its_own_words() {
        assert_eq!(sample_phrase(0, 0, "Document Help").find("help"), [(Sure, Rect::at(72, 0, 32, 12))]);
        assert_eq!(sample_phrase(0, 0, "and one more").find("done"), []);
        assert_eq!(sample_phrase(0, 0, "cpu 5 0%").find("50%")[0].0, Doubtful);
    }

    #[test]
    fn typed_text_may_wrap_but_keeps_its_spaces_and_its_case() {
        let lines = [vec![sample_phrase(0, 0, "$ echo hel")], vec![sample_phrase(0, 16, "lo there")]];
        let fits = |text| occurrences(&lines, text).into_iter().map(|at| at.likeness).collect::<Vec<_>>();
        assert_eq!((fits("hello there"), fits("hellothere"), fits("Hello")), (vec![Sure], vec![Doubtful], vec![]));
    }

    #[test]
    fn only_text_that_is_new_as_a_whole_has_appeared() {
        let has_appeared = |old, new, text| {
            !newly_shown(&[vec![sample_phrase(0, 0, old)]], &[vec![sample_phrase(0, 0, new)]], text, 1).is_empty()
        };
        assert!(has_appeared("$ ab", "$ abab", "ab"));
        assert!(!has_appeared("$ ab", "$ ab x", "ab"));
        assert!(!has_appeared("$ ab", "$ abb", "bb"));
        assert!(!has_appeared("$ 1O", "$ 10", "10"));
        assert!(has_appeared("login: _", "login: ada_", "ada"));
        assert!(has_appeared("Name: Browse", "Name: Ada Browse", "Ada"));
        assert!(!has_appeared("$ read", "status ok", "status"));
        assert!(!has_appeared("12:04", "12:05", "5"));
        assert!(!has_appeared("Password:", "debian@debian:~$", "debian"));
        assert!(!has_appeared("Continue?", "copying x y z", "y"));
    }
}
