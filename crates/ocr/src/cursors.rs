//! Takes a text cursor out of a strip, where the model would read it as a letter or miss the letter under it.

use crate::strip::Strip;

const SMALLEST_CELL: usize = 11;

/// Whether an upright of this height is as tall as a whole line, and so taller than the character `|`.
pub fn is_caret_height(height: i32, text_height: i32) -> bool {
    height * 100 >= text_height * 145
}

/// Erases a caret, and inverts a terminal's block cursor. Each spans all rows with ink, and so reaches below the
/// baseline of the rest.
pub fn take_out(strip: &mut Strip, text_height: i32) {
    let columns = strip.inked_rows();
    let Some((top, last)) = columns.iter().flatten().copied().reduce(|all, own| (all.0.min(own.0), all.1.max(own.1)))
    else {
        return;
    };
    let (height, mut end) = ((last + 1 - top) as usize, 0);
    let count = |test: &dyn Fn(i32, i32) -> bool| columns.iter().flatten().filter(|own| test(own.0, own.1)).count();
    let (inked, at_the_top, above_the_foot) =
        (count(&|_, _| true), count(&|own, _| own == top), count(&|_, own| own + 2 <= last));
    for run in columns.chunk_by(|one, other| one == other) {
        let cell = end..end + run.len();
        end = cell.end;
        if run[0] != Some((top, last)) || above_the_foot * 2 <= inked - run.len() {
            continue;
        }
        let rows = strip.pixels.chunks_mut(strip.width as usize).skip(top as usize).take(height);
        let mut pixels: Vec<_> = rows.flat_map(|row| &mut row[cell.clone()]).collect();
        let tenths_of_ink = pixels.iter().filter(|pixel| pixel[0] < 128).count() * 10 / pixels.len();
        let stands_out = at_the_top == run.len() && is_caret_height(height as i32, text_height);
        if run.len() <= 2.max(height / 12) && tenths_of_ink == 10 && stands_out {
            pixels.iter_mut().for_each(|pixel| **pixel = [255; 4]);
        } else if height >= SMALLEST_CELL
            && (height * 7 / 20..=height * 8 / 5).contains(&run.len())
            && tenths_of_ink >= 6
        {
            pixels.iter_mut().for_each(|pixel| **pixel = [255 - pixel[0]; 4]);
        }
    }
}
