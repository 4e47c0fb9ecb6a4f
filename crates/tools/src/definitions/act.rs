//! The actions.

use super::acting::{self, Options, Spot};
use super::default_of;
use crate::table::{Access, Definition};
use crate::target;
use crate::{Context, Outcome};
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::{Action, Button, Target};
use deskglove_model::{ControlAction, Error, Handle, Result};
use schemars::JsonSchema;
use serde::Deserialize;

fn control_required() -> Error {
    Error::invalid(
        "index",
        "with observation_id, or handle with control_name, control_type or automation_id, is required",
    )
}

fn control(target: &target::Target, context: &Context) -> Result<Target> {
    acting::resolve(target, context)?.filter(|target| matches!(target, Target::Control(_))).ok_or_else(control_required)
}

fn check_names_control(target: &target::Target) -> Result<()> {
    target.check().and_then(|()| if target.names_control() { Ok(()) } else { Err(control_required()) })
}

fn exact_spot(spot: &Spot, context: &Context) -> Result<Target> {
    spot.resolve(context)?.ok_or_else(control_required)
}

/// Click with the real mouse. Name a control by observation_id and index, or by handle and a selector (control_name, control_type,
/// automation_id); or pass observation_id with x and y. A disabled, covered, stale or frozen target is refused.
#[derive(Deserialize, JsonSchema)]
pub struct Click {
    #[serde(flatten)]
    spot: Spot,
    #[serde(default)]
    button: Button,
    #[serde(default = "default_of::<1>")]
    #[schemars(range(min = 1, max = 3))]
    count: u64,
    #[serde(default)]
    #[schemars(length(max = 4))]
    modifiers: Vec<Modifier>,
    #[serde(flatten)]
    options: Options,
}

impl Definition for Click {
    const NAME: &str = "vm_click";
    const TITLE: &str = "Click";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = acting::RETURNS;

    fn check(&self) -> Result<()> {
        self.spot.check_exact().and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let action = Action::Click { button: self.button, count: self.count as u8, modifiers: self.modifiers };
        self.options.perform(context, exact_spot(&self.spot, context)?, action).await
    }
}

/// Hover over a control or pixel, named as for vm_click.
#[derive(Deserialize, JsonSchema)]
pub struct Move {
    #[serde(flatten)]
    spot: Spot,
    #[serde(flatten)]
    options: Options,
}

impl Definition for Move {
    const NAME: &str = "vm_move";
    const TITLE: &str = "Hover";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = acting::RETURNS;

    fn check(&self) -> Result<()> {
        self.spot.check_exact().and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        self.options.perform(context, exact_spot(&self.spot, context)?, Action::Move).await
    }
}

/// Press at from, move, and release at to. Each is a control or pixel, named as for vm_click: {control_name: "a.txt"} or {x, y}.
/// handle and observation_id go for an end that has neither; a pixel without observation_id is unchecked.
#[derive(Deserialize, JsonSchema)]
pub struct Drag {
    handle: Option<Handle>,
    observation_id: Option<String>,
    from: Spot,
    to: Spot,
    #[serde(default)]
    button: Button,
    #[serde(default)]
    #[schemars(length(max = 4))]
    modifiers: Vec<Modifier>,
    #[serde(default = "default_of::<200>")]
    #[schemars(range(max = 30_000))]
    duration_ms: u64,
    #[serde(flatten)]
    options: Options,
}

impl Drag {
    fn ends(&self) -> [(&'static str, Spot); 2] {
        let mut ends = [("from", self.from.clone()), ("to", self.to.clone())];
        ends.iter_mut().for_each(|(_, end)| end.default_to(self.handle, self.observation_id.as_ref()));
        ends
    }
}

impl Definition for Drag {
    const NAME: &str = "vm_drag";
    const TITLE: &str = "Drag";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = acting::RETURNS;

    fn check(&self) -> Result<()> {
        for (name, end) in self.ends() {
            let within = |error: Error| Error { reason: format!("in {name}, {}", error.reason), ..error };
            end.check_exact().map_err(|error| within(error).with_argument(name))?;
        }
        self.options.check()
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let [from, to] = self.ends().map(|(name, end)| end.resolve_as(name, context)?.ok_or_else(control_required));
        let (target, to) = (from?, to?);
        let action = Action::Drag { to, button: self.button, modifiers: self.modifiers, duration_ms: self.duration_ms };
        self.options.perform(context, target, action).await
    }
}

/// Turn the mouse wheel over a control or pixel, named as for vm_click, or over the middle of a window.
#[derive(Deserialize, JsonSchema)]
pub struct Scroll {
    #[serde(flatten)]
    spot: Spot,
    /// Notches; positive scrolls down.
    #[serde(default)]
    #[schemars(range(min = -100, max = 100))]
    delta_y: i32,
    /// Notches; positive scrolls right.
    #[serde(default)]
    #[schemars(range(min = -100, max = 100))]
    delta_x: i32,
    #[serde(flatten)]
    options: Options,
}

impl Definition for Scroll {
    const NAME: &str = "vm_scroll";
    const TITLE: &str = "Scroll";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = acting::RETURNS;

    fn check(&self) -> Result<()> {
        if (self.delta_x, self.delta_y) == (0, 0) {
            return Err(Error::invalid("delta_y", "or delta_x must not be 0"));
        }
        self.spot.check().and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let target = self
            .spot
            .resolve(context)?
            .ok_or_else(|| Error::invalid("handle", "or x and y, or a control, is required"))?;
        self.options.perform(context, target, Action::Scroll { delta_x: self.delta_x, delta_y: self.delta_y }).await
    }
}

/// Type any Unicode text as real key events, then read it back. A line end is Enter. A control, named as for vm_click, is clicked
/// first unless it has the focus; handle alone types where that window's focus is; no target is unchecked.
#[derive(Deserialize, JsonSchema)]
pub struct Type {
    #[schemars(length(max = 100_000))]
    text: String,
    #[serde(flatten)]
    target: target::Target,
    /// Replace what is there.
    #[serde(default)]
    clear: bool,
    /// Keep the text out of all results.
    #[serde(default)]
    secret: bool,
    #[serde(flatten)]
    options: Options,
}

impl Definition for Type {
    const NAME: &str = "vm_type";
    const TITLE: &str = "Type text";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`applied_chars`, `total_chars`, and the fields of [every action](#actions). A stop midway is `partial_input` with the same counts";

    fn check(&self) -> Result<()> {
        if self.text.is_empty() && !self.clear {
            return Err(Error::invalid("text", "is empty; add clear to empty a control"));
        }
        self.target.check().and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let target = acting::resolve(&self.target, context)?.unwrap_or(Target::Raw(None));
        self.options
            .perform(context, target, Action::Type { text: self.text, clear: self.clear, secret: self.secret })
            .await
    }
}

/// Press one key combination, or several in turn, in a window or control. No target is unchecked. Names: letters, digits, enter, esc,
/// tab, space, backspace, delete, up, down, left, right, home, end, pageup, pagedown, f1, num0; with ctrl, shift, alt, win.
#[derive(Deserialize, JsonSchema)]
pub struct Key {
    /// Such as "ctrl+s".
    keys: Option<String>,
    #[schemars(length(max = 1000))]
    sequence: Option<Vec<String>>,
    #[serde(flatten)]
    target: target::Target,
    #[serde(flatten)]
    options: Options,
}

impl Key {
    fn chords(&self) -> Result<Vec<Chord>> {
        let (argument, names) = match (&self.keys, self.sequence.as_deref().filter(|sequence| !sequence.is_empty())) {
            (Some(keys), None) => ("keys", std::slice::from_ref(keys)),
            (None, Some(sequence)) => ("sequence", sequence),
            _ => return Err(Error::invalid("keys", "or sequence is required, but not both")),
        };
        names.iter().map(|name| Chord::parse(name).map_err(|problem| Error::invalid(argument, problem))).collect()
    }
}

impl Definition for Key {
    const NAME: &str = "vm_key";
    const TITLE: &str = "Press keys";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`combinations`, and the fields of [every action](#actions). A stop midway is `partial_input` with `applied` and `total`";

    fn check(&self) -> Result<()> {
        self.chords().and_then(|_| self.target.check()).and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let action = Action::Keys(self.chords()?);
        self.options
            .perform(context, acting::resolve(&self.target, context)?.unwrap_or(Target::Raw(None)), action)
            .await
    }
}

/// Set a control's value and read it back: a field's text, a combo box's item by its text, a slider's or spin box's number, a
/// sheet's cell. Name the control as for vm_click.
#[derive(Deserialize, JsonSchema)]
pub struct SetValue {
    #[schemars(length(max = 1_000_000))]
    value: String,
    #[serde(flatten)]
    target: target::Target,
    /// Keep the value out of all results.
    #[serde(default)]
    secret: bool,
    #[serde(flatten)]
    options: Options,
}

impl Definition for SetValue {
    const NAME: &str = "vm_set_value";
    const TITLE: &str = "Set a value";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = acting::RETURNS;

    fn check(&self) -> Result<()> {
        check_names_control(&self.target).and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        self.options
            .perform(
                context,
                control(&self.target, context)?,
                Action::SetValue { value: self.value, secret: self.secret },
            )
            .await
    }
}

/// Perform one of a control's actions and read its state back: press a button, tick a check box, open a menu, select a tab or
/// row. Name the control as for vm_click.
#[derive(Deserialize, JsonSchema)]
pub struct Invoke {
    #[serde(flatten)]
    target: target::Target,
    /// Default: the control's only action.
    #[schemars(with = "Option<String>")]
    #[schemars(extend("enum" = ["Invoke", "Toggle", "Expand", "Collapse", "Select", "ScrollIntoView", "ScrollUp", "ScrollDown", "ScrollLeft", "ScrollRight"]))]
    action: Option<ControlAction>,
    #[serde(flatten)]
    options: Options,
}

impl Definition for Invoke {
    const NAME: &str = "vm_invoke";
    const TITLE: &str = "Invoke a control";
    const ACCESS: Access = Access::Operates;
    const RETURNS: &str = "`action`, and the fields of [every action](#actions)";

    fn check(&self) -> Result<()> {
        check_names_control(&self.target).and_then(|()| self.options.check())
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        self.options.perform(context, control(&self.target, context)?, Action::Invoke(self.action)).await
    }
}
