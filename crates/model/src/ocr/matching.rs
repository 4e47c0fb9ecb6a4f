//! Compares recognised text with the text that a caller means.

use super::{Phrase, Word};
use crate::Rect;
use crate::text::as_it_looks;

/// A line is read anew as it grows, and may then differ a little. Two starts that are this alike are the same.
const SAME_START: f64 = 0.75;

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
    word: &'a Word,
}

fn glyphs(word: &Word) -> Vec<Glyph<'_>> {
    let (best, alternatives) = (as_it_looks(&word.text), as_it_looks(&word.alternatives));
    let alternatives = if best.chars().count() == alternatives.chars().count() { &alternatives } else { &best };
    best.chars().zip(alternatives.chars()).map(|(best, alternative)| Glyph { best, alternative, word }).collect()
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
    /// A letter whose capital differs only in size may have either case.
    Name,
    /// Many fonts draw I and l alike, and what has just been typed tells which of them it is.
    Typed,
}

fn likeness(read: &[Glyph], wanted: &[char], strictness: Strictness) -> Option<Likeness> {
    let of_one = |(glyph, &wanted): (&Glyph, &char)| {
        let looks_alike = lookalike(wanted) == lookalike(glyph.best);
        let small = |c: char| if c == '×' { Some('x') } else { c.to_lowercase().next() };
        let is_same = wanted == glyph.best
            || (is_dash(wanted) && is_dash(glyph.best))
            || match strictness {
                Strictness::AnyCase => small(wanted) == small(glyph.best),
                Strictness::Name => looks_alike && small(wanted) == small(glyph.best),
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

/// Spaces do not count in a name, since small fonts leave it open where they are.
fn name_characters(name: &str) -> Vec<char> {
    with_short_ellipses(as_it_looks(name).chars().filter(|c| *c != ' ').collect(), |c| *c)
}

impl Phrase {
    fn name_glyphs(&self) -> Vec<Glyph<'_>> {
        with_short_ellipses(self.0.iter().flat_map(glyphs).collect(), |glyph| glyph.best)
    }

    /// Says whether the whole phrase is `name`.
    pub fn is_named(&self, name: &str) -> Option<Likeness> {
        let (read, wanted) = (self.name_glyphs(), name_characters(name));
        likeness(&read, &wanted, Strictness::Name).filter(|_| read.len() == wanted.len())
    }

    /// Finds each place where the phrase holds `part` in any letter case, with the bounds of the words there.
    pub fn find(&self, part: &str) -> Vec<(Likeness, Rect)> {
        let (read, wanted) = (self.name_glyphs(), name_characters(part));
        let starts_a_word = |at: usize| at == 0 || at == read.len() || !std::ptr::eq(read[at - 1].word, read[at].word);
        // "done" is no part of "and one". Only whole words may have more spaces between them than `part` has.
        let has_its_spaces = |start: usize| {
            let (end, spaces) = (start + wanted.len(), as_it_looks(part).trim().matches(' ').count());
            (start + 1..end).filter(|at| starts_a_word(*at)).count() <= spaces
                || (starts_a_word(start) && starts_a_word(end))
        };
        let places = read.windows(wanted.len().max(1)).enumerate().filter_map(|(start, at)| {
            Some((likeness(at, &wanted, Strictness::AnyCase).filter(|_| has_its_spaces(start))?, bounds(at)))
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
}

fn line_glyphs(line: &[Phrase]) -> impl Iterator<Item = (Glyph<'_>, bool)> {
    let words = line.iter().flat_map(|phrase| &phrase.0);
    words.flat_map(|word| glyphs(word).into_iter().enumerate().map(|(at, glyph)| (glyph, at == 0)))
}

/// Finds each place where `lines` show `text`, with its spaces. The text may go on in the next line at any character.
pub fn occurrences(lines: &[Vec<Phrase>], text: &str) -> Vec<Occurrence> {
    let (mut read, mut places) = (Vec::new(), Vec::new());
    for (number, line) in lines.iter().enumerate() {
        for (at, (glyph, starts_a_word)) in line_glyphs(line).enumerate() {
            read.push(glyph);
            places.push((number, at, starts_a_word));
        }
    }
    let text = as_it_looks(text);
    let spaced = text.split(' ').flat_map(|word| word.chars().enumerate().map(|(at, c)| (c, at == 0)));
    let (wanted, wants_space): (Vec<char>, Vec<bool>) = spaced.unzip();
    if wanted.is_empty() {
        return Vec::new();
    }
    let found = read.windows(wanted.len()).enumerate().filter_map(|(start, glyphs)| {
        let (fit, end) = (likeness(glyphs, &wanted, Strictness::Typed)?, start + wanted.len());
        // Whether a space comes before the start of a line is not known.
        let mut spaces = places[start..end].iter().zip(&wants_space).skip(1);
        let has_its_spaces = spaces.all(|((_, at, is), wants)| *at == 0 || is == wants);
        let first = (0..=start).rev().find(|at| places[*at].2).unwrap_or(0);
        let rest = (first..start).chain((end..read.len()).take_while(|at| !places[*at].2));
        Some(Occurrence {
            likeness: if has_its_spaces { fit } else { Likeness::Doubtful },
            rect: bounds(glyphs),
            start: (places[start].0, places[start].1),
            rest_of_words: rest.map(|at| read[at].best).collect(),
        })
    });
    found.collect()
}

/// Returns the places at which typing `text` has turned `old` into `new`, if that shows it at least `times` more often.
///
/// The same characters may also come with other output, or as a clock ticks. So what stands before them in their line,
/// and around them in their word, must have been there already.
pub fn newly_shown(old: &[Vec<Phrase>], new: &[Vec<Phrase>], text: &str, times: usize) -> Vec<Rect> {
    let mut sure = occurrences(new, text);
    sure.retain(|at| at.likeness == Likeness::Sure);
    if sure.len() < occurrences(old, text).len() + times {
        return Vec::new();
    }
    let start_of = |line: &[Phrase], length| {
        line_glyphs(line).take(length).map(|(own, _)| lookalike(own.best)).collect::<String>()
    };
    // A console's cursor is an underscore, which is read with the word before it.
    let bare = |word: &str| as_it_looks(word).trim_end_matches('_').chars().map(lookalike).collect::<String>();
    let was_typed = |at: &&Occurrence| {
        let (before, rest) = (start_of(&new[at.start.0], at.start.1), bare(&at.rest_of_words));
        let came_from = |line: &Vec<Phrase>| {
            strsim::normalized_levenshtein(&start_of(line, at.start.1), &before) >= SAME_START
                && (rest.is_empty() || line.iter().flat_map(|phrase| &phrase.0).any(|word| bare(&word.text) == rest))
        };
        (before.is_empty() && rest.is_empty()) || old.iter().any(came_from)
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
        assert!(!has_appeared("12:04", "12:05", "5"));
        assert!(!has_appeared("Password:", "debian@debian:~$", "debian"));
        assert!(!has_appeared("Continue?", "copying x y z", "y"));
    }
}
