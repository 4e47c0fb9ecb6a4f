//! Knows a masked field by its row of equal dots, which the recognition model takes for no text at all.

use deskglove_model::Rect;
use deskglove_model::image::{Bitmap, contrast};

const INK: u8 = 60;
const FEWEST_DOTS: usize = 3;

/// Whether `field`, the inside of a field, shows only dots.
pub fn shows_only_dots(field: &Bitmap) -> bool {
    let whole = field.rect();
    let Some(&background) = field.rows_in(whole).flatten().next() else { return false };
    let inked_column = |x: i32| {
        let column = (whole.top..).zip(field.rows_in(Rect { left: x, right: x + 1, ..whole }).flatten());
        let inked = column.filter(|(_, pixel)| contrast(**pixel, background) > INK);
        inked.map(|(y, _)| Rect::at(x, y, 1, 1)).reduce(|all, next| all.union(&next))
    };
    let columns: Vec<_> = (whole.left..whole.right).map(inked_column).collect();
    let runs = columns.chunk_by(|one, other| one.is_some() == other.is_some());
    let shapes: Vec<_> =
        runs.filter_map(|run| run.iter().flatten().copied().reduce(|all, next| all.union(&next))).collect();
    let Some(usual) = shapes.get(shapes.len().saturating_sub(1) / 2) else { return false };
    let is_dot = |shape: &&Rect| {
        let is_filled = field.pixel(shape.center()).is_some_and(|middle| contrast(middle, background) > INK);
        let differences = [shape.width() - shape.height(), shape.top - usual.top, shape.bottom - usual.bottom];
        is_filled && differences.iter().all(|difference| difference.abs() <= 1 + usual.height() / 4)
    };
    // The field may cut the first dot off, and the caret and an icon may follow the last.
    let dots = shapes.iter().filter(is_dot).count();
    dots >= FEWEST_DOTS && shapes.len() - dots <= 3.min(dots / 3)
}
