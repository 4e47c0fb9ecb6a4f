//! A typed property of a node, and the values that it takes.

use crate::text::{did_you_mean, with_unix_line_ends};
use crate::{Advice, Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The `source` of a value that was set on the node itself, and that clearing takes away.
pub const OWN_VALUE: &str = "local";
const MAX_LISTED_CHOICES: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Editor {
    #[default]
    String,
    Boolean,
    Integer,
    Number,
    Enum,
    Command,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Property {
    pub id: String,
    pub name: String,
    /// The framework's own name for the property's type.
    #[serde(rename = "type")]
    pub type_name: String,
    pub editor: Editor,
    pub choices: Option<Vec<String>>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub writable: bool,
    pub clearable: bool,
    pub value: Value,
    pub source: Option<String>,
    /// The value may be several choices, with commas between them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub flags: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nullable: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub value_truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_because: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Edit<T = Value> {
    Set(T),
    Clear,
}

impl Property {
    /// Makes a writable property, whose type is named after its editor.
    pub fn new(id: &str, editor: Editor, value: impl Into<Value>) -> Self {
        let (type_name, value) = (format!("{editor:?}").to_lowercase(), value.into());
        Self { id: id.into(), name: id.into(), type_name, editor, writable: true, value, ..Self::default() }
    }

    pub fn command(id: &str) -> Self {
        Self::new(id, Editor::Command, Value::Null)
    }

    pub fn choice(id: &str, choices: &[impl AsRef<str>], value: impl Into<Value>) -> Self {
        let choices = Some(choices.iter().map(|choice| choice.as_ref().into()).collect());
        Self { choices, ..Self::new(id, Editor::Enum, value) }
    }

    pub fn within(self, min: impl Into<f64>, max: impl Into<f64>) -> Self {
        Self { min: Some(min.into()), max: Some(max.into()), ..self }
    }

    /// Makes the property read-only if `holds`. One that is read-only already keeps its first reason.
    pub fn read_only_if(self, holds: bool, because: &str) -> Self {
        match holds && self.writable {
            true => Self { writable: false, clearable: false, read_only_because: Some(because.into()), ..self },
            false => self,
        }
    }

    /// Checks what a caller asks, and gives the value its type. Errors never repeat the value.
    pub fn accept(&self, edit: &Edit<Option<String>>) -> Result<Edit> {
        let refusal = |problem: &str, next| {
            Err(Error::new(Code::UnsupportedPattern, format!("the property {} {problem}", self.id)).next(next))
        };
        match edit {
            _ if !self.writable => {
                let cause = self.read_only_because.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
                refusal(&format!("is read-only{cause}"), Advice::ChooseWritableProperty)
            }
            Edit::Clear if self.clearable => Ok(Edit::Clear),
            Edit::Clear => refusal("has no other value to go back to", Advice::SetPropertyInstead),
            Edit::Set(text) => self.parse(text.as_deref()).map(Edit::Set),
        }
    }

    fn parse(&self, text: Option<&str>) -> Result<Value> {
        let must_be = |kind: &str| Error::invalid("value", format_args!("must be {kind} for {}", self.id));
        let text = match text {
            _ if self.editor == Editor::Command => return Ok(Value::Null),
            None if self.nullable => return Ok(Value::Null),
            None => return Err(must_be("given")),
            Some(text) => text,
        };
        let word = text.trim();
        let value: Value = match self.editor {
            Editor::String | Editor::Command if text.contains('\0') => return Err(must_be("free of NUL characters")),
            Editor::String | Editor::Command => text.into(),
            Editor::Boolean => word.to_lowercase().parse::<bool>().map_err(|_| must_be("true or false"))?.into(),
            Editor::Integer => {
                let digits = word.strip_suffix(".0").unwrap_or(word);
                let whole = digits.parse::<i64>().map(Value::from).or(digits.parse::<u64>().map(Value::from));
                whole.map_err(|_| must_be("a whole number"))?
            }
            Editor::Number => {
                word.parse::<f64>().ok().filter(|number| number.is_finite()).ok_or_else(|| must_be("a number"))?.into()
            }
            Editor::Enum if self.flags => {
                word.split(',').map(|flag| self.chosen(flag)).collect::<Result<Vec<_>>>()?.join(", ").into()
            }
            Editor::Enum => self.chosen(text)?.into(),
        };
        match (value.as_f64(), self.min, self.max) {
            (Some(number), Some(min), _) if number < min => Err(must_be(&format!("at least {min}"))),
            (Some(number), _, Some(max)) if number > max => Err(must_be(&format!("at most {max}"))),
            _ => Ok(value),
        }
    }

    fn chosen(&self, text: &str) -> Result<&str> {
        let choices = || self.choices.iter().flatten().map(String::as_str);
        let nearly = |choice: &&str| choice.to_lowercase() == text.trim().to_lowercase();
        choices().find(|choice| *choice == text).or_else(|| choices().find(nearly)).ok_or_else(|| {
            Error::invalid("value", format_args!("is no choice of {}{}", self.id, did_you_mean(text, choices())))
                .with_choices(choices().take(MAX_LISTED_CHOICES).map(String::from).collect::<Vec<_>>())
        })
    }

    /// Whether the property reads back as `edit` should leave it, or `None` where that cannot be told.
    pub fn shows(&self, edit: &Edit) -> Option<bool> {
        match (edit, &self.value) {
            (Edit::Clear, _) => Some(self.source.as_ref()? != OWN_VALUE),
            _ if self.editor == Editor::Command || self.value_truncated => None,
            (Edit::Set(Value::String(wanted)), Value::String(now)) => {
                Some(with_unix_line_ends(wanted) == with_unix_line_ends(now))
            }
            // The app may store a number with less precision.
            (Edit::Set(Value::Number(wanted)), Value::Number(now)) if self.editor == Editor::Number => {
                let (wanted, now) = (wanted.as_f64()?, now.as_f64()?);
                Some((wanted - now).abs() <= 1e-6 * wanted.abs().max(1.0))
            }
            (Edit::Set(wanted), now) => Some(wanted == now),
        }
    }
}

/// Returns an id that is the same for nodes whose properties differ only in their values.
pub fn schema_id(properties: &[Property]) -> String {
    let schema = |own: &Property| {
        let limits = [own.min, own.max].map(|limit| limit.map(f64::to_bits));
        let abilities = [own.writable, own.clearable, own.flags, own.nullable];
        super::digest((&own.id, &own.name, &own.type_name, own.editor, &own.choices, limits, abilities))
    };
    format!("{:016x}", super::digest(properties.iter().map(schema).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn set(property: &Property, text: &str) -> Result<Edit, String> {
        property.accept(&Edit::Set(Some(text.into()))).map_err(|error| error.reason)
    }

    #[test]
    fn values_get_their_type_or_are_refused() {
        let count = Property::new("count", Editor::Integer, 1).within(0, 9);
        assert_eq!(set(&count, " 9.0"), Ok(Edit::Set(json!(9))));
        assert_eq!(set(&count, "10"), Err("value must be at most 9 for count".into()));
        assert_eq!(set(&count, "1.5"), Err("value must be a whole number for count".into()));
        assert!(set(&Property::new("size", Editor::Number, 1), "NaN").is_err());
        let sides = Property::choice("sides", &["Left", "Right"], "Left");
        assert_eq!(set(&sides, "right"), Ok(Edit::Set(json!("Right"))));
        assert!(set(&sides, "left,right").is_err());
        assert_eq!(set(&Property { flags: true, ..sides }, "left,right"), Ok(Edit::Set(json!("Left, Right"))));
        assert_eq!(count.accept(&Edit::Clear).unwrap_err().code, Code::UnsupportedPattern);
    }

    #[test]
    fn a_schema_does_not_depend_on_values() {
        let id = |value, max| schema_id(&[Property::new("count", Editor::Integer, value).within(0, max)]);
        assert!(id(1, 9) == id(2, 9) && id(1, 9) != id(1, 8));
    }
}
