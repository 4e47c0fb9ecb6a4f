//! The arguments that name a window, a control or a pixel.
//!
//! The types here have no doc comments, since those would become descriptions in the tool list.

use crate::prelude::*;
use crate::schema::{Marker, Schema, SoughtText, normalise};
use deskglove_model::protocol::act;
use deskglove_model::protocol::observe::{ControlRef, Scope};
use deskglove_model::window::WindowRef;
use deskglove_model::{ControlType, Point, grid, selector};
use serde_json::{Map, Value};
use std::sync::LazyLock;

// A window, or a control of an observation.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// A window, from vm_launch or vm_windows.
    pub handle: Option<Handle>,
    /// A process, in place of handle.
    #[schemars(range(max = 4_294_967_295u32))]
    pub pid: Option<u32>,
    pub observation_id: Option<OwnText>,
    /// A control of that observation.
    pub index: Option<u64>,
}

// What a control must be like.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Selector {
    /// A control's exact name.
    pub control_name: Option<SoughtText>,
    /// Part of its name, in any case.
    pub name_contains: Option<SoughtText>,
    /// Button, Edit, CheckBox, ComboBox, MenuItem, Text, …
    pub control_type: Option<ControlType>,
    pub automation_id: Option<SoughtText>,
    /// A selector of an ancestor, such as {control_name: "Billing"}.
    pub within: Option<Ancestor>,
    /// Which match, from 0 in reading order.
    #[schemars(range(max = 100_000))]
    pub nth: Option<usize>,
    /// In a table or list: the text of one of the row's cells, or a number from 0, as 3 or "[3]". Other selectors look inside it.
    pub row: Option<Line>,
    /// With row, a cell: its header, or a number.
    pub column: Option<Line>,
}

/// Each level of a selector costs a pass over the tree.
const MAX_ANCESTORS: usize = 4;

// A selector inside a selector. Its schema is open, since many clients refuse one that refers to itself.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Map<String, Value>")]
#[schemars(with = "Map<String, Value>", extend("x-marker" = Marker::Sought))]
pub struct Ancestor(pub Box<Selector>);

impl TryFrom<Map<String, Value>> for Ancestor {
    type Error = String;

    fn try_from(given: Map<String, Value>) -> Result<Self, String> {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of_arguments::<Selector>);
        if std::iter::successors(Some(&given), |outer| outer.get("within")?.as_object()).count() > MAX_ANCESTORS {
            return Err(format!("within may be nested at most {MAX_ANCESTORS} times"));
        }
        let normalised = normalise(given.into(), &SCHEMA, "within").map_err(|error| error.reason)?;
        Selector::deserialize(normalised).map(|selector| Self(selector.into())).map_err(|error| error.to_string())
    }
}

impl Ancestor {
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.for_agent().is_empty() {
            return Err(Error::invalid("within", "names no control"));
        }
        self.0.check().map_err(|error| Error { reason: format!("in within, {}", error.reason), ..error })
    }
}

// A row or a column. A number in quotes is a text, since many tables have numbers in their cells.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "row and column must each be a whole number from 0, or a text")]
#[schemars(with = "Value", extend("x-marker" = Marker::Sought))]
pub enum Line {
    Number(u32),
    Text(String),
}

impl Line {
    fn for_agent(&self) -> grid::Line {
        match self {
            Self::Number(number) => grid::Line::Number(*number as usize),
            // Clients take no argument of two types, so a number must be possible as a text too.
            Self::Text(text) => match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse().ok()) {
                Some(number) => grid::Line::Number(number),
                None => grid::Line::Text(text.clone()),
            },
        }
    }
}

// A window, or a control by its index or by a selector.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub selector: Selector,
}

// A target, or a pixel.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spot {
    #[serde(flatten)]
    pub target: Target,
    /// With observation_id, a pixel of its image. Alone, an unchecked screen pixel.
    pub x: Option<i32>,
    pub y: Option<i32>,
}

pub enum Named {
    Nothing,
    Window(WindowRef),
    Control(ControlRef),
    /// A selector that has no window yet.
    Selector(selector::Selector),
}

pub fn window_required() -> Error {
    Error::invalid("handle", "or pid is required").next("call vm_windows for a handle")
}

pub fn control_required() -> Error {
    Error::invalid(
        "index",
        "with observation_id, or handle with control_name, control_type or automation_id, is required",
    )
}

impl Selector {
    pub(crate) fn for_agent(&self) -> selector::Selector {
        let given = |text: &Option<SoughtText>| text.as_deref().filter(|text| !text.is_empty()).map(str::to_owned);
        selector::Selector {
            automation_id: given(&self.automation_id),
            name: given(&self.control_name),
            name_contains: given(&self.name_contains),
            control_type: self.control_type,
            within: self.within.as_ref().map(|outer| outer.0.for_agent().into()),
            nth: self.nth,
            row: self.row.as_ref().map(Line::for_agent),
            column: self.column.as_ref().map(Line::for_agent),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let selector = self.for_agent();
        let is_blank = |line: &Option<Line>| matches!(line, Some(Line::Text(text)) if text.trim().is_empty());
        match self {
            Self { column: Some(_), row: None, .. } => Err(Error::invalid("row", "is required with column")),
            _ if is_blank(&self.row) || is_blank(&self.column) => {
                Err(Error::invalid("row", "or column is an empty text"))
            }
            Self { row: None, .. } if !selector.is_empty() && !selector.describes_a_control() => Err(Error::invalid(
                "control_name",
                "or name_contains, control_type, automation_id or row is required with within and nth",
            )),
            _ => self.within.as_ref().map_or(Ok(()), Ancestor::check),
        }
    }
}

impl Place {
    pub fn window(handle: Handle) -> Self {
        Self { handle: Some(handle), ..Self::default() }
    }

    pub(crate) fn names_window(&self) -> bool {
        self.handle.is_some() || self.pid.is_some() || self.observation_id.is_some()
    }

    /// An observation without an index stands for its window.
    pub(crate) fn resolve(&self, context: &Context) -> Result<Named> {
        let window = match (self.handle, self.pid) {
            (Some(_), Some(_)) => return Err(Error::invalid("handle", "and pid each name a window; pass only one")),
            (handle, pid) => handle.map(WindowRef::Handle).or(pid.map(WindowRef::Pid)),
        };
        let Some(id) = &self.observation_id else {
            return match self.index {
                Some(_) => Err(Error::invalid("observation_id", "is required with index")),
                None => Ok(window.map_or(Named::Nothing, Named::Window)),
            };
        };
        context.seen(|seen| {
            let observed = seen.get(id)?.windows.first().copied().map(WindowRef::Handle);
            if window.is_some() && window != observed {
                return Err(Error::invalid("observation_id", "and handle or pid name different things; pass only one"));
            }
            match self.index {
                Some(index) => Ok(Named::Control(ControlRef::Known(seen.control(id, index)?))),
                None => observed
                    .map(Named::Window)
                    .ok_or_else(|| Error::invalid("observation_id", "names an observation without a window")),
            }
        })
    }

    /// The window or subtree to look at, if one is named.
    pub(crate) fn scope(&self, context: &Context) -> Result<Option<Scope>> {
        Ok(match self.resolve(context)? {
            Named::Window(window) => Some(Scope::Window(window)),
            Named::Control(ControlRef::Known(known)) => Some(Scope::Subtree(known)),
            _ => None,
        })
    }
}

impl Target {
    pub fn window(handle: Handle) -> Self {
        Self::control(handle, Selector::default())
    }

    pub fn control(handle: Handle, selector: Selector) -> Self {
        Self { place: Place::window(handle), selector }
    }

    pub(crate) fn names_control(&self) -> bool {
        self.place.index.is_some() || !self.selector.for_agent().is_empty()
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.place {
            Place { index: Some(_), observation_id: None, .. } => {
                Err(Error::invalid("observation_id", "is required with index"))
            }
            _ if self.names_control() && !self.place.names_window() => Err(window_required()),
            _ => self.selector.check(),
        }
    }

    pub(crate) fn check_names_control(&self) -> Result<()> {
        self.check().and_then(|()| if self.names_control() { Ok(()) } else { Err(control_required()) })
    }

    pub(crate) fn resolve(&self, context: &Context) -> Result<Named> {
        self.selector.check()?;
        let selector = self.selector.for_agent();
        match self.place.resolve(context)? {
            named if selector.is_empty() => Ok(named),
            Named::Window(window) => Ok(Named::Control(ControlRef::Query { window, selector })),
            Named::Control(_) => Err(Error::invalid("index", "and a selector each name a control; pass only one")),
            _ => Ok(Named::Selector(selector)),
        }
    }

    /// The target of an action, or `None` where neither a control nor a window is named.
    pub(crate) fn for_action(&self, context: &Context) -> Result<Option<act::Target>> {
        match self.resolve(context)? {
            Named::Nothing => Ok(None),
            Named::Window(window) => Ok(Some(act::Target::Window(window))),
            Named::Control(control) => Ok(Some(act::Target::Control(control))),
            Named::Selector(_) => Err(window_required()),
        }
    }

    /// Keys without a target go unchecked to wherever the keyboard is.
    pub(crate) fn for_keys(&self, context: &Context) -> Result<act::Target> {
        Ok(self.for_action(context)?.unwrap_or(act::Target::Raw(None)))
    }

    pub(crate) fn as_control(&self, context: &Context) -> Result<act::Target> {
        self.for_action(context)?
            .filter(|target| matches!(target, act::Target::Control(_)))
            .ok_or_else(control_required)
    }
}

impl From<Target> for Spot {
    fn from(target: Target) -> Self {
        Self { target, x: None, y: None }
    }
}

impl Spot {
    pub(crate) fn check(&self) -> Result<()> {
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

    /// Also refuses a window alone, which does not say where to point.
    pub(crate) fn check_exact(&self) -> Result<()> {
        self.check()?;
        if self.x.is_none() && !self.target.names_control() {
            return Err(Error::invalid("x", "and y, an index, or a selector such as control_name is required"));
        }
        Ok(())
    }

    /// Returns `None` where neither a pixel, a control nor a window is named.
    pub(crate) fn resolve(&self, context: &Context) -> Result<Option<act::Target>> {
        self.resolve_as("x and y", context)
    }

    /// Like `resolve`, but errors call the pixel `argument`.
    pub(crate) fn resolve_as(&self, argument: &str, context: &Context) -> Result<Option<act::Target>> {
        let (Some(x), Some(y), place) = (self.x, self.y, &self.target.place) else {
            return self.target.for_action(context);
        };
        if place.handle.is_some() || place.pid.is_some() {
            place.resolve(context)?;
        }
        pixel_target(place.observation_id.as_deref(), Point { x, y }, argument, context).map(Some)
    }

    /// Gives this window to a spot that names none itself.
    pub(crate) fn default_to(&mut self, handle: Option<Handle>, observation_id: Option<&OwnText>) {
        let place = &mut self.target.place;
        if !place.names_window() {
            (place.handle, place.observation_id) = (handle, observation_id.cloned());
        }
    }
}

pub fn pixel_target(
    observation_id: Option<&str>,
    pixel: Point,
    argument: &str,
    context: &Context,
) -> Result<act::Target> {
    let Some(id) = observation_id else { return Ok(act::Target::Raw(Some(pixel))) };
    let (frame, point) = context.seen(|seen| {
        let observation = seen.get(id)?;
        if observation.foreign_changes != context.foreign_changes() {
            return Err(Error::new(
                Code::StaleObservation,
                "input has come from the console, another task or another server since that observation",
            ));
        }
        observation.locate(pixel, argument)
    })?;
    Ok(act::Target::Pixel { frame, point })
}
