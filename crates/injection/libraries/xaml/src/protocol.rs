//! The messages of the plugin protocol, as far as this library uses them. Each is one line of JSON.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use std::collections::BTreeMap;

const VERSION: u32 = 1;

#[derive(Deserialize)]
pub struct Request {
    pub id: u64,
    pub method: Method,
    pub window: Window,
    /// A fast read of the tree leaves out the attributes.
    #[serde(default)]
    pub fast: bool,
    #[serde(default)]
    pub node: String,
    #[serde(default)]
    pub property: String,
    #[serde(default)]
    value: Value,
}

impl Request {
    /// The value to set, as XAML markup would spell it. `None` stands for null.
    pub fn value_as_markup(&self) -> Option<String> {
        Some(match &self.value {
            Value::Null => return None,
            Value::Bool(truth) => Scalar::Boolean(*truth).to_markup(),
            Value::Number(number) => number.to_string(),
            Value::String(text) => text.clone(),
            Value::Array(_) | Value::Object(_) => String::new(),
        })
    }
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Tree,
    Properties,
    Set,
    Clear,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct Window {
    /// The handles of the window and of the native windows inside it.
    pub natives: Vec<u64>,
}

/// The field of a reply that answers its request.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Nodes(Vec<Node>),
    Properties(Vec<PropertyInfo>),
    /// `None` leaves it to the agent to read the property back and compare.
    Verified(Option<bool>),
    Error(Refusal),
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Message {
    Reply {
        id: u64,
        /// This asks the agent to keep the pipe open for its next request.
        persistent: bool,
        #[serde(flatten)]
        answer: Answer,
    },
    Notice {
        event: &'static str,
    },
}

impl Message {
    pub const CHANGED: Self = Self::Notice { event: "changed" };

    pub fn to_line(&self) -> Option<String> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            protocol: u32,
            #[serde(flatten)]
            message: &'a Message,
        }
        serde_json::to_string(&Versioned { protocol: VERSION, message: self }).ok().map(|line| line + "\n")
    }
}

pub type Result<T> = std::result::Result<T, Refusal>;

#[derive(Serialize)]
pub struct Refusal {
    code: Code,
    reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Failed,
    InvalidArgument,
    StaleElement,
    TargetNotResponding,
    Unsupported,
}

impl Refusal {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into() }
    }
}

#[derive(Default, Serialize)]
pub struct Node {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// A root has no parent, and names the native window that shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<u32>,
    pub control_type: String,
    pub class_name: String,
    pub automation_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rect: Option<Rect>,
    pub disabled: bool,
    pub password: bool,
    pub state: State,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
    /// This says what was left out of the node or of its children.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<String>,
}

/// A rectangle in the screen's real pixels.
#[derive(Serialize)]
pub struct Rect {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

#[derive(Default, Serialize)]
pub struct State {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toggle: Option<Toggle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub offscreen: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Toggle {
    On,
    Off,
}

#[derive(Serialize)]
pub struct PropertyInfo {
    pub id: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(flatten)]
    pub editor: Editor,
    pub value: Option<Scalar>,
    pub source: Option<&'static str>,
    pub writable: bool,
    pub clearable: bool,
    pub nullable: bool,
    pub read_only_because: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "editor", rename_all = "snake_case")]
pub enum Editor {
    String,
    Boolean,
    Number,
    Integer { min: i128, max: i128 },
    Enum { choices: Vec<String>, flags: bool },
}

/// The value of a property.
#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Scalar {
    Boolean(bool),
    Integer(i128),
    /// JSON has only finite numbers, so the others travel as text.
    #[serde(serialize_with = "without_needless_fraction")]
    Number(f64),
    Text(String),
}

impl Scalar {
    pub fn to_markup(&self) -> String {
        match self {
            Self::Boolean(true) => "True".into(),
            Self::Boolean(false) => "False".into(),
            Self::Integer(number) => number.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// A font size reads as 14, as it does in markup, and not as 14.0.
fn without_needless_fraction<S: Serializer>(number: &f64, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    let whole = *number as i64;
    if whole as f64 == *number { serializer.serialize_i64(whole) } else { serializer.serialize_f64(*number) }
}
