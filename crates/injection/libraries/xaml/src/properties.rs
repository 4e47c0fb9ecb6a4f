//! Dependency properties. The declared type picks the editor, whatever the value is at the moment.

use crate::diagnostics::{Diagnostics, Handle, IS_BINDING, IS_HANDLE, IS_NULL, IS_READ_ONLY, Value};
use crate::protocol::{Code, Editor, PropertyInfo, Refusal, Result, Scalar};
use crate::runtime::Runtime;
use crate::winrt;
use std::collections::HashMap;
use std::sync::OnceLock;

/// The protocol's name for each `BaseValueSource`.
const SOURCES: [&str; 15] = [
    "",
    "default",
    "default_style",
    "style",
    "local",
    "inherited",
    "default_style_trigger",
    "template_trigger",
    "style_trigger",
    "implicit_style_reference",
    "parent_template",
    "parent_template_trigger",
    "animation",
    "coercion",
    "visual_state",
];
const LOCAL: i32 = 4;
const BINDING: &str = "binding";
const INTEGERS: [(&str, i128, i128); 8] = [
    ("Byte", 0, u8::MAX as i128),
    ("UInt8", 0, u8::MAX as i128),
    ("Int16", i16::MIN as i128, i16::MAX as i128),
    ("UInt16", 0, u16::MAX as i128),
    ("Int32", i32::MIN as i128, i32::MAX as i128),
    ("UInt32", 0, u32::MAX as i128),
    ("Int64", i64::MIN as i128, i64::MAX as i128),
    ("UInt64", 0, u64::MAX as i128),
];
/// The runtime can both print and parse values of these types, so they are edited as text.
const WITH_TEXT_FORM: [&str; 5] = ["Color", "FontFamily", "FontWeight", "GridLength", "Thickness"];
const STRING: &str = "Windows.Foundation.String";

pub struct Enum {
    members: Vec<(i32, String)>,
    is_flags: OnceLock<bool>,
}

pub type Enums = HashMap<String, Enum>;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    TextForm,
    Boolean,
    Integer(i128, i128),
    Number,
    Enum(&'static Enum),
}

pub struct Property {
    pub id: String,
    pub value: Option<Scalar>,
    index: u32,
    kind: Kind,
    declared_type: String,
    /// The full name of the type that a new value is created as.
    made_as: String,
    is_nullable: bool,
    pub is_read_only: bool,
    source: &'static str,
}

fn short(type_name: &str) -> &str {
    type_name.rsplit('.').next().unwrap_or_default()
}

impl Enum {
    fn is_flags(&self, type_name: &str) -> bool {
        *self.is_flags.get_or_init(|| winrt::is_flags(type_name))
    }

    /// Turns the number that the runtime gives into a member's name, or into several for flags.
    fn name_of(&self, text: &str, type_name: &str) -> String {
        let Ok(number) = text.parse::<i64>().map(|number| number as i32) else { return text.into() };
        if let Some((_, name)) = self.members.iter().find(|(own, _)| *own == number) {
            return name.clone();
        }
        let parts = || self.members.iter().filter(|(own, _)| own.count_ones() == 1 && number & own != 0);
        match parts().fold(0, |all, (own, _)| all | own) == number && number != 0 && self.is_flags(type_name) {
            true => parts().map(|(_, name)| &**name).collect::<Vec<_>>().join(", "),
            false => text.into(),
        }
    }
}

impl Kind {
    fn of(type_name: &str, enums: &'static Enums) -> Option<Self> {
        let is_built_in = !type_name.contains('.')
            || ["Windows.", "Microsoft.UI.", "System."].iter().any(|own| type_name.starts_with(own));
        Some(match (enums.get(type_name), short(type_name)) {
            (Some(own), _) => Self::Enum(own),
            _ if !is_built_in => return None,
            (_, "String") => Self::Text,
            (_, "Boolean") => Self::Boolean,
            (_, "Double" | "Single" | "Float") => Self::Number,
            (_, name) if WITH_TEXT_FORM.contains(&name) => Self::TextForm,
            (_, name) => {
                INTEGERS.iter().find(|(own, ..)| *own == name).map(|(_, least, most)| Self::Integer(*least, *most))?
            }
        })
    }

    fn read(self, text: &str, type_name: &str) -> Option<Scalar> {
        Some(match self {
            Self::Text | Self::TextForm => Scalar::Text(text.into()),
            Self::Boolean => Scalar::Boolean(text == "1" || text.eq_ignore_ascii_case("true")),
            Self::Integer(..) => Scalar::Integer(text.parse().ok()?),
            Self::Number => match text.parse::<f64>() {
                Ok(number) if number.is_finite() => Scalar::Number(number),
                _ if !text.to_lowercase().contains("inf") => Scalar::Text("NaN".into()),
                _ => Scalar::Text(if text.starts_with('-') { "-Infinity" } else { "Infinity" }.into()),
            },
            Self::Enum(own) => Scalar::Text(own.name_of(text, type_name)),
        })
    }
}

/// Reads a property of the object that `value` refers to.
fn part_of(diagnostics: &Diagnostics, value: &Value, name: &str) -> Option<Value> {
    diagnostics.values(value.text.parse().ok()?).ok()?.into_iter().find(|own| own.name == name)
}

impl Property {
    /// Returns `None` for a property that holds another object, which no editor can show.
    fn of(
        runtime: &Runtime,
        diagnostics: &Diagnostics,
        enums: &'static Enums,
        owner: Handle,
        listed: Value,
    ) -> Option<Self> {
        let is_bound = listed.bits & IS_BINDING != 0;
        let evaluated = if is_bound { Some(part_of(diagnostics, &listed, "EvaluatedValue")?) } else { None };
        let now = evaluated.as_ref().unwrap_or(&listed);
        let inner = listed.declared_type.split_once("IReference`1<").and_then(|(_, rest)| rest.strip_suffix('>'));
        let (declared, is_null) = (inner.unwrap_or(&listed.declared_type), now.bits & IS_NULL != 0);
        let (kind, made_as, text) = match short(declared) {
            // A property of any type, such as a button's content, is edited as text while it holds one.
            "Object"
                if short(&now.value_type) == "String"
                    || (is_null && ["Content", "Header"].contains(&&*listed.name)) =>
            {
                (Kind::Text, STRING.into(), now.text.clone())
            }
            "Brush" if is_null || short(&now.value_type) == "SolidColorBrush" => {
                let colour = if is_null { String::new() } else { part_of(diagnostics, now, "Color")?.text };
                (Kind::TextForm, format!("{}.Media.SolidColorBrush", runtime.namespace), colour)
            }
            _ if now.bits & IS_HANDLE != 0 && !is_null => return None,
            _ => (Kind::of(declared, enums)?, declared.into(), now.text.clone()),
        };
        // The runtime prints only six digits, too few to verify a number that was set. So that is unboxed.
        let is_set_number = matches!(kind, Kind::Number) && listed.source == LOCAL;
        let exact = is_set_number.then(|| winrt::unbox(&diagnostics.get(owner, listed.index)?)).flatten();
        Some(Self {
            value: if is_null { None } else { exact.or_else(|| kind.read(&text, declared)) },
            declared_type: short(declared).into(),
            // The runtime's own nullable properties are declared as plain booleans.
            is_nullable: inner.is_some() || (matches!(kind, Kind::Boolean) && (is_null || listed.name == "IsChecked")),
            // A bound property counts as read-only, since the diagnostics would replace the binding with the new value.
            is_read_only: listed.bits & IS_READ_ONLY != 0 || is_bound,
            source: if is_bound { BINDING } else { SOURCES.get(listed.source as usize).unwrap_or(&"") },
            id: listed.name,
            index: listed.index,
            kind,
            made_as,
        })
    }

    pub fn all(runtime: &'static Runtime, diagnostics: &Diagnostics, handle: Handle) -> Result<Vec<Self>> {
        let enums = match runtime.enums.get() {
            Some(enums) => enums,
            None => {
                let listed = diagnostics.enums()?.into_iter().filter(|(_, members)| !members.is_empty());
                runtime.enums.get_or_init(|| {
                    listed.map(|(name, members)| (name, Enum { members, is_flags: OnceLock::new() })).collect()
                })
            }
        };
        let mut all: Vec<_> = diagnostics
            .values(handle)?
            .into_iter()
            .filter_map(|own| Self::of(runtime, diagnostics, enums, handle, own))
            .collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all.dedup_by(|a, b| a.id == b.id);
        Ok(all)
    }

    pub fn describe(&self) -> PropertyInfo {
        let editor = match self.kind {
            Kind::Text | Kind::TextForm => Editor::String,
            Kind::Boolean => Editor::Boolean,
            Kind::Number => Editor::Number,
            Kind::Integer(min, max) => Editor::Integer { min, max },
            Kind::Enum(own) => Editor::Enum {
                choices: own.members.iter().map(|(_, name)| name.clone()).collect(),
                flags: own.is_flags(&self.made_as),
            },
        };
        PropertyInfo {
            id: self.id.clone(),
            type_name: self.declared_type.clone(),
            editor,
            value: self.value.clone(),
            source: Some(self.source).filter(|source| !source.is_empty()),
            writable: !self.is_read_only,
            clearable: !self.is_read_only,
            nullable: self.is_nullable,
            read_only_because: self.is_bound().then_some("a new value would destroy its binding"),
        }
    }

    /// A `markup` of `None` sets the property to null.
    pub fn set(&self, diagnostics: &Diagnostics, handle: Handle, markup: Option<&str>) -> Result<()> {
        let made = markup.map_or(Some(0), |markup| diagnostics.create(&self.made_as, markup));
        let invalid = || Refusal::new(Code::InvalidArgument, format!("the value is no {}", self.declared_type));
        diagnostics.set(handle, self.index, made.ok_or_else(invalid)?)
    }

    pub fn clear(&self, diagnostics: &Diagnostics, handle: Handle) -> Result<()> {
        diagnostics.clear(handle, self.index)
    }

    /// Tells whether the value was set on the element itself, and not by a style or a default.
    pub fn is_local(&self) -> bool {
        self.source == SOURCES[LOCAL as usize]
    }

    pub fn is_bound(&self) -> bool {
        self.source == BINDING
    }

    /// The runtime parses such a value and prints it anew, so a margin of "4" reads back as "4,4,4,4".
    pub fn may_read_back_differently(&self) -> bool {
        matches!(self.kind, Kind::TextForm)
    }
}
