use crate::parts::inspect::{NodeKey, shortened, subject};
use crate::parts::paging::{fit_page, go_on_at};
use crate::prelude::*;
use deskglove_model::live::{Editor, Property, schema_id};
use deskglove_model::protocol::inspect::ReadProperties;
use serde_json::Value;

/// In a list each value is cut to this length, so that one long text does not crowd out the other properties.
const LISTED_VALUE_CHARS: usize = 2000;

/// List a node's properties, with their types, choices, limits and present values.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Properties {
    #[serde(flatten)]
    pub node: NodeKey,
    /// Only this one, whole. In a page, any "style.NAME" or "attribute.NAME".
    #[schemars(length(max = 256))]
    pub property: Option<String>,
    /// The next_offset of the call before.
    #[serde(default)]
    pub offset: usize,
    #[serde(default = "default_of::<60_000>")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: u64,
}

/// One page of the properties.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PropertiesOutput {
    /// This is the same for nodes whose properties differ only in their values.
    pub schema_id: OwnText,
    pub properties: Vec<ShownProperty>,
    /// Null at the end.
    pub next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ShownProperty {
    pub id: String,
    pub name: String,
    /// The framework's own name for the property's type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// `string`, `boolean`, `integer`, `number`, `enum` or `command`.
    #[schemars(with = "OwnText")]
    pub editor: Editor,
    pub choices: Option<Vec<String>>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub writable: bool,
    pub clearable: bool,
    pub value: Value,
    pub source: Option<String>,
    /// The value may be several choices, with commas between them.
    #[serde(default, skip_serializing_if = "is_false")]
    pub flags: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub value_truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_because: Option<String>,
}

impl From<Property> for ShownProperty {
    fn from(property: Property) -> Self {
        Self {
            id: property.id,
            name: property.name,
            type_name: property.type_name,
            editor: property.editor,
            choices: property.choices,
            min: property.min,
            max: property.max,
            writable: property.writable,
            clearable: property.clearable,
            value: property.value,
            source: property.source,
            flags: property.flags,
            nullable: property.nullable,
            value_truncated: property.value_truncated,
            read_only_because: property.read_only_because,
        }
    }
}

impl Definition for Properties {
    type Output = PropertiesOutput;
    const NAME: &str = "vm_properties";
    const TITLE: &str = "List a node's properties";
    const ACCESS: Access = Access::Inspects;
    const SET: Set = Set::Inspect;
}

impl DesktopTool for Properties {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (subject, max_chars) =
            (subject(context.caller, context.desktop, self.node.handle), self.max_chars as usize);
        let value_chars = if self.property.is_some() { max_chars } else { LISTED_VALUE_CHARS };
        let (all, _) = context.ask(ReadProperties { subject, key: self.node.key.0, only: self.property }, 0).await?;
        let schema_id = schema_id(&all).into();
        let mut properties =
            all.into_iter().skip(self.offset).map(|own| shortened(context, own, value_chars).into()).collect();
        let next_offset = fit_page(&mut properties, max_chars).then_some(self.offset + properties.len());
        Ok(PropertiesOutput { schema_id, properties, next_offset, next: go_on_at::<Self>(next_offset) })
    }
}
