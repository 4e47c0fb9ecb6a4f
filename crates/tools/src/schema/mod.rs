//! The form of a tool's arguments or output, as read from its type. Validation, redaction and the reference page all
//! follow this form.

mod listing;
mod markers;
mod normalise;

pub use listing::Explained;
pub use markers::{HostPath, Keystroke, Marker, OutlineText, SecretText, SoughtText};
pub use normalise::{normalise, normalise_known};

use deskglove_model::text::MARKER_KEYWORD;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};
use std::sync::LazyLock;

pub const MAX_ID_CHARS: u64 = 128;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    Null,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Null => "null",
        }
    }
}

/// The Rust type that a part of an output has.
#[derive(Clone, PartialEq)]
pub struct NamedType {
    pub name: String,
    pub description: Option<String>,
}

/// The default schema accepts any value.
#[derive(Clone, Default, PartialEq)]
pub struct Schema {
    pub kind: Option<Kind>,
    pub is_nullable: bool,
    pub marker: Option<Marker>,
    pub named_type: Option<NamedType>,
    pub description: Option<String>,
    pub default: Option<Value>,
    /// The words of an enum, each with its doc comment.
    pub choices: Vec<(String, Option<String>)>,
    pub minimum: Option<Number>,
    pub maximum: Option<Number>,
    pub max_length: Option<u64>,
    pub min_items: Option<u64>,
    pub max_items: Option<u64>,
    pub items: Option<Box<Schema>>,
    pub properties: Vec<(String, Schema)>,
    pub required: Vec<String>,
    /// The schema of a map's values, whose names are not known in advance.
    pub map_values: Option<Box<Schema>>,
    /// The forms of an output that has several. An argument has only one, since many MCP clients refuse unions.
    pub variants: Vec<Schema>,
}

static ANY: LazyLock<Schema> = LazyLock::new(Schema::default);

impl Schema {
    pub fn any() -> &'static Self {
        &ANY
    }

    pub fn of_kind(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    /// The schema of `task_id` and `call_id`.
    pub fn of_id() -> Self {
        Self { max_length: Some(MAX_ID_CHARS), marker: Some(Marker::Own), ..Self::of_kind(Kind::String) }
    }

    pub fn of_arguments<T: JsonSchema>() -> Self {
        let mut settings = SchemaSettings::draft07();
        settings.inline_subschemas = true;
        Self::generate::<T>(settings)
    }

    pub fn of_output<T: JsonSchema>() -> Self {
        Self::generate::<T>(SchemaSettings::draft07().for_serialize())
    }

    fn generate<T: JsonSchema>(settings: SchemaSettings) -> Self {
        let mut generator = settings.into_generator();
        let root = generator.subschema_for::<T>();
        Self::read(root.as_value(), generator.definitions())
    }

    /// Reads a JSON Schema as schemars writes it.
    fn read(json: &Value, definitions: &Map<String, Value>) -> Self {
        let (mut schema, mut base) = (Self::default(), None);
        let inner = |json: &Value| Self::read(json, definitions);
        for (keyword, value) in json.as_object().into_iter().flatten() {
            let list = || value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            let words = || list().filter_map(Value::as_str).map(str::to_owned);
            match keyword.as_str() {
                "type" => {
                    let kinds = || list().filter_map(|kind| Kind::deserialize(kind).ok());
                    schema.is_nullable = kinds().any(|kind| kind == Kind::Null);
                    schema.kind = kinds().min_by_key(|kind| *kind == Kind::Null);
                }
                "description" => schema.description = value.as_str().map(|text| text.replace('\n', " ")),
                "default" => schema.default = Some(value).filter(|value| !is_nothing(value)).cloned(),
                "enum" | "const" => schema.choices = words().map(|word| (word, None)).collect(),
                "minimum" => schema.minimum = value.as_number().cloned(),
                "maximum" => schema.maximum = value.as_number().cloned(),
                "maxLength" => schema.max_length = value.as_u64(),
                "minItems" => schema.min_items = value.as_u64(),
                "maxItems" => schema.max_items = value.as_u64(),
                "items" => schema.items = Some(inner(value).into()),
                "properties" => {
                    let properties = value.as_object().into_iter().flatten();
                    schema.properties = properties.map(|(name, property)| (name.clone(), inner(property))).collect();
                }
                "required" => schema.required = words().collect(),
                "additionalProperties" if *value != false => schema.map_values = Some(inner(value).into()),
                "anyOf" | "oneOf" => schema.variants = list().map(inner).collect(),
                "$ref" => base = value.as_str().and_then(|reference| Self::referred_to(reference, definitions)),
                MARKER_KEYWORD => schema.marker = Marker::deserialize(value).ok(),
                _ => {}
            }
        }
        schema.fold_variants(base)
    }

    fn referred_to(reference: &str, definitions: &Map<String, Value>) -> Option<Self> {
        let name = reference.rsplit('/').next()?;
        let mut schema = Self::read(definitions.get(name)?, definitions);
        schema.named_type = Some(NamedType { name: name.into(), description: schema.description.take() });
        Some(schema)
    }

    /// schemars writes an `Option`, and an enum with doc comments, as a union. Here each becomes one plain schema.
    fn fold_variants(mut self, base: Option<Self>) -> Self {
        self.is_nullable |= self.variants.extract_if(.., |variant| variant.kind == Some(Kind::Null)).count() > 0;
        if self.variants.len() > 1 && self.variants.iter().all(|variant| !variant.choices.is_empty()) {
            self.kind = Some(Kind::String);
            for Self { choices, description, .. } in std::mem::take(&mut self.variants) {
                self.choices.extend(choices.into_iter().map(|(word, _)| (word, description.clone())));
            }
        }
        let is_only_a_wrapper = self.variants.len() == 1 && self.properties.is_empty();
        let Some(base) = base.or_else(|| self.variants.pop_if(|_| is_only_a_wrapper)) else { return self };
        Self {
            // A variant of a tagged enum adds its tag to the type that it holds, and so is no longer that type.
            named_type: base.named_type.filter(|_| self.properties.is_empty()),
            properties: [self.properties, base.properties].concat(),
            required: [self.required, base.required].concat(),
            is_nullable: self.is_nullable || base.is_nullable,
            description: self.description.or(base.description),
            marker: self.marker.or(base.marker),
            ..base
        }
    }

    pub fn property(&self, name: &str) -> Option<&Self> {
        self.properties.iter().find(|(own, _)| own == name).map(|(_, property)| property)
    }

    /// The schema of an object's field. Where variants disagree, one that holds a desktop's text counts.
    pub fn field(&self, name: &str) -> &Self {
        self.known_field(name).or(self.map_values.as_deref()).unwrap_or(&ANY)
    }

    fn known_field(&self, name: &str) -> Option<&Self> {
        let in_variants = || self.variants.iter().filter_map(|variant| variant.known_field(name));
        self.property(name).or_else(|| in_variants().min_by_key(|field| field.is_own()))
    }

    /// The schema of an array's items.
    pub fn item(&self) -> &Self {
        self.items.as_deref().unwrap_or(&ANY)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.choices.iter().map(|(word, _)| word.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.properties.iter().map(|(name, _)| name.as_str())
    }

    pub fn requires(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    /// Whether the value is deskglove's own word, in which no desktop has a say.
    pub fn is_own(&self) -> bool {
        !self.choices.is_empty() || matches!(self.marker, Some(Marker::Own | Marker::HostPath))
    }

    /// The emptiest value that fits: an object has only its required fields.
    pub fn emptiest(&self) -> Value {
        match self.kind {
            Some(Kind::Object) => self.required.iter().map(|name| (name, self.field(name).emptiest())).collect(),
            Some(Kind::Array) => Value::Array(Vec::new()),
            Some(Kind::String) => self.words().next().unwrap_or_default().into(),
            Some(Kind::Integer | Kind::Number) => 0.into(),
            Some(Kind::Boolean) => false.into(),
            Some(Kind::Null) | None => Value::Null,
        }
    }
}

/// Whether a value says no more than its absence would.
pub fn is_nothing(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}
