//! The single checks that an action must pass. `act::aim` puts them in order.

use crate::frames::{Frame, stale};
use crate::{Agent, InputState};
use deskglove_model::error::Cover;
use deskglove_model::image::{FRESH_RADIUS, change_at_height};
use deskglove_model::protocol::act::{Arrangement, WindowName};
use deskglove_model::{Advice, Code, Control, ControlType, Error, Point, Rect, Result, Window, WindowKind, WindowList};
use deskglove_platform::{Budget, Response, View};
use parking_lot::MutexGuard;
use std::time::Duration;

/// An app that takes longer than this to answer is frozen.
pub const RESPONSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long each of the two ways to activate a window gets to take effect.
const ACTIVATION_TIMEOUT: Duration = Duration::from_millis(750);
const INPUT_QUEUE_TIMEOUT: Duration = Duration::from_secs(60);

fn unless_frozen(window: &Window, response: Response) -> Result<()> {
    match response {
        Response::Frozen => {
            Err(Error::new(Code::TargetNotResponding, format!("{} is not responding", window.describe()))
                .with_handle(window.handle)
                .with_pid(window.pid))
        }
        Response::Answered | Response::Unknown => Ok(()),
    }
}

impl Agent {
    pub(crate) fn check_session(&self) -> Result<()> {
        let session = self.desktop.windows.session()?;
        if let Some(cause) = session.obstacle() {
            return Err(Error::new(Code::SessionUnusable, cause).with_session(session));
        }
        Ok(())
    }

    pub(crate) fn check_responding(&self, window: &Window, budget: &Budget) -> Result<()> {
        unless_frozen(window, self.desktop.windows.catch_up(window, &budget.within(RESPONSE_TIMEOUT))?)
    }

    /// A cheaper `check_responding`, for when nothing but typed text was sent since the last one.
    pub(crate) fn check_taking_text(&self, window: &Window, budget: &Budget) -> Result<()> {
        unless_frozen(window, self.desktop.windows.catch_up_with_text(window, &budget.within(RESPONSE_TIMEOUT))?)
    }

    /// Takes the desktop's input for an action, and releases any button that a person in the viewer left down.
    pub(crate) fn take_input(&self, budget: &Budget) -> Result<MutexGuard<'_, InputState>> {
        let mut input = self.await_input(budget)?;
        self.flush_after(
            input.steered_buttons.drain(..).try_for_each(|button| self.desktop.input.set_button(button, false)),
        )?;
        Ok(input)
    }

    /// Waits for this thread's turn at the desktop's input. Turns are given in the order of arrival.
    pub(crate) fn await_input(&self, budget: &Budget) -> Result<MutexGuard<'_, InputState>> {
        let (patience, own) = (budget.within(INPUT_QUEUE_TIMEOUT), std::thread::current().id());
        self.input_queue.lock().push_back(own);
        let mut input = None;
        while input.is_none() && !patience.expired() && patience.check().is_ok() {
            let mut queue = self.input_queue.lock();
            if queue.front() == Some(&own) {
                drop(queue);
                input = self.input.try_lock_for(Budget::SLICE);
            } else {
                self.queue_moved.wait_for(&mut queue, Budget::SLICE);
            }
        }
        self.input_queue.lock().retain(|waiting| *waiting != own);
        self.queue_moved.notify_all();
        patience.check()?;
        input.ok_or_else(|| Error::busy(format!("other actions kept this desktop's input for {INPUT_QUEUE_TIMEOUT:?}")))
    }

    /// Checks that a screenshot is still true at `point`, and returns the window that lies there, if any.
    pub(crate) fn check_fresh(&self, frame: &Frame, point: Point, list: &WindowList) -> Result<Option<Window>> {
        let hit = self.desktop.windows.at(point)?;
        for handle in frame.window.into_iter().chain(hit.as_ref().map(|hit| hit.handle)) {
            match (frame.windows.get(handle), list.get(handle)) {
                (Some(_), None) => return Err(stale("the window has closed")),
                (Some(then), Some(now)) if (then.rect, then.minimized) != (now.rect, now.minimized) => {
                    return Err(stale("the window was moved, resized or minimized"));
                }
                _ => {}
            }
        }
        if let Some(observed) = frame.window.and_then(|handle| list.get(handle))
            && !hit.as_ref().is_some_and(|hit| is_part_of(list, hit, observed))
        {
            return Err(covered(point, hit.as_ref()));
        }
        self.check_pixels(frame, point).map(|()| hit)
    }

    pub(crate) fn check_pixels(&self, frame: &Frame, point: Point) -> Result<()> {
        let then =
            frame.pixels.unpack(Rect::around(point, FRESH_RADIUS)).ok_or_else(|| stale("the point is outside them"))?;
        if self.capture(then.rect())?.is_none_or(|now| now.differs_from(&then)) {
            return Err(stale(format_args!("the image changed near ({}, {}) on the screen", point.x, point.y)));
        }
        if frame.revision == self.frames.revision() { Ok(()) } else { self.check_unmoved(frame, point) }
    }

    /// Input may have put something else at `point` that looks the same there, such as the next row's button. So after
    /// input, the window and what covers it must be as they were, and its whole width at that height.
    fn check_unmoved(&self, frame: &Frame, point: Point) -> Result<()> {
        let (list, screen) = (self.desktop.windows.list()?, self.desktop.screen.bounds()?);
        let hit =
            self.desktop.windows.at(point)?.filter(|hit| !hit.position_unknown && hit.kind != WindowKind::Tooltip);
        let area = hit.as_ref().and_then(|hit| hit.rect.intersect(&screen)).unwrap_or(screen);
        let on_top = |list: &WindowList| {
            let is_below = |other: &&Window| hit.as_ref().is_some_and(|hit| hit.handle == other.handle);
            let shown = list.iter().filter(|other| !other.minimized && other.kind != WindowKind::Tooltip);
            let mut shown = shown.filter(|other| other.position_unknown || other.rect.intersect(&area).is_some());
            let above: Vec<_> =
                shown.by_ref().take_while(|other| !is_below(other)).map(|own| (own.handle, own.rect)).collect();
            (above, hit.as_ref().and_then(|hit| list.get(hit.handle)).map(|own| own.rect))
        };
        if on_top(&frame.windows) != on_top(&list) {
            return Err(stale("input was sent since, and other windows lie there now"));
        }
        let then = frame.pixels.unpack(area).filter(|then| then.rect().width() == area.width());
        let then =
            then.ok_or_else(|| stale("input was sent since, and they show only a part of the window's width"))?;
        let now = self.capture(then.rect())?.ok_or_else(|| stale("the screen has changed its size"))?;
        change_at_height(&then, &now, point)
            .map_or(Ok(()), |change| Err(stale(format_args!("input was sent since, and {change}"))))
    }

    /// Brings `window` to the foreground and reads that back. Returns whether anything had to be done.
    pub(crate) fn activate(&self, window: &Window, budget: &Budget) -> Result<bool> {
        if window.foreground || window.is_transient() || matches!(window.kind, WindowKind::Shell | WindowKind::TrayIcon)
        {
            return Ok(false);
        }
        let windows = &self.desktop.windows;
        let is_active = |list: &Result<WindowList>| {
            list.as_ref().is_ok_and(|list| list.foreground().is_some_and(|top| top.handle == window.handle))
        };
        windows.arrange(window, Arrangement::Activate)?;
        let mut list = self.poll(ACTIVATION_TIMEOUT, budget, || windows.list(), is_active)?;
        if !is_active(&list) {
            tracing::debug!(handle = window.handle, "the window ignored the request to activate, so it is forced");
            windows.force_foreground(window)?;
            list = self.poll(ACTIVATION_TIMEOUT, budget, || windows.list(), is_active)?;
        }
        if !is_active(&list) {
            let error = not_in_foreground(window, &list?, "could not be brought to the foreground");
            return Err(if window.position_unknown { error.next(Advice::ActivateByHand) } else { error });
        }
        self.check_responding(window, budget).map(|()| true)
    }

    /// Checks that no other window or open menu keeps a click at `point` from `view`, or from `control` in it.
    pub(crate) fn check_hit(
        &self,
        list: &WindowList,
        view: &View,
        control: Option<&Control>,
        point: Point,
    ) -> Result<()> {
        let hit = self.desktop.windows.at(point)?;
        let reached = hit.as_ref().filter(|hit| is_part_of(list, hit, &view.window));
        let Some(reached) = reached else { return Err(covered(point, hit.as_ref())) };
        let Some(control) = control else { return Ok(()) };
        // A pixel names whatever is on top, but a control may lie under a dialog or menu of its own app.
        let is_right_layer = match reached.kind {
            WindowKind::Tooltip => true,
            WindowKind::Popup => control.internal.in_popup || reached.handle == view.window.handle,
            _ => reached.handle == view.window.handle,
        };
        if !is_right_layer {
            return Err(covered(point, Some(reached)));
        }
        if let Some(menu) = view.popups.iter().find(|popup| popup.position_unknown) {
            return Err(menu_in_the_way(menu));
        }
        let works_with_menu_open =
            control.internal.in_popup || matches!(control.control_type, ControlType::MenuItem | ControlType::ComboBox);
        match view.popups.first() {
            Some(menu) if !works_with_menu_open && self.desktop.windows.menu_holds_input()? => {
                Err(menu_in_the_way(menu))
            }
            _ => Ok(()),
        }
    }

    /// Another window's open menu would swallow the input, wherever it is aimed.
    pub(crate) fn check_no_foreign_menu(&self, list: &WindowList, view: &View) -> Result<()> {
        let foreign =
            list.iter().find(|window| window.kind == WindowKind::Popup && !is_part_of(list, window, &view.window));
        match foreign {
            Some(menu) if view.popups.is_empty() && self.desktop.windows.menu_holds_input()? => {
                Err(menu_in_the_way(menu))
            }
            _ => Ok(()),
        }
    }

    /// Another app's prompt, such as one for a password, may take all keys although `view` is in the foreground.
    ///
    /// The system does not tell who has grabbed the keyboard, and it may be the target itself. So a window is blamed only
    /// if it lies above the target, or is a dialog while the target is none.
    pub(crate) fn check_no_foreign_prompt(&self, list: &WindowList, view: &View) -> Result<()> {
        use WindowKind::*;
        let target = &view.window;
        let is_foreign = |other: &&Window| {
            matches!(other.kind, Normal | Dialog)
                && !other.minimized
                && other.handle != target.handle
                && !other.same_process(target)
        };
        let above = list.iter().take_while(|other| other.handle != target.handle);
        let dialogs = list.iter().filter(|other| other.kind == Dialog && target.kind != Dialog);
        match dialogs.chain(above).find(is_foreign) {
            Some(prompt) if view.popups.is_empty() && self.desktop.windows.keyboard_is_grabbed()? => {
                let reason = format!("another app takes all keys, probably through {}", prompt.describe());
                Err(Error::new(Code::Covered, reason)
                    .with_covered_by(Cover::Window(prompt.clone()))
                    .with_act_on(prompt.handle)
                    .next(Advice::AnswerDialog { dialog: prompt.handle }))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_integrity(&self, window: &Window) -> Result<()> {
        let own = self.desktop.windows.own_integrity();
        if window.integrity > own {
            let reason = format!(
                "{} runs at a higher integrity level than the agent, so input would be dropped",
                window.describe()
            );
            return Err(Error::new(Code::IntegrityMismatch, reason)
                .next("ask the user to start that app without administrator rights, or deskglove with them")
                .with_integrity(window.integrity)
                .with_agent_integrity(own));
        }
        Ok(())
    }
}

fn is_part_of(list: &WindowList, window: &Window, target: &Window) -> bool {
    list.belongs_to(list.get(window.handle).unwrap_or(window), target)
        || (window.kind == WindowKind::Tooltip && window.same_process(target))
}

pub fn check_window_enabled(list: &WindowList, window: &Window) -> Result<()> {
    if window.enabled {
        return Ok(());
    }
    let refusal =
        |reason| Error::new(Code::TargetDisabled, reason).with_foreground(list.foreground().map(WindowName::from));
    Err(match list.blocker(window) {
        Some(dialog) => refusal(format!("{} is blocked by its modal {}", window.describe(), dialog.describe()))
            .with_act_on(dialog.handle)
            .next(Advice::AnswerDialog { dialog: dialog.handle }),
        None => match list.foreground().filter(|other| other.enabled && other.handle != window.handle) {
            Some(other) => refusal(format!("{} is disabled, probably by {}", window.describe(), other.describe()))
                .with_act_on(other.handle),
            None => refusal(format!("{} is disabled", window.describe())),
        },
    })
}

pub fn check_control_enabled(control: &Control) -> Result<()> {
    if control.enabled {
        Ok(())
    } else {
        Err(Error::new(Code::TargetDisabled, format!("{} is disabled", control.describe())))
    }
}

pub fn not_in_foreground(window: &Window, list: &WindowList, problem: &str) -> Error {
    Error::new(Code::ActivateFailed, format!("{} {problem}", window.describe()))
        .with_foreground(list.foreground().map(WindowName::from))
}

pub fn unplaced(what: String) -> Error {
    Error::new(
        Code::Unsupported,
        format!("this compositor does not tell where {what} is, so no pointer is aimed at it"),
    )
    .with_position_unknown(true)
    .next(Advice::ActWithoutPosition)
}

fn covered(point: Point, by: Option<&Window>) -> Error {
    let what = by.map_or("the bare desktop".into(), Window::describe);
    let error = Error::new(Code::Covered, format!("the point ({}, {}) is covered by {what}", point.x, point.y));
    match by {
        Some(window) if window.is_transient() => menu_in_the_way(window),
        Some(icon) if icon.is_tray_icon() => error
            .with_covered_by(Cover::Window(icon.clone()))
            .next("a tray icon stays in its corner, so move or resize the window that lies under it"),
        Some(window) => error
            .with_covered_by(Cover::Window(window.clone()))
            .with_act_on(window.handle)
            .next(Advice::MoveCoveringWindow { window: window.handle }),
        None => error,
    }
}

pub fn menu_in_the_way(menu: &Window) -> Error {
    Error::new(Code::Covered, format!("an open menu or popup is in the way: {}", menu.describe()))
        .with_covered_by(Cover::Window(menu.clone()))
        .next(Advice::CloseMenuWithoutTarget)
}
