//! Conditions, for vm_wait and for an action's `expect`.

use crate::present::put;
use crate::table::{Access, Definition};
use crate::target::{Named, Target, window_required};
use crate::{Context, Outcome};
use deskglove_model::control::State;
use deskglove_model::protocol::wait::{self, ControlTest, Subject, WindowTest};
use deskglove_model::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const WAIT_TIMEOUT_MS: u64 = 30_000;
const EXPECT_TIMEOUT_MS: u64 = 5000;
const STILL_MS: u64 = 500;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    ProcessRunning,
    ProcessExit,
    FileExists,
    WindowExists,
    WindowGone,
    WindowForeground,
    ControlExists,
    ControlGone,
    ControlMatches,
    ScreenStill,
    ScreenChanged,
    Sleep,
}

#[derive(Deserialize, JsonSchema)]
pub struct Condition {
    kind: Kind,
    #[serde(flatten)]
    target: Target,
    /// window_*: part of its title, in any case.
    title_contains: Option<String>,
    /// process_*: the process's name.
    name: Option<String>,
    /// file_exists: ~ and variables are expanded.
    path: Option<String>,
    /// control_matches.
    enabled: Option<bool>,
    /// control_matches: the exact value, or a label's text.
    value: Option<String>,
    /// control_matches.
    state: Option<State>,
    /// sleep: how long. screen_still: for how long, default 500.
    #[schemars(range(max = 600_000))]
    duration_ms: Option<u64>,
    /// Default 30,000; in expect, 5,000.
    #[schemars(range(max = 600_000))]
    timeout_ms: Option<u64>,
}

impl Condition {
    /// An argument that the kind ignores would make a check seem stricter than it is.
    fn refuse_stray_arguments(&self) -> Result<()> {
        use Kind::*;
        let (on_controls, on_windows) = (
            [ControlExists, ControlGone, ControlMatches],
            [WindowExists, WindowGone, WindowForeground, ScreenStill, ScreenChanged],
        );
        let uses: [(&str, bool, &[Kind]); 9] = [
            ("title_contains", self.title_contains.is_some(), &[WindowExists, WindowGone, WindowForeground]),
            ("name", self.name.is_some(), &[ProcessRunning, ProcessExit]),
            ("path", self.path.is_some(), &[FileExists]),
            ("enabled", self.enabled.is_some(), &[ControlMatches]),
            ("value", self.value.is_some(), &[ControlMatches]),
            ("state", self.state.is_some(), &[ControlMatches]),
            ("duration_ms", self.duration_ms.is_some(), &[Sleep, ScreenStill]),
            ("index or a selector", self.target.names_control(), &on_controls),
            ("handle or pid", self.target.place.names_window() && !on_controls.contains(&self.kind), &on_windows),
        ];
        let stray = uses.into_iter().find(|(_, given, kinds)| *given && !kinds.contains(&self.kind));
        stray.map_or(Ok(()), |(argument, ..)| Err(Error::invalid(argument, "does not go with this kind of wait")))
    }

    pub fn check(&self, follows_action: bool) -> Result<()> {
        use Kind::*;
        self.refuse_stray_arguments()?;
        let has_window = self.target.place.names_window() || self.title_contains.is_some();
        let tests_nothing = self.enabled.is_none()
            && self.value.is_none()
            && self.state.clone().unwrap_or_default() == State::default();
        let missing = match self.kind {
            ProcessRunning | ProcessExit if self.name.is_none() => "name",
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
            WindowExists | WindowGone | ControlExists | ControlGone | ControlMatches
                if !has_window && !follows_action =>
            {
                return Err(window_required());
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(missing, "is required for this kind of wait"))
    }

    /// For a condition that has passed `check`.
    fn resolve(self, context: &Context, follows_action: bool) -> Result<wait::Wait> {
        let (place, kind) = (&self.target.place, self.kind);
        let observed = place.observation_id.as_ref().filter(|_| kind == Kind::ScreenChanged && place.index.is_none());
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
            Named::Control(control) => Ok(wait::Condition::Control { subject: Subject::Control(control), test }),
            Named::Selector(selector) => Ok(wait::Condition::Control { subject: Subject::InTarget(selector), test }),
            Named::Nothing | Named::Window(_) => Err(window_required()),
        };
        let condition = match kind {
            Kind::ProcessRunning | Kind::ProcessExit => {
                wait::Condition::Process { name: self.name.unwrap_or_default(), running: kind == Kind::ProcessRunning }
            }
            Kind::FileExists => wait::Condition::FileExists { path: self.path.unwrap_or_default() },
            Kind::WindowExists if window.is_none() && self.title_contains.is_none() => wait::Condition::WindowOpened,
            Kind::WindowExists => on_window(WindowTest::Exists),
            Kind::WindowGone => on_window(WindowTest::Gone),
            Kind::WindowForeground => on_window(WindowTest::Foreground),
            Kind::ControlExists => on_control(ControlTest::Exists)?,
            Kind::ControlGone => on_control(ControlTest::Gone)?,
            Kind::ControlMatches => on_control(ControlTest::Matches {
                enabled: self.enabled,
                value: self.value,
                state: self.state.unwrap_or_default(),
            })?,
            Kind::ScreenStill => {
                wait::Condition::ScreenStill { window, duration_ms: self.duration_ms.unwrap_or(STILL_MS) }
            }
            Kind::ScreenChanged => wait::Condition::ScreenChanged { window, since: since.map(|(frame, _)| frame) },
            Kind::Sleep => wait::Condition::Sleep { duration_ms: self.duration_ms.unwrap_or_default() },
        };
        if condition.reads_the_system() {
            context.caller.engine.check_may_operate(context.desktop)?;
        }
        let usual = if follows_action { EXPECT_TIMEOUT_MS } else { WAIT_TIMEOUT_MS };
        Ok(wait::Wait { condition, timeout_ms: self.timeout_ms.unwrap_or(usual + self.duration_ms.unwrap_or(0)) })
    }

    pub fn into_expectation(self, context: &Context) -> Result<wait::Wait> {
        self.resolve(context, true)
    }
}

/// Wait until a condition holds, or check it once. window_* take handle, pid or title_contains; control_* also take a selector, or
/// observation_id and index; screen_* take a window or none, and screen_changed an observation_id to compare with. An
/// ambiguous or unreadable control satisfies nothing. A timeout is satisfied false, not an error.
#[derive(Deserialize, JsonSchema)]
pub struct Wait {
    #[serde(flatten)]
    condition: Condition,
    /// Look once.
    #[serde(default)]
    check_only: bool,
    /// Fail with assertion_failed if not satisfied.
    #[serde(default)]
    assert: bool,
}

impl Definition for Wait {
    const NAME: &str = "vm_wait";
    const TITLE: &str = "Wait for a condition";
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str = "`satisfied`, `elapsed_ms`, `last` (what the last look found); for a window that was found, its `handle` (the topmost of several)";

    fn check(&self) -> Result<()> {
        self.condition.check(false)
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let duration_ms = self.condition.duration_ms.unwrap_or(0);
        let mut request = self.condition.resolve(context, false)?;
        if self.check_only {
            // Stillness cannot be seen in one look.
            request.timeout_ms =
                if let wait::Condition::ScreenStill { duration_ms, .. } = request.condition { duration_ms } else { 0 };
        }
        let waits_ms = request.timeout_ms + duration_ms;
        let waited = context.turn.waiting(context.wait(request, waits_ms)).await?;
        if self.assert && !waited.satisfied {
            return Err(Error::new(
                Code::AssertionFailed,
                format!("the condition did not hold after {} ms", waited.elapsed_ms),
            )
            .with_satisfied(false)
            .with_elapsed_ms(waited.elapsed_ms)
            .with_last(waited.last));
        }
        let mut json = json!(waited);
        put(&mut json, "handle", waited.last.first_window().filter(|_| waited.satisfied));
        put(
            &mut json,
            "next",
            (!waited.satisfied && !self.check_only).then_some("read last, or call vm_observe to see how things stand"),
        );
        Ok(json.into())
    }
}
