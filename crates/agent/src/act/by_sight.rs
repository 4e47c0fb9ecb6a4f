//! The parts of an action whose target or result is known only from pixels.

use super::aim::Aim;
use super::plan::Plan;
use super::sighting::{Sighting, within};
use super::verify::Verdict;
use crate::effect::SETTLE_LIMIT;
use crate::password_watch::is_all_masks;
use crate::sight::{Page, above, find_again, text_node};
use crate::{Agent, InputState, RequestContext};
use deskglove_model::control::SourceId;
use deskglove_model::error::ActionCheck::{ControlFocused, InputAvailable};
use deskglove_model::image::{Bitmap, contrast};
use deskglove_model::ocr::page_text;
use deskglove_model::protocol::act::{Act, Action};
use deskglove_model::protocol::observe::ControlRef;
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Control, Dispatched, Error, Point, Result};
use deskglove_platform::{Budget, View};
use std::time::Duration;

/// This is longer than a caret takes to blink.
const FOCUS_TIMEOUT: Duration = Duration::from_millis(1500);
const APPEARANCE_TIMEOUT: Duration = Duration::from_secs(1);
/// A console shows typing this many times its usual lag later, when its guest is busy.
const SLOWEST_LAG: u32 = 10;
const SHORTEST_CARET: usize = 12;
const WIDEST_CARET: usize = 4;
const CARET_CONTRAST: u8 = 40;
const UNSEEN: &str = "the text was not seen to appear, which does not prove that it did not arrive";

/// With `name_contains`, the pointer goes to the words that hold that part, since a phrase may join several captions.
pub(super) fn aim_at_words(wanted: &ControlRef, mut control: Control) -> Result<Control> {
    let ControlRef::Query { selector, .. } = wanted else { return Ok(control) };
    let (Some(part), Some(phrase), None) = (&selector.name_contains, &control.internal.phrase, control.internal.face)
    else {
        return Ok(control);
    };
    match phrase.find(part)[..] {
        [(_, words)] => control.internal.face = Some(words),
        _ => {
            let reason = format!("{} holds {} more than once", control.describe(), quoted(part));
            return Err(Error::new(Code::AmbiguousTarget, reason).next(Advice::NarrowSelector));
        }
    }
    Ok(control)
}

/// Whether a thin upright line has come or gone between two pictures of a field.
fn shows_a_caret(then: &Bitmap, now: &Bitmap) -> bool {
    let mut changed_rows = vec![0; now.rect().width() as usize];
    for (old, new) in then.rows_in(now.rect()).zip(now.rows_in(now.rect())) {
        let changes = old.iter().zip(new).map(|(old, new)| contrast(*old, *new) > CARET_CONTRAST);
        changed_rows.iter_mut().zip(changes).for_each(|(count, has_changed)| *count += usize::from(has_changed));
    }
    let is_upright = |count: &usize| *count >= SHORTEST_CARET;
    let runs: Vec<_> = changed_rows.chunk_by(|one, other| is_upright(one) == is_upright(other)).collect();
    // A caret that has moved gives two. More come from text that has shifted, as on a button that is pressed.
    let uprights: Vec<_> = runs.iter().filter(|run| is_upright(&run[0])).collect();
    // A button that lights up changes at both of its sides.
    let is_at_both_sides = uprights.len() == 2
        && runs.iter().map(|run| run.len()).max() >= Some(changed_rows.len().saturating_sub(4 * WIDEST_CARET));
    (1..=2).contains(&uprights.len()) && !is_at_both_sides && uprights.iter().all(|run| run.len() <= WIDEST_CARET)
}

impl Agent {
    /// Brings a window forward before its pixels are searched, since a match or its twin may lie under another window.
    pub(super) fn uncover(&self, request: &Act, wanted: &ControlRef, context: &RequestContext) -> Result<()> {
        if matches!(wanted, ControlRef::Known(known) if known.source != SourceId::Pixels) {
            return Ok(());
        }
        let (budget, list) = (&context.budget, self.desktop.windows.list()?);
        let Ok(window) = list.resolve(wanted.window()).map(|window| list.host_of(window)) else { return Ok(()) };
        let is_in_front = list.foreground().is_some_and(|front| list.belongs_to(front, window));
        let is_hidden = window.minimized || above(&list, window, window.content).next().is_some();
        if !request.activate || is_in_front || !is_hidden || !window.enabled || window.position_unknown {
            return Ok(());
        }
        self.check_responding(window, budget)?;
        if matches!(wanted, ControlRef::Query { .. }) && !self.sources.reads_pixels(&self.view(&list, window)?, budget)
        {
            return Ok(());
        }
        if !self.sources.sight.is_available(budget) {
            return Ok(());
        }
        let _input = context.checks.record(InputAvailable, self.take_input(budget))?;
        let before = self.scene(Some(window))?;
        self.bring_forward(request, &Plan::for_input(&Action::Move, None)?, list.clone(), window, context)?;
        self.settle(Some(window), &before, SETTLE_LIMIT, budget)
    }

    /// A menu in FOX hands the pointer to its entries only once it has handled the move, and closes at an earlier press.
    pub(super) fn enter_menu(&self, aim: &Aim, point: Point, budget: &Budget) -> Result<()> {
        let is_in_a_menu = aim.receiver().is_some_and(|text| text.is_seen() && text.internal.in_popup);
        let Some(window) = aim.window().filter(|_| is_in_a_menu) else { return Ok(()) };
        self.flush_after(self.desktop.input.move_pointer(point))?;
        self.check_responding(window, budget)
    }

    /// Clicks a field, and waits for its caret, which shows that it has the keyboard. Without one the keys
    /// would go to whatever had the keyboard before.
    pub(super) fn click_to_focus(&self, aim: &Aim, state: &mut InputState, context: &RequestContext) -> Result<()> {
        let RequestContext { budget, checks, .. } = context;
        let (Some(view), Some(field), Some(point)) = (&aim.view, aim.receiver(), aim.point) else {
            return Err(Error::failed("the action has no target"));
        };
        let area = field.rect.unwrap_or_default();
        // What the pointer alone changes is no such sign.
        self.hover(view, point, budget)?;
        let (before, windows) = (self.capture(area)?, self.desktop.windows.list()?.listed().count());
        self.click_at(view, field, (point, aim.plan.spot), state, context)?;
        let refusal = |what: &str| {
            let reason = format!(
                "what looked like the field of {} was clicked, but {what}, so no key was sent",
                quoted(&field.name)
            );
            let error = Error::new(Code::ActivateFailed, reason).next(Advice::ObserveBeforeRepeating);
            checks.fail(ControlFocused, error.with_dispatched(Dispatched::Yes))
        };
        let mut previous = before.clone();
        let has_a_caret = || -> Result<bool> {
            let now = self.capture(area)?;
            let earlier = [&before, &std::mem::replace(&mut previous, now.clone())];
            Ok(earlier
                .into_iter()
                .any(|then| then.as_ref().zip(now.as_ref()).is_some_and(|(then, now)| shows_a_caret(then, now))))
        };
        let timeout = FOCUS_TIMEOUT + self.desktop.screen.lag();
        let has_a_caret = self.poll(timeout, budget, has_a_caret, |has| !matches!(has, Ok(false)))??;
        self.check_responding(&view.window, budget)?;
        match (self.desktop.windows.list()?.listed().count() > windows, has_a_caret) {
            (true, _) => Err(refusal("it opened a list or a window")),
            (false, false) => Err(refusal("it showed no caret, and may be disabled or no field")),
            (false, true) => checks.record(ControlFocused, Ok(())),
        }
    }

    /// Text that is not seen may have arrived all the same, so the verdict is never false.
    pub(super) fn verify_by_sight(
        &self,
        aim: &Aim,
        view: &View,
        sighting: &Sighting,
        before: &Page,
        budget: &Budget,
    ) -> Result<Verdict> {
        let field = aim.control.as_ref().filter(|control| control.source == SourceId::Pixels);
        let look = || {
            let view = self.current_view(&view.window).ok()??;
            let now = self.sources.sight.page(&view, budget).ok()?;
            // A selection may have hidden a part of the field before.
            let area = field.and_then(|field| {
                let again = find_again(&now, &view, &field.id).ok().and_then(|again| again.rect);
                Some(field.rect?.union(&again.or(field.rect)?))
            });
            let shows_dots = area.is_some_and(|area| now.shows_only_dots_in(area));
            Some((sighting.place(before, &now, area), within(&now, area), shows_dots))
        };
        let timeout = APPEARANCE_TIMEOUT + self.desktop.screen.lag() * SLOWEST_LAG;
        let seen = self.poll(timeout, budget, look, |seen| seen.as_ref().is_none_or(|(place, ..)| place.is_some()))?;
        let (place, mut lines, shows_dots) = seen.unwrap_or_default();
        let Some(place) = place else {
            let is_masked = shows_dots || is_all_masks(&page_text(&lines).replace(' ', "").replace('*', "•"));
            if let Some(field) = field.filter(|_| is_masked) {
                return Ok(Verdict {
                    control: Some(Control { password: true, ..field.clone() }),
                    ..Verdict::default()
                });
            }
            let shown = match field {
                Some(_) if lines.is_empty() => "; no text was recognised in the field".into(),
                Some(_) => format!("; the field seems to read {}", quoted(&page_text(&lines))),
                None => String::new(),
            };
            return Ok(Verdict {
                control: field.cloned(),
                warning: Some(format!("{UNSEEN}{shown}")),
                ..Verdict::default()
            });
        };
        lines
            .iter_mut()
            .for_each(|line| line.retain(|phrase| field.is_some() || phrase.rect().intersect(&place).is_some()));
        lines.retain(|line| !line.is_empty());
        let control = field.cloned().or_else(|| Some(text_node(view, lines.first()?.first()?, 0)));
        let control = control.map(|control| Control { value: Some(page_text(&lines)), ..control });
        Ok(Verdict { verified: Some(true), control, ..Verdict::default() })
    }
}
