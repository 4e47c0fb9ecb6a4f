//! Tells apart characters that the model confuses, by their exact pixels or by the letters around them.

use crate::networks::Glyph;
use crate::strip::Strip;
use deskglove_model::image::Pixel;
use std::ops::Range;

/// Many fonts draw I and l alike, so the letters around one tell better than the model which it is.
pub fn by_spelling(word: &[Glyph], at: usize) -> char {
    let letter = |at: Option<usize>| Some(word.get(at?)?.best).filter(|letter| letter.is_alphabetic());
    match (letter(at.checked_sub(1)), word[at].best, letter(Some(at + 1))) {
        (Some(before), 'I', None) if before.is_lowercase() => 'l',
        (Some(_), 'I', Some('l')) => 'l',
        (Some(before), 'l', Some(after)) if before.is_uppercase() && after.is_uppercase() => 'I',
        (_, read, _) => read,
    }
}

fn is_ink(pixel: &Pixel) -> bool {
    pixel[0] < 128
}

/// `shapes` are the strip's stretches of columns with ink.
pub fn by_shape(glyph: Glyph, shapes: &[Range<usize>], strip: &Strip) -> Glyph {
    if !",;t0Oo1l".contains(glyph.best) {
        return glyph;
    }
    let distance = |shape: &Range<usize>| (shape.start as f32 - glyph.x).max(glyph.x - shape.end as f32);
    let near =
        shapes.iter().filter(|shape| distance(shape) <= 2.0 && (shape.len() == 3 || "0Oo1l".contains(glyph.best)));
    let Some(shape) = near.min_by(|one, other| distance(one).total_cmp(&distance(other))) else { return glyph };
    let rows: Vec<_> = strip.pixels.chunks(strip.width as usize).map(|row| &row[shape.clone()]).collect();
    let meant = match glyph.best {
        ',' => is_mirrored_dots(&rows, 1).then_some('.'),
        ';' | 't' => is_mirrored_dots(&rows, 2).then_some(':'),
        // The digit has a flag, so a bare stroke is a letter.
        '1' if distance(shape) <= 1.0
            && rows.iter().filter(|row| row.iter().any(is_ink)).count() >= 4 * shape.len() =>
        {
            Some('l')
        }
        '1' | 'l' => footed_stroke(&rows).filter(|_| distance(shape) <= 1.0),
        read => ring(&rows, strip).filter(|meant| read == '0' || *meant == '•'),
    };
    meant.map_or(glyph, |meant| Glyph { best: meant, alternative: meant, confidence: 1.0, ..glyph })
}

/// In a bitmap font, both l and 1 are a stem on a foot. The letter has a serif of one pixel in its top row, while the
/// digit's flag slopes down from there. Smoothed fonts blur that difference, so they are left to the model.
fn footed_stroke(rows: &[&[Pixel]]) -> Option<char> {
    let inked: Vec<_> = rows.iter().copied().filter(|row| row.iter().any(is_ink)).collect();
    let [top, second, .., stem, foot] = inked[..] else { return None };
    let left = |row: &[Pixel]| row.iter().position(is_ink);
    let is_crisp = inked.iter().copied().flatten().all(|pixel| *pixel == foot[0] || *pixel == stem[0]);
    if !is_crisp || !foot.iter().all(is_ink) || is_ink(&stem[0]) {
        return None;
    }
    let is_plain_from = |first: usize| inked[first..inked.len() - 1].iter().all(|row| *row == stem);
    if is_plain_from(1) && left(top)? + 1 == left(stem)? && !is_ink(top.last()?) {
        return Some('l');
    }
    (top == stem && left(second) < left(stem) && is_plain_from(inked.len() / 2)).then_some('1')
}

/// The dots of a small bitmap font are crosses that reach below the baseline, so the model takes them for commas.
/// Unlike a comma, such a dot is exactly its own mirror image.
fn is_mirrored_dots(rows: &[&[Pixel]], count: usize) -> bool {
    let dots = rows.windows(2).filter(|pair| !is_ink(&pair[0][1]) && is_ink(&pair[1][1])).count();
    dots == count && rows.iter().all(|row| row[0] == row[2])
}

/// The model takes much that is round for a zero. But the dot that masks a password has no hole, and a zero is never
/// as wide as it is tall.
fn ring(rows: &[&[Pixel]], strip: &Strip) -> Option<char> {
    let strokes =
        |row: &[Pixel]| row.chunk_by(|one, next| is_ink(one) == is_ink(next)).filter(|run| is_ink(&run[0])).count();
    let most_strokes = rows.iter().map(|row| strokes(row)).max()?;
    let (top, last) = (rows.iter().position(|row| strokes(row) > 0)?, rows.iter().rposition(|row| strokes(row) > 0)?);
    let width = (0..rows[0].len()).filter(|x| rows.iter().any(|row| is_ink(&row[*x]))).count();
    let (height, line_top) = (last + 1 - top, strip.pixels.iter().position(is_ink)? / strip.width as usize);
    match most_strokes {
        1 if rows[top + height / 2].iter().filter(|pixel| is_ink(pixel)).count() * 10 >= height * 7 => Some('•'),
        2 if (height * 17..=height * 23).contains(&(width * 20)) => {
            Some(if (top - line_top) * 4 >= height { 'o' } else { 'O' })
        }
        _ => None,
    }
}
