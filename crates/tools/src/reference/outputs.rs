//! The tables of what tools return. A type that several results hold is described once, at the end of the page.

use super::{code_list, markdown_table, row};
use crate::schema::{Kind, NamedType, Schema};
use crate::tool::Table;
use std::collections::BTreeMap;

/// A result with no more fields than this, or an enum with no more words, is repeated rather than linked to.
const MAX_REPEATED: usize = 6;

pub struct Outputs {
    /// Each named type, and the number of places that use it.
    types: BTreeMap<&'static str, (&'static Schema, usize)>,
}

fn type_description(schema: &Schema) -> Option<&String> {
    schema.named_type.as_ref()?.description.as_ref()
}

impl Outputs {
    pub fn of(table: Table) -> Self {
        let mut outputs = Self { types: BTreeMap::new() };
        for output in table.0.iter().map(|tool| &*tool.output) {
            if output.properties.len() > MAX_REPEATED { outputs.count(output) } else { outputs.count_parts(output) }
        }
        outputs
    }

    fn count(&mut self, schema: &'static Schema) {
        let is_short_enum = (1..=MAX_REPEATED).contains(&schema.choices.len());
        if let Some(NamedType { name, .. }) = schema.named_type.as_ref().filter(|_| !is_short_enum) {
            let (_, uses) = self.types.entry(name).or_insert((schema, 0));
            *uses += 1;
            if *uses > 1 {
                return;
            }
        }
        self.count_parts(schema);
    }

    fn count_parts(&mut self, schema: &'static Schema) {
        let fields = schema.properties.iter().map(|(_, field)| field);
        fields.chain(schema.items.as_deref()).chain(&schema.variants).for_each(|part| self.count(part));
    }

    /// The link to a type that is described at the end of the page.
    fn link(&self, schema: &Schema) -> Option<String> {
        let name = &schema.named_type.as_ref()?.name;
        (self.types.get(name.as_str())?.1 > 1).then(|| format!("[{name}](#{})", name.to_lowercase()))
    }

    fn kind(&self, schema: &Schema) -> String {
        self.link(schema).unwrap_or_else(|| match schema.kind {
            _ if !schema.choices.is_empty() => code_list(schema.words()),
            _ if !schema.variants.is_empty() => {
                schema.variants.iter().map(|variant| self.kind(variant)).collect::<Vec<_>>().join(" or ")
            }
            Some(Kind::Array) if schema.item() != Schema::any() => format!("array of {}", self.kind(schema.item())),
            Some(kind) => kind.name().into(),
            None => "any".into(),
        })
    }

    fn notes(&self, schema: &Schema) -> Vec<String> {
        let is_described_here = self.link(schema).is_none();
        let own = schema.description.as_ref().or(type_description(schema).filter(|_| is_described_here));
        let of_choices = schema.choices.iter().filter(|_| is_described_here);
        let of_choices = of_choices.filter_map(|(word, note)| Some(format!("`{word}`: {}", note.as_ref()?)));
        own.cloned().into_iter().chain(of_choices).collect()
    }

    fn rows(&self, prefix: &str, schema: &Schema) -> String {
        let describe = |(name, field): &(String, Schema)| {
            let (path, is_always_there) = (format!("{prefix}{name}"), schema.requires(name));
            let kind = self.kind(field) + if field.is_nullable && is_always_there { ", or null" } else { "" };
            let parts = [(".", field), ("[].", field.item())].into_iter();
            let inner = parts.filter(|(_, part)| self.link(part).is_none());
            let inner: String = inner.map(|(joint, part)| self.rows(&format!("{path}{joint}"), part)).collect();
            row(&path, is_always_there, &kind, &self.notes(field)) + &inner
        };
        schema.properties.iter().map(describe).collect()
    }

    /// A type's description, and the table of its fields or of each of its forms.
    fn body(&self, schema: &Schema) -> String {
        let description = schema.description.as_ref().or(type_description(schema));
        let words = (!schema.choices.is_empty()).then(|| format!("One of {}.", code_list(schema.words())));
        let paragraphs = description.cloned().into_iter().chain(words).map(|text| text + "\n\n");
        let forms = schema.variants.iter().map(|variant| self.returns(variant));
        paragraphs.chain([markdown_table("Field", &self.rows("", schema))]).chain(forms).collect()
    }

    pub fn returns(&self, schema: &Schema) -> String {
        self.link(schema).map_or_else(|| self.body(schema), |link| format!("{link}.\n\n"))
    }

    pub fn shared_types(&self) -> String {
        let shared = self.types.iter().filter(|(_, (_, uses))| *uses > 1);
        let describe = |(name, (schema, _)): (_, &(&Schema, _))| {
            format!("### {name}\n\n{}", self.body(&Schema { description: None, ..(*schema).clone() }))
        };
        shared.map(describe).collect()
    }
}
