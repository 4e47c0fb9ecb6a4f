//! Moves the pointer with a button held, at a pace that drag and drop can follow.

use super::perform::Pressed;
use crate::Agent;
use deskglove_model::protocol::act::Button;
use deskglove_model::{Point, Result, Window};
use deskglove_platform::Budget;
use std::time::Duration;

const STEP: Duration = Duration::from_millis(10);
/// Each move asks the destination whether it accepts the drop, and a drop before its answer is lost. A browser's answer
/// is about the previous move, so this many pixels at the end are covered one by one.
const SLOW_PIXELS: i32 = 3;
const SLOW_STEP: Duration = Duration::from_millis(80);
/// An app takes one position of the pointer in each frame, so the pointer stays longer than that at each corner.
const CORNER_PAUSE: Duration = Duration::from_millis(35);
/// A drawing app smooths the line between two positions, which bends it if they lie further apart than this.
const STRIDE: f64 = 16.0;
const MOST_STRIDES: i32 = 14;
const CATCH_UP_TIMEOUT: Duration = Duration::from_millis(500);

/// The point that lies `pixels` before the end of the way.
fn short_of(from: Point, to: Point, pixels: i32) -> Point {
    let (across, down) = (to.x - from.x, to.y - from.y);
    let length = across.abs().max(down.abs()).max(pixels).max(1);
    Point { x: to.x - across * pixels / length, y: to.y - down * pixels / length }
}

fn length(leg: &[Point]) -> f64 {
    f64::from(leg[1].x - leg[0].x).hypot((leg[1].y - leg[0].y).into())
}

impl Agent {
    /// `way` has the point of the press, those that the pointer passes, and that of the release.
    pub(super) fn drag(
        &self,
        source: Option<&Window>,
        way: &[Point],
        button: Button,
        duration: Duration,
        budget: &Budget,
    ) -> Result<()> {
        let input = &*self.desktop.input;
        let [first, .., _] = *way else { return Ok(()) };
        let linger = |time| {
            if let Some(window) = source {
                // An app need not answer during a drag, so a missing answer is no failure.
                let _ = self.desktop.windows.catch_up(window, &budget.within(CATCH_UP_TIMEOUT));
            }
            input.pause(time, budget)
        };
        input.move_pointer(first)?;
        let _pressed = Pressed::new(input, button)?;
        let whole = way.windows(2).map(length).sum::<f64>().max(1.0);
        for (number, leg) in way.windows(2).enumerate() {
            let (from, to, is_last) = (leg[0], leg[1], number + 2 == way.len());
            let end = if is_last { short_of(from, to, SLOW_PIXELS) } else { to };
            let steps = (duration.div_duration_f64(STEP) * length(leg) / whole) as i32;
            let steps =
                steps.max(if way.len() == 2 { 2 } else { ((length(leg) / STRIDE) as i32).clamp(1, MOST_STRIDES) });
            for step in 1..=steps {
                input.pause(STEP, budget)?;
                let between = |from: i32, to: i32| from + (to - from) * step / steps;
                input.move_pointer(Point { x: between(from.x, end.x), y: between(from.y, end.y) })?;
            }
            for pixels in (0..SLOW_PIXELS).rev().filter(|_| is_last) {
                linger(SLOW_STEP)?;
                input.move_pointer(short_of(from, to, pixels))?;
            }
            linger(if is_last { SLOW_STEP } else { CORNER_PAUSE })?;
        }
        Ok(())
    }
}
