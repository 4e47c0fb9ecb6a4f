//! What the tools for live trees and properties share.

use super::paging::redact_before_cutting;
use crate::prelude::*;
use crate::tool::Caller;
use deskglove_engine::Desktop;
use deskglove_model::live::{Edit, Property};
use deskglove_model::protocol::act::Effect;
use deskglove_model::protocol::inspect::{EditProperty, Subject};
use deskglove_model::text::truncate;
use serde_json::Value;

pub fn subject(caller: Caller, desktop: &Desktop, handle: Handle) -> Subject {
    let may_run_code = caller.engine.may_operate(desktop) && !caller.offer.read_only;
    let plugins = if may_run_code { caller.engine.desktops.catalog.plugins_for(desktop.name()) } else { Vec::new() };
    Subject { handle, may_run_code, plugins }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct NodeKey {
    pub handle: Handle,
    /// From vm_tree_changes on that window.
    #[schemars(length(max = 200))]
    pub key: OwnText,
}

/// Cuts a property's value without splitting a secret.
pub fn shortened(context: &Context, mut property: Property, max_chars: usize) -> Property {
    if let Value::String(value) = &mut property.value
        && value.chars().count() > max_chars
    {
        redact_before_cutting(context, value);
        property.value_truncated |= truncate(value, max_chars);
    }
    property
}

/// A property after a change.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EditOutput {
    pub ok: bool,
    /// The node's key, which is a new one where a row is known by the text that was changed.
    pub key: OwnText,
    pub property: String,
    /// The value as it was read back from the app.
    pub value: Value,
    pub source: Option<String>,
    pub verified: Option<bool>,
    pub effect: Effect,
    #[serde(default, skip_serializing_if = "is_false")]
    pub value_truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

impl NodeKey {
    pub(crate) async fn edit(
        self,
        context: &Context<'_>,
        property: String,
        edit: Edit<Option<String>>,
    ) -> Result<EditOutput> {
        context.desktop.outdate_console_shots();
        let subject = subject(context.caller, context.desktop, self.handle);
        let request = EditProperty { subject, key: self.key.0, property: property.clone(), edit };
        let (edited, _) = context.ask(request, 0).await?;
        let now =
            shortened(context, edited.property.unwrap_or_else(|| Property::command(&property)), DEFAULT_MAX_CHARS);
        let advice = "the app did not keep it as asked; value and source show how things stand";
        Ok(EditOutput {
            ok: true,
            key: edited.key.into(),
            property: now.id,
            value: now.value,
            source: now.source,
            verified: edited.verified,
            effect: edited.effect,
            value_truncated: now.value_truncated,
            next: (edited.verified == Some(false)).then(|| advice.into()),
        })
    }
}
