//! Turns the characters of a line into words with their places, and words into phrases.

use crate::lookalikes;
use crate::networks::Glyph;
use crate::strip::Strip;
use deskglove_model::Rect;
use deskglove_model::ocr::{Phrase, Word};
use std::ops::Range;

/// A gap of this many times the width of a character is more than a space, in a terminal's font too.
const PHRASE_GAP: f32 = 1.55;
/// In a terminal's font, these leave about this much more of their cell empty on each side.
const NARROW: (&str, f32) = (".,:;'`!|()[]{}", 0.3);
/// What the model makes of a ticked box or a chosen radio button.
const TICKS: [&str; 4] = ["√", "•", "·", "○"];
/// What was read with less confidence on average is no text.
const NOISE: f32 = 0.5;

fn word(glyphs: &[Glyph], rect: Rect) -> Word {
    Word {
        text: (0..glyphs.len()).map(|at| lookalikes::by_spelling(glyphs, at)).collect(),
        alternatives: glyphs.iter().map(|glyph| glyph.alternative).collect(),
        rect,
        confidence: glyphs.iter().map(|glyph| glyph.confidence).fold(1.0, f32::min),
    }
}

fn is_noise(glyphs: &[Glyph]) -> bool {
    glyphs.iter().map(|glyph| glyph.confidence).sum::<f32>() <= NOISE * glyphs.len() as f32
}

/// Places the words of a strip by the empty columns between them. Their rectangles count from the strip's corner.
/// Only what lies in the columns `own` is the image's text.
pub fn by_ink(glyphs: &[Glyph], strip: &Strip, own: Range<i32>) -> Vec<Word> {
    let mut columns = strip.inked_rows();
    let is_own = |x: i32| own.contains(&x);
    (0..).zip(&mut columns).filter(|(x, _)| !is_own(*x)).for_each(|(_, column)| *column = None);
    // The model passes over many a check box and icon, which must then not count as part of a word.
    let shapes = stretches(&columns, true);
    for shape in shapes.iter().filter(|shape| shape.len() as i32 * 2 >= strip.height) {
        let stands_apart = columns[shape.end..].iter().take(3).all(Option::is_none);
        if stands_apart && !glyphs.iter().any(|glyph| (shape.start as f32..shape.end as f32).contains(&glyph.x)) {
            columns[shape.clone()].fill(None);
        }
    }
    let mut gaps = stretches(&columns, false);
    gaps.retain(|gap| gap.start > 0 && gap.end < columns.len());
    let glyphs = glyphs.iter().filter(|glyph| is_own(glyph.x as i32));
    let mut glyphs: Vec<_> = glyphs.map(|glyph| lookalikes::by_shape(*glyph, &shapes, strip)).collect();
    if is_noise(&glyphs) {
        return Vec::new();
    }
    // The model tends to pass over the dot that starts the name of a hidden file.
    if let ([dot, letter, ..], Some(first)) = (&shapes[..], glyphs.first_mut())
        && first.best.is_alphanumeric()
        && first.x >= letter.start as f32
        && columns[dot.clone()].iter().flatten().any(|(top, _)| *top * 10 > strip.height * 6)
        && columns[dot.clone()].iter().flatten().all(|(top, _)| *top * 2 > strip.height)
    {
        first.confidence = first.confidence.min(NOISE);
    }
    let mut steps: Vec<_> = glyphs.windows(2).map(|pair| pair[1].x - pair[0].x).collect();
    steps.sort_by(f32::total_cmp);
    let pitch = steps.get(steps.len().saturating_sub(1) / 2).map_or(0.0, |step| step.min(strip.height as f32));

    // Both witnesses count: the wider a gap is, the less the model has to believe in a space there.
    let space_between = |last: &Glyph, next: &Glyph| {
        let is_between = |gap: &&Range<usize>| (last.x..next.x).contains(&middle(gap));
        let gap = gaps.iter().filter(is_between).max_by_key(|gap| gap.len())?;
        let is_by_a_shape = is_shape(last.best) || is_shape(next.best);
        let is_space = match gap.len() as f32 / pitch {
            1.1.. => true,
            0.55.. => next.space_before > 0.01 || is_by_a_shape,
            0.3.. => next.space_before > 0.4 || is_by_a_shape,
            _ => false,
        };
        is_space.then_some(gap.start)
    };
    let bounds = |range: Range<usize>| {
        let inked = range.filter_map(|x| columns[x].map(|(top, last)| Rect::at(x as i32, top, 1, last + 1 - top)));
        inked.reduce(|all, next| all.union(&next))
    };
    let (mut words, mut first, mut start) = (Vec::new(), 0, 0);
    for (at, glyph) in glyphs.iter().enumerate() {
        if let Some(end) = glyphs.get(at + 1).map_or(Some(columns.len()), |next| space_between(glyph, next)) {
            words.extend(bounds(start..end).map(|rect| word(&glyphs[first..=at], rect)));
            (first, start) = (at + 1, end);
        }
    }
    words
}

/// The stretches of columns that have ink, or else those that have none.
fn stretches<T>(columns: &[Option<T>], with_ink: bool) -> Vec<Range<usize>> {
    let runs = columns.chunk_by(|one, other| one.is_some() == other.is_some());
    let placed = runs.scan(0, |end, run| {
        *end += run.len();
        Some((run[0].is_some() == with_ink).then_some(*end - run.len()..*end))
    });
    placed.flatten().collect()
}

fn middle(columns: &Range<usize>) -> f32 {
    (columns.start + columns.end) as f32 / 2.0
}

/// Places the words of a strip whose background is not known, by where the model saw their characters.
pub fn by_glyphs(glyphs: &[Glyph], strip: &Strip) -> Vec<Word> {
    let (margin, whole) = (strip.height / 4, Rect::at(0, 0, strip.width, strip.height));
    let place = |own: &[Glyph]| {
        let (left, right) = (own.first()?.x as i32 - margin, own.last()?.x as i32 + margin);
        Some(word(own, Rect { left, right, ..whole.inflate(0, -margin / 2) }.intersect(&whole)?))
    };
    glyphs.chunk_by(|_, next| next.space_before < 0.4).filter(|_| !is_noise(glyphs)).filter_map(place).collect()
}

fn is_chinese(character: char) -> bool {
    ('\u{2e80}'..='\u{d7ff}').contains(&character)
}

/// Whether it is an arrow, a tick, a box or a picture. Mathematical signs lie among those, and are none.
fn is_shape(character: char) -> bool {
    matches!(character, '\u{2190}'..='\u{21ff}' | '\u{2300}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}

/// The model may take a sign that stands alone for the Chinese character that looks like it.
fn western_sign(character: char) -> char {
    match character {
        '十' => '+',
        '一' => '-',
        '二' => '=',
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(character) - 0xfee0).unwrap_or(character),
        other => other,
    }
}

/// The model reads many an icon as one Chinese character or symbol, or as a letter of which it is unsure.
fn is_icon(word: &Word, shows_chinese: bool) -> bool {
    let mut characters = word.text.chars();
    let (Some(only), None) = (characters.next(), characters.next()) else { return false };
    let is_square = word.rect.width() * 10 >= word.rect.height() * 8;
    (!word.is_sure() && is_square) || is_shape(only) || (is_chinese(only) && !shows_chinese)
}

/// Cuts lines into phrases at each gap that is wider than a space, and leaves icons out.
pub fn phrases(mut lines: Vec<Vec<Word>>) -> Vec<Phrase> {
    let is_chinese_word = |word: &Word| word.is_sure() && word.text.chars().filter(|c| is_chinese(*c)).count() > 1;
    let shows_chinese = lines.iter().flatten().any(is_chinese_word);
    for word in lines.iter_mut().flatten().filter(|_| !shows_chinese) {
        word.text = word.text.chars().map(western_sign).collect();
    }
    let mut phrases = Vec::new();
    for line in &mut lines {
        let pitch = line.iter().map(|word| word.rect.width() as f32 + 1.0).sum::<f32>()
            / line.iter().map(|word| word.text.chars().count()).sum::<usize>() as f32;
        let mut gaps: Vec<_> = line.windows(2).map(|pair| pair[1].rect.left - pair[0].rect.right).collect();
        gaps.sort_unstable();
        let usual_gap = gaps.get(gaps.len().saturating_sub(1) / 2).map_or(0.0, |gap| *gap as f32);
        let slack = |edge: Option<char>| if edge.is_some_and(|c| NARROW.0.contains(c)) { NARROW.1 } else { 0.0 };
        let is_spaced = |last: &Word, next: &Word| {
            let widest = PHRASE_GAP + slack(last.text.chars().last()) + slack(next.text.chars().next());
            let gap = (next.rect.left - last.rect.right) as f32;
            // No letter of a terminal is this square, and no other font has so wide a space.
            let is_an_icon = last.text.chars().count() == 1
                && last.rect.width() * 10 >= last.rect.height() * 9
                && last.rect.top <= next.rect.top
                && last.rect.height() >= next.rect.height() * 3 / 4
                && gap > 0.6 * last.rect.height() as f32;
            !is_an_icon && gap <= widest * pitch && (gap <= pitch || gap <= 2.0 * usual_gap)
        };
        for mut words in line.chunk_by(is_spaced) {
            while let [first, rest @ ..] = words
                && (is_icon(first, shows_chinese) || (!rest.is_empty() && TICKS.contains(&&*first.text)))
            {
                words = rest;
            }
            while let [rest @ .., last] = words
                && is_icon(last, shows_chinese)
            {
                words = rest;
            }
            phrases.extend((!words.is_empty()).then(|| Phrase(words.into())));
        }
    }
    phrases
}
