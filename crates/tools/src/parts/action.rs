//! What all actions share: their options and their output.

use super::after::{self, ObserveAfter};
use super::condition::Condition;
use super::observation::Observation;
use crate::console::ConsoleUse;
use crate::prelude::*;
use crate::schema::Marker;
use deskglove_engine::feed::Mark;
use deskglove_model::control::{ShownSource, SourceId, State};
use deskglove_model::protocol::act::{Act, Acted, Action, Effect, Method, Target, USUAL_PATIENCE_MS};
use deskglove_model::protocol::observe::ControlRef;
use deskglove_model::protocol::wait::Waited;
use deskglove_model::{Advice, ControlAction, ControlType, Point};

/// Each key waits for the app, so the call is allowed this much longer for each.
const MS_PER_KEY: u64 = 100;
/// Finding, leaving and reading back a field may take as long as this many keys.
const KEYS_PER_FIELD: usize = 100;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ActionOptions {
    /// A vm_wait condition that must hold afterwards; its window defaults to the target's.
    #[schemars(extend("x-marker" = Marker::Sought))]
    pub expect: Option<Condition>,
    /// Default: screenshot (none for keys and forms), and the controls of a dialog that opens. interactive: a short tree, of a
    /// browser only its page. diff: how the tree changed.
    pub observe_after: Option<ObserveAfter>,
    /// Leave out of the result what repeats the call or went as usual. It saves most of its tokens.
    #[serde(default)]
    pub brief: bool,
    /// Wait exactly this long, not until idle.
    #[schemars(range(max = 5000))]
    pub settle_ms: Option<u64>,
    /// Wait for a selector's match; default 5,000.
    #[schemars(range(max = 600_000))]
    pub timeout_ms: Option<u64>,
    /// As in vm_observe.
    pub ocr: Option<bool>,
    #[serde(default = "yes")]
    pub activate: bool,
    #[schemars(range(max = 16_384))]
    pub max_size: Option<u32>,
}

impl Default for ActionOptions {
    fn default() -> Self {
        Self {
            expect: None,
            observe_after: None,
            brief: false,
            settle_ms: None,
            timeout_ms: None,
            ocr: None,
            activate: yes(),
            max_size: None,
        }
    }
}

/// What every action returns. The screenshot of `after` comes as a PNG before these fields.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ActionOutput {
    /// The action was sent. This alone says nothing of its result.
    pub ok: bool,
    /// True or false by read-back, or true because `expect` was met. It is false if the app crashed, and null where nothing could tell.
    pub verified: Option<bool>,
    /// What was seen to happen.
    pub effect: Effect,
    pub method: Method,
    /// The window that received the action.
    pub window: Option<ActedWindow>,
    /// From vm_type. A stop midway is the error `partial_input`, with the same two counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_chars: Option<usize>,
    /// From vm_type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_chars: Option<usize>,
    /// From vm_key: how many were pressed. A stop midway is the error `partial_input`, with `applied` and `total`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub combinations: Option<usize>,
    /// From vm_invoke: the action that was performed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Option<ControlAction>>,
    /// From vm_fill: each field, as it was read back after the last was set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FilledField>,
    /// From vm_fill: whether the `submit` button was pressed. What came of that is not part of `verified`, unless `expect` tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted: Option<bool>,
    /// The control as it was read back, like `value` and `state`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub control: Option<ActedControl>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub value_truncated: bool,
    /// With `verified: false`: the value that would have been verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// Text or keys reached a password control, and so became a [secret](usage.md#secrets).
    #[serde(default, skip_serializing_if = "is_false")]
    pub secret: bool,
    /// The screen pixel that the pointer was aimed at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<Point>,
    /// The screen pixel at which a drag ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_point: Option<Point>,
    /// The result of the `expect` condition, as from vm_wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Waited>,
    /// Present for input without a target, and for input on a console that names no text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<OwnText>,
    /// What could not be learnt after the action ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// What to do now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
    #[serde(flatten)]
    pub console: Option<ConsoleUse>,
    /// An observation of a window that the action opened, or else of the one that received it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Observation>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FilledField {
    pub name: String,
    pub verified: Option<bool>,
    /// What the field shows, unless that is verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The field is a password's, or is not known to show its text.
    #[serde(default, skip_serializing_if = "is_false")]
    pub secret: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ActedWindow {
    pub handle: Handle,
    pub title: String,
    pub class: String,
    pub pid: Option<u32>,
    pub process: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ActedControl {
    pub index: u64,
    pub control_type: ControlType,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_false")]
    pub password: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<ShownSource>,
}

impl ActionOptions {
    pub(crate) fn check(&self) -> Result<()> {
        self.expect.as_ref().map_or(Ok(()), |condition| condition.check(true))
    }

    pub(crate) async fn perform(self, context: &Context<'_>, target: Target, action: Action) -> Result<ActionOutput> {
        let keys = match &action {
            Action::Type { text, secret, .. } | Action::SetValue { value: text, secret } => {
                // The agent tells of every other secret, but this one may go through a console.
                secret.then(|| context.desktop.secrets.add(text));
                text.len()
            }
            Action::Keys { chords, hold_ms } => chords.len() * (1 + hold_ms.div_ceil(MS_PER_KEY) as usize),
            Action::Fill(form) => form.fields.iter().map(|(_, value)| value.len() + KEYS_PER_FIELD).sum(),
            Action::Drag { via, duration_ms, .. } => 2 * via.len() + (duration_ms / MS_PER_KEY) as usize,
            Action::Click { hold_ms, .. } => (hold_ms / MS_PER_KEY) as usize,
            _ => 0,
        };
        let is_quiet = matches!(action, Action::Type { .. } | Action::Keys { .. } | Action::Fill(_));
        let after = self.observe_after.unwrap_or(if is_quiet { ObserveAfter::None } else { ObserveAfter::Screenshot });
        // An index of a text in pixels comes from a look that read them, which the look afterwards is to match.
        let is_seen = matches!(&target, Target::Control(ControlRef::Known(known)) if known.source == SourceId::Pixels);
        let ocr = self.ocr.or(is_seen.then_some(true));
        let request = Act {
            target,
            action: action.clone(),
            activate: self.activate,
            ocr,
            timeout_ms: self.timeout_ms,
            settle_ms: self.settle_ms,
            expect: self.expect.map(|condition| condition.resolve(context, true)).transpose()?,
            screenshot: after.screenshot(self.max_size),
            tree: after.tree(ocr),
            dialog_tree: self.observe_after.is_none().then(after::dialog_tree),
        };
        let (is_raw, names_control) =
            (matches!(request.target, Target::Raw(_)), matches!(request.target, Target::Control(_)));
        let waits_ms = request.timeout_ms.unwrap_or(USUAL_PATIENCE_MS)
            + request.expect.as_ref().map_or(0, |expect| expect.timeout_ms)
            + keys as u64 * MS_PER_KEY;
        let reply = context.act(request, waits_ms).await;
        let (mut acted, png, console) = reply.map_err(|error| with_counts(error, &action))?;
        let _ = context.mark.set(landing(&acted));

        let observed = acted.after.take();
        let unchecked = match console {
            _ if is_raw => Some("this input had no target, so nothing checked where it went"),
            Some(_) if !names_control => Some("a console does not tell which of its windows gets the input"),
            _ => None,
        };
        let mut output = ActionOutput::new(acted, &action, unchecked, context);
        output.console = console.as_ref().map(ConsoleUse::of);
        let style = if self.observe_after.is_some() { after.style() } else { after::dialog_style() };
        output.after = observed.map(|observed| Observation::present(context, observed, png, style)).transpose()?;
        Ok(output)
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

/// Adds to an error how much was typed, unless the agent has done so.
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

pub(crate) fn after_a_crash() -> OwnText {
    crate::advice::words(&Advice::MendCrash).into()
}

fn advice_after(acted: &Acted) -> Option<OwnText> {
    let opened = acted.effect.foreground.as_ref().filter(|foreground| acted.effect.opened.contains(foreground));
    match (acted.verified, opened) {
        _ if acted.effect.crash().is_some() => Some(after_a_crash()),
        (None | Some(true), _) if acted.effect.traceback.is_some() => {
            Some("the app reported an exception; read effect.traceback".into())
        }
        (None | Some(true), _) if !acted.effect.page_errors.is_empty() => {
            Some("the page had an error; read effect.page_errors".into())
        }
        (Some(false), _) if !acted.filled.is_empty() => Some("read fields, and set those that are not verified".into()),
        (Some(false), _) => {
            Some("the control did not end up as asked; read value and state before trying anything else".into())
        }
        (_, Some(window)) => Some(format!("a window opened; act on it with handle {}", window.handle).into()),
        (None, None) if !acted.effect.changed && acted.effect.output.is_some() => {
            Some("nothing was seen to change, but the app printed something; read effect.output".into())
        }
        (None, None) if !acted.effect.changed => {
            Some("nothing was seen to change; call vm_wait or vm_observe before repeating it".into())
        }
        _ => None,
    }
}

impl ActionOutput {
    fn new(acted: Acted, action: &Action, unchecked: Option<&'static str>, context: &Context) -> Self {
        let next = advice_after(&acted);
        let typed_chars = if let Action::Type { text, .. } = action { Some(key_count(text)) } else { None };
        let control = acted.control.as_ref().filter(|_| acted.window.is_some());
        Self {
            ok: true,
            verified: acted.verified,
            effect: acted.effect,
            method: acted.method,
            applied_chars: typed_chars,
            total_chars: typed_chars,
            combinations: if let Action::Keys { chords, .. } = action { Some(chords.len()) } else { None },
            action: matches!(action, Action::Invoke(_) | Action::Menu { .. }).then_some(acted.performed),
            fields: Vec::from_iter(acted.filled.into_iter().map(|field| FilledField {
                name: field.name,
                verified: field.verified,
                value: field.value,
                secret: !field.is_shown,
                warning: field.warning,
            })),
            submitted: acted.submitted,
            control: control.zip(acted.window.as_ref()).map(|(control, window)| ActedControl {
                index: context.seen(|seen| seen.index_of(window.handle, control)),
                control_type: control.control_type,
                name: control.name.clone(),
                password: control.password,
                source: control.shown_source(),
            }),
            window: acted.window.map(|window| ActedWindow {
                handle: window.handle,
                title: window.title,
                class: window.class,
                pid: window.pid,
                process: window.process,
            }),
            value: control.and_then(|control| control.value.clone()),
            value_truncated: control.is_some_and(|control| control.value_truncated),
            expected: acted.expected,
            state: control.filter(|control| !control.is_seen()).map(|control| control.state.clone()),
            secret: acted.reached_a_password,
            point: acted.point,
            drop_point: acted.drop_point,
            expect: acted.expect,
            unchecked: unchecked.map(Into::into),
            warning: acted.warning,
            next,
            console: None,
            after: None,
        }
    }

    /// Text counts as shown only where it is known to have gone to a control that is no password control.
    pub(crate) fn exposure(&self) -> Exposure {
        match &self.control {
            _ if self.secret => Exposure::Password,
            // A field that is known only by its shape may hide its text, unless that was seen in it.
            Some(control) if control.source.is_some() && self.value.is_none() => Exposure::Unknown,
            Some(control) if !control.password => Exposure::Shown,
            _ => Exposure::Unknown,
        }
    }
}
