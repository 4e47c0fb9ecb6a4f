//! Takes a picture of a window or a control that is fit to be compared: at rest, in full view, and with masks.

use crate::checks::unplaced;
use crate::look::tree_options;
use crate::{Agent, WithImage};
use deskglove_model::error::Cover;
use deskglove_model::image::{Bitmap, MASK};
use deskglove_model::protocol::observe::{Picture, Pictured, Scope, Source};
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Error, Rect, Result, Window, WindowKind};
use deskglove_platform::Budget;
use std::time::Duration;

/// Two pictures that are this far apart and the same show that the app is at rest.
const STILL_TIME: Duration = Duration::from_millis(250);

impl Agent {
    /// Returns the window, and the part of the screen that `source` takes up. A window's frame is not the app's work, and
    /// so is left out.
    fn place_of(&self, source: &Source, timeout_ms: u64, budget: &Budget) -> Result<(Window, Rect)> {
        let wanted = match source {
            Source::Window(wanted) => {
                return self.desktop.windows.list()?.resolve(*wanted).map(|window| (window.clone(), window.content));
            }
            Source::Control(wanted) => wanted,
        };
        let known = self.patiently(wanted, Some(timeout_ms), budget, || self.identify(wanted, |_| true, budget))?;
        let list = self.desktop.windows.list()?;
        let view = self.view(&list, self.window_holding(&list, &known)?)?;
        let control = self.relocate(&view, &known, 0, budget)?;
        let unseen = || Error::new(Code::Covered, format!("{} is not on the screen", control.describe()));
        let area = control.visible_rect().ok_or_else(|| unseen().next("scroll it into view first"))?;
        Ok((view.window, area))
    }

    /// Returns the picture, and how many controls each mask has matched.
    fn masked_picture(&self, request: &Picture, budget: &Budget) -> Result<(Bitmap, Vec<usize>)> {
        let (window, area) = self.place_of(&request.source, request.timeout_ms, budget)?;
        if window.position_unknown {
            return Err(unplaced(window.describe()));
        }
        // GTK 3 puts the dashes of a focus ring elsewhere when it draws only a part of the window.
        self.desktop.windows.redraw(&window)?;
        self.check_responding(&window, budget)?;
        let (mut masks, mut masked) = (Vec::new(), Vec::new());
        for selector in &request.masks {
            let scope = Scope::Window(WindowRef::Handle(window.handle));
            let found = self.search(&scope, selector, tree_options(false), budget)?.matches;
            masked.push(found.len());
            masks.extend(found.iter().filter_map(|(_, control)| control.visible_rect()));
        }
        let list = self.desktop.windows.list()?;
        let above = list.iter().take_while(|other| other.handle != window.handle);
        for other in above.filter(|other| !other.minimized && other.rect.intersect(&area).is_some()) {
            match other.kind {
                // A tooltip comes and goes by itself, wherever the pointer rests.
                WindowKind::Tooltip => masks.push(other.rect),
                _ if other.same_process(&window) => {}
                _ => {
                    let error = Error::new(Code::Covered, format!("{} lies on top of it", other.describe()));
                    return Err(error.with_covered_by(Cover::Window(other.clone())).next(Advice::ActivateWindow));
                }
            }
        }
        let out_of_sight = || Error::new(Code::Covered, format!("{} is not on the screen", window.describe()));
        let bitmap = self.capture(area)?.filter(|_| !window.minimized);
        let bitmap = bitmap.ok_or_else(|| out_of_sight().next(Advice::RestoreWindow))?;
        Ok((masks.into_iter().fold(bitmap, |bitmap, mask| bitmap.filled(mask, MASK)), masked))
    }

    pub(crate) fn picture(&self, request: &Picture, budget: &Budget) -> Result<WithImage<Pictured>> {
        let patience = budget.within(Duration::from_millis(request.timeout_ms));
        let (mut earlier, _) = self.masked_picture(request, budget)?;
        loop {
            budget.sleep(STILL_TIME)?;
            let (bitmap, masked) = self.masked_picture(request, budget)?;
            let is_still = !bitmap.differs_from(&earlier);
            if is_still || patience.expired() {
                return Ok((Pictured { is_still, masked }, bitmap.to_png()?));
            }
            earlier = bitmap;
        }
    }
}
