//! An agent on an in-memory desktop, and short ways to write requests to it.

pub use crate::memory_desktop::{Activation, AppWindow, Event, Kind, Moment, Widget, World};
pub use deskglove_model::error::{ActionCheck, Dispatched};
pub use deskglove_model::protocol::act::{Act, Acted, Action, Button, Method, Target};
pub use deskglove_model::window::{Integrity, WindowRef};
pub use deskglove_model::{Code, ControlAction, Error, Handle, Point, Rect};

use crate::agent::Agent;
use crate::context::RequestContext;
use crate::memory_desktop::MemoryDesktop;
use crate::secrets::Secrets;
use crate::system::Uploads;
use deskglove_model::Result;
use deskglove_model::keys::Chord;
use deskglove_model::protocol::observe::{ControlRef, FrameId, KnownControl, Observe, Scope, ScreenshotSpec};
use deskglove_model::selector::Selector;
use deskglove_platform::Budget;
use parking_lot::MutexGuard;
use std::time::Duration;

/// The handle of the window that every test starts with.
pub const APP: Handle = 1;
pub const APP_RECT: Rect = Rect { left: 10, top: 10, right: 250, bottom: 250 };
/// A timeout in milliseconds that no passing test reaches, however slow the machine is.
pub const PATIENCE: u64 = 60_000;

pub struct Fixture {
    pub agent: Agent,
    pub secrets: Secrets,
    /// All requests share this budget, so that a test can cancel the one under way.
    pub budget: Budget,
    pub desktop: MemoryDesktop,
}

impl Fixture {
    /// A desktop with one window, which is in the foreground and holds `widgets`.
    pub fn with(widgets: impl IntoIterator<Item = Widget>) -> Self {
        let desktop = MemoryDesktop::default();
        assert_eq!(desktop.world().open(AppWindow::new("App", 100, APP_RECT)), APP);
        widgets.into_iter().for_each(|widget| desktop.world().add(APP, widget));
        let (agent, budget) = (Agent::new(desktop.desktop()), Budget::new(Duration::from_secs(3600)));
        Self { agent, secrets: Secrets::default(), budget, desktop }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.desktop.world()
    }

    /// Opens another app's window beside the first, in the foreground.
    pub fn open_beside(&self) -> Handle {
        self.world().open(AppWindow::new("Other", 200, Rect::at(260, 10, 130, 100)))
    }

    /// Opens another app's window exactly over the first, in the foreground.
    pub fn open_on_top(&self) -> Handle {
        self.world().open(AppWindow::new("Cover", 300, APP_RECT))
    }

    pub fn with_context<T>(&self, serve: impl FnOnce(&RequestContext) -> T) -> T {
        serve(&RequestContext::new(self.budget.clone(), &drop, &[], &Uploads::default(), &self.secrets))
    }

    pub fn attempt(&self, request: Act) -> Result<Acted> {
        let outcome = self.with_context(|context| self.agent.act(&request, context));
        let world = self.world();
        assert!(world.held_buttons.is_empty() && world.held_modifiers.is_empty(), "a button or key was left down");
        outcome.map(|(acted, _)| acted)
    }

    #[track_caller]
    pub fn send(&self, request: Act) -> Acted {
        self.attempt(request).expect("the action runs")
    }

    #[track_caller]
    pub fn act(&self, target: Target, action: Action) -> Acted {
        self.send(request(target, action))
    }

    /// Asserts that `check` refuses the request with `code`, and that no input at all arrived.
    #[track_caller]
    pub fn refused(&self, request: Act, code: Code, check: ActionCheck) -> Error {
        let before = self.record();
        let error = self.attempt(request).expect_err("the action is refused");
        assert_eq!(self.record(), before, "a refusal sends nothing");
        let failed = error.details.checks.as_ref().map(|checks| checks.failed);
        assert_eq!((error.code, failed), (code, Some(check)), "{error}");
        assert_eq!(error.details.dispatched, Some(Dispatched::No));
        error
    }

    /// Names a control as a caller does who has observed it.
    pub fn known(&self, id: &str) -> Target {
        let (window, name) = {
            let world = self.world();
            (world.widget(id).window, world.widget(id).name.clone())
        };
        let found = self.agent.identify(&query(window, &name), |control| control.id == id, &self.budget).unwrap();
        Target::Control(ControlRef::Known(KnownControl { id: id.into(), ..found }))
    }

    /// Takes a screenshot of a window, or of the whole screen.
    pub fn screenshot(&self, window: Option<Handle>) -> FrameId {
        let scope = window.map(|handle| Scope::Window(WindowRef::Handle(handle)));
        let request = Observe { scope, screenshot: Some(ScreenshotSpec::default()), ..Observe::default() };
        self.agent.observe(&request, &self.budget).unwrap().0.screenshot.unwrap().0
    }

    pub fn middle_of(&self, id: &str) -> Point {
        let world = self.world();
        world.place(world.widget(id)).unwrap().rect.center()
    }

    pub fn record(&self) -> Vec<Event> {
        self.world().record.clone()
    }

    pub fn keys(&self) -> Vec<Chord> {
        self.world().keys()
    }

    pub fn presses(&self) -> usize {
        self.record().iter().filter(|event| matches!(event, Event::Press(..))).count()
    }

    pub fn activations(&self, id: &str) -> usize {
        self.world().widget(id).activations
    }

    pub fn value(&self, id: &str) -> String {
        self.world().widget(id).value().unwrap()
    }

    pub fn is_on(&self, id: &str) -> bool {
        self.world().widget(id).is_on()
    }

    pub fn foreground(&self) -> Option<Handle> {
        self.world().foreground
    }
}

/// A request that looks for its target once, and does not wait for the app to settle.
pub fn request(target: Target, action: Action) -> Act {
    Act { settle_ms: Some(0), ..Act::plain(target, action) }
}

pub fn selector(name: &str) -> Selector {
    Selector { name: Some(name.into()), ..Selector::default() }
}

pub fn query(window: Handle, name: &str) -> ControlRef {
    ControlRef::Query { window: WindowRef::Handle(window), selector: selector(name) }
}

/// The control of this name in the first window or its dialogs.
pub fn named(name: &str) -> Target {
    Target::Control(query(APP, name))
}

pub fn window(handle: Handle) -> Target {
    Target::Window(WindowRef::Handle(handle))
}

pub fn click() -> Action {
    Action::Click { button: Button::Left, count: 1, modifiers: Vec::new(), hold_ms: 0 }
}

pub fn click_on(name: &str) -> Act {
    request(named(name), click())
}

pub fn typing(text: &str) -> Action {
    Action::Type { text: text.into(), clear: false, secret: false }
}

pub fn replacing(text: &str) -> Action {
    Action::Type { text: text.into(), clear: true, secret: false }
}

pub fn set_value(value: &str) -> Action {
    Action::SetValue { value: value.into(), secret: false }
}

pub fn invoke(action: ControlAction) -> Action {
    Action::Invoke(Some(action))
}

/// Reads key combinations that are separated by spaces, such as "ctrl+a x".
pub fn chords(combinations: &str) -> Vec<Chord> {
    combinations.split(' ').map(|combination| Chord::parse(combination).unwrap()).collect()
}

pub fn pressing(combinations: &str) -> Action {
    Action::Keys { chords: chords(combinations), hold_ms: 0 }
}
