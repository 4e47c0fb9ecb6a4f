//! Live trees: their nodes, the patches between two of them, and typed properties.

mod patch;
mod property;
mod replica;
pub mod shown;

pub use patch::{Event, FieldChange, Move, Position, diff};
pub use property::{Edit, Editor, OWN_VALUE, Property, schema_id};
pub use replica::{Replica, keeping_unread};

use crate::control::State;
use crate::{Control, Rect, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The most nodes that each source may add to a tree.
pub const MAX_NODES: usize = 20_000;
pub const MAX_DEPTH: u32 = 500;
const MAX_TEXT_CHARS: usize = 512;
const MAX_NAME_CHARS: usize = 100;
const MAX_ATTRIBUTES: usize = 50;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TreeView {
    #[default]
    Accessibility,
    Visual,
}

impl TreeView {
    pub const ALL: [Self; 2] = [Self::Accessibility, Self::Visual];

    pub fn name(self) -> &'static str {
        match self {
            Self::Accessibility => "accessibility",
            Self::Visual => "visual",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|view| view.name() == name)
    }
}

/// Which tree of a window.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lens {
    pub view: TreeView,
    pub fast: bool,
    pub raw: bool,
    pub offscreen: bool,
}

impl Lens {
    /// Without the options that its view does not have, so that equal trees share a stream.
    pub fn plain(self) -> Self {
        match self.view {
            TreeView::Accessibility => Self { fast: false, ..self },
            TreeView::Visual => Self { raw: false, ..self },
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What is empty or false is left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// UI Automation's word, or in a framework's own tree, that framework's.
    pub control_type: String,
    pub name: String,
    pub framework: String,
    pub rect: Option<Rect>,
    #[serde(skip_serializing_if = "is_default")]
    pub class_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub automation_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub focused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub password: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub value_truncated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub state: State,
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, String>,
    /// Which of its children were left out, if any.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: Option<String>,
}

impl Node {
    /// Cuts each text to a fixed length, since an app's texts can be of any length.
    pub fn bounded(mut self) -> Self {
        for long in [&mut self.name, &mut self.class_name, &mut self.automation_id].into_iter().chain(&mut self.omitted)
        {
            text::truncate(long, MAX_TEXT_CHARS);
        }
        text::truncate(&mut self.control_type, MAX_NAME_CHARS);
        text::truncate(&mut self.framework, MAX_NAME_CHARS);
        self.value_truncated |= self.value.as_mut().is_some_and(|value| text::truncate(value, MAX_TEXT_CHARS));
        let cut = |(name, value): (&String, &String)| {
            (text::prefix(name, MAX_NAME_CHARS).into(), text::prefix(value, MAX_TEXT_CHARS).into())
        };
        Self { attributes: self.attributes.iter().take(MAX_ATTRIBUTES).map(cut).collect(), ..self }
    }

    pub fn conceal(&mut self) {
        (self.password, self.value, self.value_truncated) = (true, None, false);
        self.attributes.retain(|name, _| !holds_the_value(name));
    }
}

/// Whether an attribute or property of this name would give a password away.
pub fn holds_the_value(name: &str) -> bool {
    ["value", "text", "selectedtext", "password", "preedittext", "attribute.value"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

impl From<Control> for Node {
    fn from(control: Control) -> Self {
        Self {
            control_type: format!("{:?}", control.control_type),
            name: control.name,
            framework: control.framework.into(),
            rect: control.rect,
            class_name: control.class_name,
            automation_id: control.automation_id,
            disabled: !control.enabled,
            focused: control.focused,
            password: control.password,
            value: control.value,
            value_truncated: control.value_truncated,
            state: State { offscreen: control.state.offscreen.filter(|offscreen| *offscreen), ..control.state },
            attributes: control.attributes,
            omitted: control.omitted,
        }
    }
}

/// One node of a tree. Trees are flat lists in document order, nested by `depth`.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Unique in its tree. A source gives an id of its own, from which the agent makes the key that callers see.
    pub key: String,
    pub depth: u32,
    pub node: Node,
}

/// Returns the entry with `key`, and what lies below it.
pub fn subtree<'a>(tree: &'a [Entry], key: &str) -> Option<&'a [Entry]> {
    let from = &tree[tree.iter().position(|entry| entry.key == key)?..];
    Some(&from[..1 + from[1..].iter().take_while(|entry| entry.depth > from[0].depth).count()])
}

/// A hash that is the same in every process of one build.
pub fn digest(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}
