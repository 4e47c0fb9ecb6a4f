//! Live trees: their nodes, the patches between two of them, and typed properties.

mod patch;
mod property;
mod replica;
pub mod shown;

pub use patch::{Event, FieldChange, Move, Position, diff};
pub use property::{Edit, Editor, OWN_VALUE, Property, schema_id};
pub use replica::{Replica, keeping_unread};

use crate::control::{Internal, ShownSource, State};
use crate::{Control, ControlType, Rect, text};
use schemars::JsonSchema;
use serde::de::value::{Error as NameError, StrDeserializer};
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

/// Says which of a window's live trees is wanted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LiveTreeSpec {
    pub view: TreeView,
    pub fast: bool,
    pub raw: bool,
    pub offscreen: bool,
    pub ocr: Option<bool>,
}

impl LiveTreeSpec {
    /// Returns the spec without the options that its view does not have, so that equal trees share a stream.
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

/// The published form of a control: what live trees show of it, and what a plugin sends.
/// A field that is empty or false is left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeFields {
    /// UI Automation's word for the type, or in a framework's own tree, that framework's word.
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
    /// A note on the children that were left out, if any were.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<ShownSource>,
}

impl NodeFields {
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
}

impl From<Control> for NodeFields {
    fn from(control: Control) -> Self {
        let source = control.shown_source();
        let Internal { own_type, framework, attributes, .. } = control.internal;
        // Being on screen is the usual case and goes without saying, unless a framework's own tree has said it.
        let offscreen = control.state.offscreen.filter(|offscreen| *offscreen || own_type.is_some());
        Self {
            control_type: own_type.unwrap_or_else(|| format!("{:?}", control.control_type)),
            name: control.name,
            framework: framework.into(),
            rect: control.rect,
            class_name: control.class_name,
            automation_id: control.automation_id,
            disabled: !control.enabled,
            focused: control.focused,
            password: control.password,
            value: control.value,
            value_truncated: control.value_truncated,
            state: State { offscreen, ..control.state },
            attributes,
            omitted: control.omitted,
            source,
        }
    }
}

impl From<Entry> for Control {
    /// The control's type is `Custom` unless the entry uses UI Automation's word for it.
    fn from(Entry { key, depth, node }: Entry) -> Self {
        Self {
            id: key,
            depth,
            control_type: ControlType::deserialize(StrDeserializer::<NameError>::new(&node.control_type))
                .unwrap_or_default(),
            name: node.name,
            automation_id: node.automation_id,
            class_name: node.class_name,
            rect: node.rect,
            enabled: !node.disabled,
            focused: node.focused,
            password: node.password,
            value: node.value,
            value_truncated: node.value_truncated,
            state: node.state,
            omitted: node.omitted,
            internal: Internal {
                framework: node.framework.into(),
                own_type: Some(node.control_type),
                attributes: node.attributes,
                ..Internal::default()
            },
            ..Self::default()
        }
    }
}

/// One node of a live tree. Trees are flat lists in document order, nested by `depth`.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Unique in its tree. A source gives an id of its own, from which the agent makes the key that callers see.
    pub key: String,
    pub depth: u32,
    pub node: NodeFields,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_plugin_sends_is_shown_as_it_was_sent() {
        for (own_type, control_type) in [("Button", ControlType::Button), ("TLabel", ControlType::Custom)] {
            let node = NodeFields {
                control_type: own_type.into(),
                name: "Save".into(),
                framework: "tk".into(),
                rect: Some(Rect::at(1, 2, 3, 4)),
                class_name: "class".into(),
                automation_id: "save".into(),
                disabled: true,
                focused: true,
                password: true,
                value: Some("value".into()),
                value_truncated: true,
                state: State { offscreen: Some(false), ..State::default() },
                attributes: [("relief".into(), "flat".into())].into(),
                omitted: Some("its menu".into()),
                source: None,
            };
            let control = Control::from(Entry { key: ".save".into(), depth: 2, node: node.clone() });
            assert_eq!((control.control_type, &*control.id, control.depth), (control_type, ".save", 2));
            assert_eq!(NodeFields::from(control), node);
        }
    }
}
