//! What all actions share: their options, their target, and their result.

use super::wait::Condition;
use super::yes;
use crate::present::{self, DEFAULT_MAX_CHARS, DEFAULT_MAX_NODES, DiffBase, Style, put};
use crate::target::{self, Named, window_required};
use crate::{Context, Outcome};
use deskglove_engine::feed::Mark;
use deskglove_model::protocol::act::{Act, Acted, Action, Target};
use deskglove_model::protocol::observe::{ScreenshotSpec, TreeSpec};
use deskglove_model::{Code, Dispatched, Error, Handle, Point, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub const RETURNS: &str = "The fields of [every action](#actions)";
const SELECTOR_TIMEOUT_MS: u64 = 5000;
/// An allowance for each key, since every one waits for the app.
const MS_PER_KEY: u64 = 100;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ObserveAfter {
    None,
    Screenshot,
    Controls,
    Both,
    Diff,
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// A vm_wait condition that must hold afterwards; its window defaults to the target's.
    expect: Option<Condition>,
    /// Default: screenshot; none for keys. diff: how the tree changed.
    observe_after: Option<ObserveAfter>,
    /// Wait exactly this long, not until idle.
    #[schemars(range(max = 5000))]
    settle_ms: Option<u64>,
    /// Wait for a selector's match; default 5,000.
    #[schemars(range(max = 600_000))]
    timeout_ms: Option<u64>,
    #[serde(default = "yes")]
    activate: bool,
    #[schemars(range(max = 16_384))]
    max_size: Option<u32>,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Spot {
    #[serde(flatten)]
    target: target::Target,
    /// With observation_id, a pixel of its image. Alone, an unchecked screen pixel.
    x: Option<i32>,
    y: Option<i32>,
}

impl Spot {
    pub fn check(&self) -> Result<()> {
        let place = &self.target.place;
        match (self.x, self.y) {
            (Some(_), None) => Err(Error::invalid("y", "is required with x")),
            (None, Some(_)) => Err(Error::invalid("x", "is required with y")),
            (Some(_), _) if self.target.names_control() => {
                Err(Error::invalid("x", "and y do not go with index or a selector; pass one or the other"))
            }
            (Some(_), _) if place.observation_id.is_none() && place.names_window() => {
                Err(Error::invalid("observation_id", "is required for x and y within a window")
                    .next("call vm_observe and pass its observation_id with pixels of its image"))
            }
            _ => self.target.check(),
        }
    }

    /// A window alone does not say where to point.
    pub fn check_exact(&self) -> Result<()> {
        self.check()?;
        if self.x.is_none() && !self.target.names_control() {
            return Err(Error::invalid("x", "and y, an index, or a selector such as control_name is required"));
        }
        Ok(())
    }

    /// `None` where neither a point, a control nor a window is named.
    pub fn resolve(&self, context: &Context) -> Result<Option<Target>> {
        self.resolve_as("x and y", context)
    }

    /// Errors name a pixel as `argument`.
    pub fn resolve_as(&self, argument: &str, context: &Context) -> Result<Option<Target>> {
        let (Some(x), Some(y), place) = (self.x, self.y, &self.target.place) else {
            return resolve(&self.target, context);
        };
        if place.handle.is_some() || place.pid.is_some() {
            place.resolve(context)?;
        }
        point_target(place.observation_id.as_deref(), Point { x, y }, argument, context).map(Some)
    }

    /// For one that names no window itself.
    pub fn default_to(&mut self, handle: Option<Handle>, observation_id: Option<&String>) {
        let place = &mut self.target.place;
        if !place.names_window() {
            (place.handle, place.observation_id) = (handle, observation_id.cloned());
        }
    }
}

fn point_target(observation_id: Option<&str>, pixel: Point, argument: &str, context: &Context) -> Result<Target> {
    let Some(id) = observation_id else { return Ok(Target::Raw(Some(pixel))) };
    let (frame, point) = context.seen(|seen| {
        let observation = seen.get(id)?;
        if observation.foreign_changes != context.foreign_changes() {
            return Err(Error::new(
                Code::StaleObservation,
                "input has come from the console or another server since that observation",
            ));
        }
        observation.locate(pixel, argument)
    })?;
    Ok(Target::Pixel { frame, point })
}

pub fn resolve(target: &target::Target, context: &Context) -> Result<Option<Target>> {
    match target.resolve(context)? {
        Named::Nothing => Ok(None),
        Named::Window(window) => Ok(Some(Target::Window(window))),
        Named::Control(control) => Ok(Some(Target::Control(control))),
        Named::Selector(_) => Err(window_required()),
    }
}

impl Options {
    pub fn check(&self) -> Result<()> {
        self.expect.as_ref().map_or(Ok(()), |condition| condition.check(true))
    }
    pub async fn perform(self, context: &Context<'_>, target: Target, action: Action) -> Result<Outcome> {
        let keys = match &action {
            Action::Type { text, secret, .. } | Action::SetValue { value: text, secret } => {
                // The agent tells of every other secret, but this one may go through a console.
                secret.then(|| context.desktop.secrets.add(text));
                text.len()
            }
            Action::Keys(chords) => chords.len(),
            _ => 0,
        };
        let is_keyboard = matches!(action, Action::Type { .. } | Action::Keys(_));
        let after =
            self.observe_after.unwrap_or(if is_keyboard { ObserveAfter::None } else { ObserveAfter::Screenshot });
        let screenshot = ScreenshotSpec { max_size: self.max_size, ..ScreenshotSpec::default() };
        let tree = TreeSpec { offscreen: false, fresh: false, max_depth: None, max_nodes: DEFAULT_MAX_NODES };
        let request = Act {
            target,
            action: action.clone(),
            activate: self.activate,
            timeout_ms: self.timeout_ms.unwrap_or(SELECTOR_TIMEOUT_MS),
            settle_ms: self.settle_ms,
            expect: self.expect.map(|condition| condition.into_expectation(context)).transpose()?,
            screenshot: matches!(after, ObserveAfter::Screenshot | ObserveAfter::Both).then_some(screenshot),
            tree: matches!(after, ObserveAfter::Controls | ObserveAfter::Both | ObserveAfter::Diff).then_some(tree),
        };
        let is_raw = matches!(request.target, Target::Raw(_));
        let waits_ms = request.timeout_ms
            + request.expect.as_ref().map_or(0, |expect| expect.timeout_ms)
            + keys as u64 * MS_PER_KEY;
        let reply = context.act(request, waits_ms).await;
        let (mut acted, png, console) = reply.map_err(|error| with_counts(error, &action))?;
        let _ = context.mark.set(landing(&acted));

        let mut outcome = Outcome::from(describe(&acted, &action, is_raw || console.is_some(), context));
        crate::console::mark(&mut outcome.json, console.as_ref());
        if let Some(observed) = acted.after.take() {
            let diff = if after == ObserveAfter::Diff { DiffBase::Latest } else { DiffBase::None };
            let shown = present::observation(
                context,
                observed,
                png,
                Style { root: None, diff, marks: false, max_chars: DEFAULT_MAX_CHARS },
            )?;
            (outcome.json["after"], outcome.images) = (shown.json, shown.images);
        }
        Ok(outcome)
    }
}

fn landing(acted: &Acted) -> Mark {
    let window = acted.window.as_ref().filter(|_| acted.point.is_none()).map(|window| window.rect);
    let rect = acted.control.as_ref().and_then(|control| control.rect).or(window);
    Mark { point: acted.point, to: acted.drop_point, rect }
}

fn key_count(text: &str) -> usize {
    deskglove_model::text::with_unix_line_ends(text).chars().count()
}

/// Says how much was typed, unless the agent has, or it is unknown.
fn with_counts(error: Error, action: &Action) -> Error {
    let Action::Type { text, .. } = action else { return error };
    let applied = match error.details.dispatched {
        _ if error.details.applied_chars.is_some() => return error,
        _ if error.code == Code::AssertionFailed => Some(key_count(text)),
        None | Some(Dispatched::No) => Some(0),
        Some(_) => None,
    };
    error.with_applied_chars(applied).with_total_chars(key_count(text))
}

fn describe(acted: &Acted, action: &Action, is_raw: bool, context: &Context) -> Value {
    let mut json = json!({ "ok": true, "verified": acted.verified, "effect": acted.effect, "method": acted.method });
    json["window"] = json!(acted.window.as_ref().map(|window| {
        json!({ "handle": window.handle, "title": window.title, "class": window.class, "pid": window.pid, "process": window.process })
    }));
    match action {
        Action::Type { text, .. } => {
            let count = key_count(text);
            (json["applied_chars"], json["total_chars"]) = (count.into(), count.into());
        }
        Action::Keys(chords) => json["combinations"] = chords.len().into(),
        Action::Invoke(_) => json["action"] = json!(acted.performed),
        _ => {}
    }
    if let Some((control, window)) = acted.control.as_ref().zip(acted.window.as_ref()) {
        let index = context.seen(|seen| seen.index_of(window.handle, control));
        json["control"] = json!({ "index": index, "control_type": control.control_type, "name": control.name });
        put(&mut json["control"], "password", control.password.then_some(true));
        put(&mut json, "value", control.value.as_ref());
        put(&mut json, "value_truncated", control.value_truncated.then_some(true));
        json["state"] = json!(control.state);
    }
    put(&mut json, "secret", acted.reached_a_password.then_some(true));
    put(&mut json, "point", acted.point);
    put(&mut json, "drop_point", acted.drop_point);
    put(&mut json, "expect", acted.expect.as_ref());
    put(&mut json, "unchecked", is_raw.then_some("this input had no target, so nothing checked where it went"));
    put(&mut json, "warning", acted.warning.as_ref());
    let opened = acted.effect.foreground.as_ref().filter(|foreground| acted.effect.opened.contains(foreground));
    let next = match (acted.verified, opened) {
        (Some(false), _) => {
            Some("the control did not end up as asked; read value and state before trying anything else".to_owned())
        }
        (_, Some(window)) => Some(format!("a window opened; act on it with handle {}", window.handle)),
        (None, None) if !acted.effect.changed => {
            Some("nothing was seen to change; call vm_wait or vm_observe before repeating it".to_owned())
        }
        _ => None,
    };
    put(&mut json, "next", next);
    json
}
