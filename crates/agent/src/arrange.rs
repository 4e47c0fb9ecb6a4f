//! Moves, sizes and closes windows, and reads the result back.

use crate::checks::check_window_enabled;
use crate::effect::{SETTLE_LIMIT, Scene};
use crate::{Agent, RequestContext, not_dispatched};
use deskglove_model::error::ActionCheck::*;
use deskglove_model::protocol::act::{Arrange, Arranged, Arrangement};
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Dispatched, Error, Result, Window, WindowList};
use deskglove_platform::Budget;
use std::time::Duration;

const READ_BACK_TIMEOUT: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

fn is_reached(arrangement: Arrangement, before: &Window, now: Option<&Window>) -> bool {
    let Some(now) = now else { return arrangement == Arrangement::Close };
    match arrangement {
        Arrangement::Activate => now.foreground,
        Arrangement::Minimize => now.minimized && !(before.minimized && now.may_be_elsewhere),
        Arrangement::Maximize => now.maximized && !now.minimized,
        Arrangement::Restore => !now.minimized && (before.minimized || !now.maximized),
        Arrangement::Close => false,
        Arrangement::Place { x, y, width, height } => {
            let pairs = [(x, now.rect.left), (y, now.rect.top), (width, now.rect.width()), (height, now.rect.height())];
            pairs.into_iter().all(|(wanted, actual)| wanted.is_none_or(|wanted| wanted == actual))
        }
    }
}

impl Agent {
    pub(crate) fn arrange(&self, request: &Arrange, context: &RequestContext) -> Result<Arranged> {
        let RequestContext { budget, checks, .. } = context;
        let prepare = || {
            checks.record(SessionUnlocked, self.check_session())?;
            let list = self.desktop.windows.list()?;
            let window = checks.record(WindowFound, list.resolve(WindowRef::Handle(request.handle)))?;
            if window.is_transient() {
                let reason = format!("{} is a popup, which only its app can arrange", window.describe());
                return Err(checks.fail(ActionSupported, Error::new(Code::Unsupported, reason).next(Advice::CloseMenu)));
            }
            if window.is_tray_icon() {
                let reason = format!("{} is a tray icon, which only its app can show or remove", window.describe());
                let error = Error::new(Code::Unsupported, reason).next("click the icon, or use its menu");
                return Err(checks.fail(ActionSupported, error));
            }
            // The other arrangements are the window manager's work, so a frozen window can still be moved out of the
            // way.
            if matches!(request.arrangement, Arrangement::Activate | Arrangement::Close) {
                checks.record(AppResponding, self.check_responding(window, budget))?;
                checks.record(NotBlockedByDialog, check_window_enabled(&list, window))?;
            }
            checks.record(IntegrityLevel, self.check_integrity(window))?;
            let input = checks.record(InputAvailable, self.take_input(budget))?;
            Ok((input, self.scene(Some(window))?, window.clone()))
        };
        let (_input, before, window) = prepare().map_err(not_dispatched)?;
        let witness = self.witness(Some(&window));
        let after = self.frames.outdated_by(|| self.rearrange(&window, request.arrangement, &before, budget));
        let after = after.map_err(|error| error.or_dispatched(Dispatched::Yes))?;
        let now = after.windows.get(window.handle);
        let mut effect = after.effect_since(&before);
        self.hear(witness.as_ref(), &mut effect, budget);
        let verified = is_reached(request.arrangement, &window, now) && effect.crash().is_none();
        Ok(Arranged { verified, window: now.cloned(), effect })
    }

    fn rearrange(&self, window: &Window, arrangement: Arrangement, before: &Scene, budget: &Budget) -> Result<Scene> {
        let mut current = Some(window.clone());
        if matches!(arrangement, Arrangement::Place { .. }) {
            // Window managers ignore a new place for a window that is minimized or maximized, and it may be both.
            for _ in 0..2 {
                if let Some(fixed) = current.clone().filter(|window| window.minimized || window.maximized) {
                    current = self.request_and_await(&fixed, Arrangement::Restore, budget)?;
                }
            }
        }
        match (&current, arrangement) {
            (Some(window), Arrangement::Activate) => drop(self.activate(window, budget)?),
            (Some(window), _) => drop(self.request_and_await(window, arrangement, budget)?),
            (None, _) => {}
        }
        self.settle(Some(window), before, SETTLE_LIMIT, budget)?;
        self.scene(Some(window))
    }

    fn request_and_await(&self, window: &Window, arrangement: Arrangement, budget: &Budget) -> Result<Option<Window>> {
        let windows = &self.desktop.windows;
        windows.arrange(window, arrangement)?;
        let closing = arrangement == Arrangement::Close;
        let done = |list: &WindowList| {
            let now = list.get(window.handle);
            // An app that asks "save changes?" has answered the request to close, so the wait ends.
            is_reached(arrangement, window, now) || (closing && now.is_some_and(|now| !now.enabled))
        };
        let timeout = if closing { CLOSE_TIMEOUT } else { READ_BACK_TIMEOUT };
        self.poll(timeout, budget, || windows.list(), |list| list.as_ref().map_or(true, done))??;
        windows.catch_up(window, &budget.within(SETTLE_LIMIT))?;
        Ok(windows.list()?.get(window.handle).cloned())
    }
}
