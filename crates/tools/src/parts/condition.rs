//! Conditions, for vm_wait and for an action's `expect`.

use super::target::{Named, Target, window_required};
use crate::prelude::*;
use deskglove_model::control::State;
use deskglove_model::protocol::wait::{self, ControlTest, Subject, WindowTest};

const WAIT_TIMEOUT_MS: u64 = 30_000;
const EXPECT_TIMEOUT_MS: u64 = 5000;
const STILL_MS: u64 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConditionKind {
    ProcessRunning,
    ProcessExit,
    FileExists,
    WindowExists,
    WindowGone,
    WindowForeground,
    TrayIconExists,
    ControlExists,
    ControlGone,
    ControlMatches,
    PageLoaded,
    ScreenStill,
    ScreenChanged,
    Sleep,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    pub kind: ConditionKind,
    #[serde(flatten)]
    pub target: Target,
    /// Part of a window's, icon's or page's title, in any case.
    pub title_contains: Option<String>,
    /// process_*: the process's name, in place of pid.
    pub name: Option<String>,
    /// file_exists: ~ and variables are expanded.
    pub path: Option<String>,
    /// control_matches.
    pub enabled: Option<bool>,
    /// control_matches: the exact value, or a label's text.
    pub value: Option<String>,
    /// control_matches: as in results, such as {toggle: "on"} or {selected: true}.
    pub state: Option<State>,
    /// control_*: as in vm_observe.
    pub ocr: Option<bool>,
    /// sleep: how long. screen_still: for how long, default 500.
    #[schemars(range(max = 600_000))]
    pub duration_ms: Option<u64>,
    /// Default 30,000; in expect, 5,000.
    #[schemars(range(max = 600_000))]
    pub timeout_ms: Option<u64>,
}

impl Condition {
    pub fn new(kind: ConditionKind) -> Self {
        let (target, title_contains, name, path, enabled, value, state, ocr, duration_ms, timeout_ms) =
            Default::default();
        Self { kind, target, title_contains, name, path, enabled, value, state, ocr, duration_ms, timeout_ms }
    }

    /// The process that a wait on a process or a tray icon names by its id.
    fn process_id(&self) -> Option<u32> {
        self.target.place.pid.filter(|_| {
            matches!(
                self.kind,
                ConditionKind::ProcessRunning | ConditionKind::ProcessExit | ConditionKind::TrayIconExists
            )
        })
    }

    fn names_window(&self) -> bool {
        let place = &self.target.place;
        place.handle.is_some() || place.observation_id.is_some() || place.pid != self.process_id()
    }

    /// An argument that the kind ignores would make a check seem stricter than it is.
    fn refuse_stray_arguments(&self) -> Result<()> {
        use ConditionKind::*;
        let (on_controls, on_windows) = (
            [ControlExists, ControlGone, ControlMatches],
            [WindowExists, WindowGone, WindowForeground, PageLoaded, ScreenStill, ScreenChanged],
        );
        let uses: [(&str, bool, &[ConditionKind]); 10] = [
            (
                "title_contains",
                self.title_contains.is_some(),
                &[WindowExists, WindowGone, WindowForeground, TrayIconExists, PageLoaded],
            ),
            ("name", self.name.is_some(), &[ProcessRunning, ProcessExit]),
            ("path", self.path.is_some(), &[FileExists]),
            ("enabled", self.enabled.is_some(), &[ControlMatches]),
            ("value", self.value.is_some(), &[ControlMatches]),
            ("state", self.state.is_some(), &[ControlMatches]),
            ("ocr", self.ocr.is_some(), &on_controls),
            ("duration_ms", self.duration_ms.is_some(), &[Sleep, ScreenStill]),
            ("index or a selector", self.target.names_control(), &on_controls),
            ("handle or pid", self.names_window() && !on_controls.contains(&self.kind), &on_windows),
        ];
        let stray = uses.into_iter().find(|(_, given, kinds)| *given && !kinds.contains(&self.kind));
        stray.map_or(Ok(()), |(argument, ..)| Err(Error::invalid(argument, "does not go with this kind of wait")))
    }

    pub(crate) fn check(&self, follows_action: bool) -> Result<()> {
        use ConditionKind::*;
        self.refuse_stray_arguments().and_then(|()| self.target.selector.check())?;
        let has_window = self.target.place.names_window() || self.title_contains.is_some();
        let tests_nothing = self.enabled.is_none()
            && self.value.is_none()
            && self.state.clone().unwrap_or_default() == State::default();
        let missing = match self.kind {
            ProcessRunning | ProcessExit if self.name.is_none() && self.process_id().is_none() => "name or pid",
            _ if self.name.is_some() && self.process_id().is_some() => {
                return Err(Error::invalid("name", "and pid each name a process; pass only one"));
            }
            _ if self.name.as_ref().is_some_and(|name| name.is_empty() || name.contains(['/', '\\'])) => {
                return Err(Error::invalid(
                    "name",
                    "must be a program's name without its folder, or it would match none",
                ));
            }
            FileExists if self.path.is_none() => "path",
            _ if self.title_contains.as_ref().is_some_and(String::is_empty) => {
                return Err(Error::invalid("title_contains", "is empty, which every title holds"));
            }
            Sleep if follows_action => {
                return Err(Error::invalid("expect.kind", "sleep would verify nothing; use settle_ms"));
            }
            Sleep if self.duration_ms.is_none() => "duration_ms",
            ControlExists | ControlGone | ControlMatches if !self.target.names_control() => {
                "control_name, control_type, automation_id or index"
            }
            ControlMatches if tests_nothing => "enabled, value or state",
            // The action's own window is in front whether or not the action worked.
            WindowForeground if !has_window => return Err(window_required()),
            PageLoaded if !self.target.place.names_window() && !follows_action => return Err(window_required()),
            WindowExists | WindowGone | ControlExists | ControlGone | ControlMatches
                if !has_window && !follows_action =>
            {
                return Err(window_required());
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(missing, "is required for this kind of wait"))
    }

    /// Makes the request for the agent. The condition must have passed `check`.
    pub(crate) fn resolve(self, context: &Context, follows_action: bool) -> Result<wait::Wait> {
        let (place, kind) = (&self.target.place, self.kind);
        let (process_id, running) = (self.process_id(), kind == ConditionKind::ProcessRunning);
        let observed =
            place.observation_id.as_ref().filter(|_| kind == ConditionKind::ScreenChanged && place.index.is_none());
        let since = observed
            .map(|id| context.seen(|seen| seen.get(id)?.locate(Default::default(), "observation_id")))
            .transpose()?;
        let named = if since.is_some() { Named::Nothing } else { self.target.resolve(context)? };
        let window = if let Named::Window(window) = named { Some(window) } else { None };
        let on_window = |test| match self.title_contains.clone() {
            Some(part) => wait::Condition::Titled { window, part, test },
            None => wait::Condition::Window { window, test },
        };
        let on_control = |test| match named {
            Named::Control(control) => {
                Ok(wait::Condition::Control { subject: Subject::Control(control), test, ocr: self.ocr })
            }
            Named::Selector(selector) => {
                Ok(wait::Condition::Control { subject: Subject::InTarget(selector), test, ocr: self.ocr })
            }
            Named::Nothing | Named::Window(_) => Err(window_required()),
        };
        let condition = match kind {
            ConditionKind::ProcessRunning | ConditionKind::ProcessExit => match process_id {
                Some(pid) => wait::Condition::ProcessId { pid, running },
                None => wait::Condition::Process { name: self.name.unwrap_or_default(), running },
            },
            ConditionKind::FileExists => wait::Condition::FileExists { path: self.path.unwrap_or_default() },
            ConditionKind::WindowExists if window.is_none() && self.title_contains.is_none() => {
                wait::Condition::WindowOpened
            }
            ConditionKind::WindowExists => on_window(WindowTest::Exists),
            ConditionKind::TrayIconExists => {
                wait::Condition::TrayIcon { pid: process_id, part: self.title_contains.clone().unwrap_or_default() }
            }
            ConditionKind::WindowGone => on_window(WindowTest::Gone),
            ConditionKind::WindowForeground => on_window(WindowTest::Foreground),
            ConditionKind::ControlExists => on_control(ControlTest::Exists)?,
            ConditionKind::ControlGone => on_control(ControlTest::Gone)?,
            ConditionKind::ControlMatches => on_control(ControlTest::Matches {
                enabled: self.enabled,
                value: self.value,
                state: self.state.unwrap_or_default(),
            })?,
            ConditionKind::PageLoaded => {
                wait::Condition::PageLoaded { window, part: self.title_contains.clone().unwrap_or_default() }
            }
            ConditionKind::ScreenStill => {
                wait::Condition::ScreenStill { window, duration_ms: self.duration_ms.unwrap_or(STILL_MS) }
            }
            ConditionKind::ScreenChanged => {
                wait::Condition::ScreenChanged { window, since: since.map(|(frame, _)| frame) }
            }
            ConditionKind::Sleep => wait::Condition::Sleep { duration_ms: self.duration_ms.unwrap_or_default() },
        };
        if condition.reads_the_system() {
            context.caller.engine.check_may_operate(context.desktop)?;
        }
        let usual = if follows_action { EXPECT_TIMEOUT_MS } else { WAIT_TIMEOUT_MS };
        Ok(wait::Wait { condition, timeout_ms: self.timeout_ms.unwrap_or(usual + self.duration_ms.unwrap_or(0)) })
    }
}
