//! Live trees and typed properties.

use crate::present::{default_max_chars, fit, json_chars, put};
use crate::table::{Access, Definition};
use crate::{Caller, Context, Outcome, Set, failure};
use deskglove_engine::Desktop;
use deskglove_model::live::{Edit, Lens, Property, TreeView, schema_id};
use deskglove_model::protocol::inspect::{self, Changes, ProviderError, Subject};
use deskglove_model::{Handle, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// So that one long text does not crowd out the other properties.
const LISTED_VALUE_CHARS: usize = 2000;
const EDIT_RETURNS: &str = "`ok`, `value` (read back from the app), `source`, `verified`, `effect`, `property`, \
    `key` (a new one where a row is known by the text that was changed)";

pub fn subject(caller: Caller, desktop: &Desktop, handle: Handle) -> Subject {
    let may_run_code = caller.engine.may_operate(desktop) && !caller.offer.read_only;
    let plugins = if may_run_code { caller.engine.desktops.catalog.plugins_for(desktop.name()) } else { Vec::new() };
    Subject { handle, may_run_code, plugins }
}

pub fn describe_changes(changes: Changes) -> Value {
    let mut json = json!({ "cursor": changes.cursor, "snapshot": changes.snapshot, "events": changes.events });
    let describe = |ProviderError { provider, error }: &ProviderError| json!({ "provider": provider, "error": error.code, "reason": error.reason, "next": failure::next_for(error) });
    let errors: Vec<_> = changes.provider_errors.iter().map(describe).collect();
    put(&mut json, "provider_errors", (!errors.is_empty()).then_some(errors));
    put(&mut json, "incomplete_because", changes.incomplete);
    put(&mut json, "truncated", changes.has_more.then_some(true));
    put(&mut json, "next", changes.has_more.then_some("ask again with this cursor for the rest"));
    json
}

/// Get a window's tree as events, and from then on only what has changed. Apply them in order. Without a cursor, or
/// with one too old, the answer is a snapshot: start from an empty tree.
#[derive(Deserialize, JsonSchema)]
pub struct TreeChanges {
    handle: Handle,
    /// accessibility (default): the tree that actions use. visual: the framework's own, such as WPF's or a page's DOM.
    view: Option<TreeView>,
    /// visual: leave out attributes.
    #[serde(default)]
    fast: bool,
    /// accessibility: keep layout boxes and captions.
    #[serde(default)]
    raw: bool,
    /// Also the controls that are hidden or scrolled away.
    #[serde(default)]
    offscreen: bool,
    /// From the call before.
    #[schemars(length(max = 200))]
    cursor: Option<String>,
    /// With a cursor: wait this long for a change.
    #[serde(default)]
    #[schemars(range(max = 600_000))]
    wait_ms: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for TreeChanges {
    const NAME: &str = "vm_tree_changes";
    const TITLE: &str = "Follow a window's tree";
    const ACCESS: Access = Access::Inspects;
    const SET: Set = Set::Inspect;
    const RETURNS: &str = "`cursor`, `snapshot`, `events` ([their form](inspecting.md#events)), `truncated` (more follow at this cursor), \
        `incomplete_because`, `provider_errors` (each with `provider`, `error`, `reason`, `next`)";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let Self { handle, view, fast, raw, offscreen, cursor, wait_ms, max_chars } = self;
        let (subject, lens) = (
            subject(context.caller, context.desktop, handle),
            Lens { view: view.unwrap_or_default(), fast, raw, offscreen },
        );
        let request = inspect::TreeChanges { subject, lens, cursor, wait_ms, max_chars, after_notice: false };
        Ok(describe_changes(context.ask(request, wait_ms).await?.0).into())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Node {
    handle: Handle,
    /// From vm_tree_changes on that window.
    #[schemars(length(max = 200))]
    key: String,
}

/// List a node's properties, with their types, choices, limits and present values.
#[derive(Deserialize, JsonSchema)]
pub struct Properties {
    #[serde(flatten)]
    node: Node,
    /// Only this one, whole. In a page, any "style.NAME" or "attribute.NAME".
    #[schemars(length(max = 256))]
    property: Option<String>,
    /// The next_offset of the call before.
    #[serde(default)]
    offset: usize,
    #[serde(default = "super::default_of::<60_000>")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: u64,
}

/// Cuts its value without splitting a secret.
fn shown(context: &Context, mut property: Property, max_chars: usize) -> (Property, bool) {
    let Value::String(value) = &mut property.value else { return (property, false) };
    let is_cut = value.chars().count() > max_chars;
    let redacted = is_cut && context.redactor().text(value);
    property.value_truncated |= text::truncate(value, max_chars);
    (property, redacted)
}

impl Definition for Properties {
    const NAME: &str = "vm_properties";
    const TITLE: &str = "List a node's properties";
    const ACCESS: Access = Access::Inspects;
    const SET: Set = Set::Inspect;
    const RETURNS: &str = "`schema_id`, `properties` (each with `id`, `name`, `type`, `editor`, `choices`, `min`, `max`, `writable`, `clearable`, \
        `value`, `source`, and where they hold, `flags`, `nullable`, `value_truncated`, `read_only_because`), `next_offset`";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (subject, max_chars) =
            (subject(context.caller, context.desktop, self.node.handle), self.max_chars as usize);
        let value_chars = if self.property.is_some() { max_chars } else { LISTED_VALUE_CHARS };
        let (all, _) =
            context.ask(inspect::ReadProperties { subject, key: self.node.key, only: self.property }, 0).await?;
        let schema_id = schema_id(&all);
        let (properties, redacted): (Vec<_>, Vec<_>) =
            all.into_iter().skip(self.offset).map(|property| shown(context, property, value_chars)).unzip();
        let mut properties: Vec<_> = properties.iter().map(|property| json!(property)).collect();
        let mut room = max_chars.max(properties.first().map_or(0, json_chars) + 1);
        let next_offset = fit(&mut properties, &mut room, json_chars).then_some(self.offset + properties.len());
        let mut json = json!({ "schema_id": schema_id, "properties": properties, "next_offset": next_offset });
        put(&mut json, "redacted", redacted.contains(&true).then_some(true));
        put(
            &mut json,
            "next",
            next_offset.map(|offset| format!("call vm_properties with offset {offset} for the rest")),
        );
        Ok(json.into())
    }
}

impl Node {
    async fn edit(self, context: &Context<'_>, property: String, edit: Edit<Option<String>>) -> Result<Outcome> {
        context.desktop.outdate_console_shots();
        let subject = subject(context.caller, context.desktop, self.handle);
        let request = inspect::EditProperty { subject, key: self.key, property: property.clone(), edit };
        let (edited, _) = context.ask(request, 0).await?;
        let now = edited.property.unwrap_or_else(|| Property::command(&property));
        let (now, redacted) = shown(context, now, default_max_chars());
        let mut json = json!({
            "ok": true,
            "key": edited.key,
            "property": now.id,
            "value": now.value,
            "source": now.source,
            "verified": edited.verified,
            "effect": edited.effect,
        });
        put(&mut json, "value_truncated", now.value_truncated.then_some(true));
        put(&mut json, "redacted", redacted.then_some(true));
        let advice = "the app did not keep it as asked; value and source show how things stand";
        put(&mut json, "next", (edited.verified == Some(false)).then_some(advice));
        Ok(json.into())
    }
}

/// Set a property of a node in the running app, or run one that is a command, and read it back.
#[derive(Deserialize, JsonSchema)]
pub struct SetProperty {
    #[serde(flatten)]
    node: Node,
    /// An id from vm_properties.
    #[schemars(length(max = 256))]
    property: String,
    /// Text, a number, true or false, or a choice. None for a command, or to make a nullable property null.
    #[schemars(length(max = 100_000))]
    value: Option<String>,
}

impl Definition for SetProperty {
    const NAME: &str = "vm_set_property";
    const TITLE: &str = "Set a property";
    const ACCESS: Access = Access::Operates;
    const SET: Set = Set::Inspect;
    const RETURNS: &str = EDIT_RETURNS;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        self.node.edit(context, self.property, Edit::Set(self.value)).await
    }
}

/// Take a node's own value of a clearable property away, so that its style's or the default one holds again.
#[derive(Deserialize, JsonSchema)]
pub struct ClearProperty {
    #[serde(flatten)]
    node: Node,
    /// An id from vm_properties.
    #[schemars(length(max = 256))]
    property: String,
}

impl Definition for ClearProperty {
    const NAME: &str = "vm_clear_property";
    const TITLE: &str = "Clear a property";
    const ACCESS: Access = Access::Operates;
    const SET: Set = Set::Inspect;
    const RETURNS: &str = EDIT_RETURNS;

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        self.node.edit(context, self.property, Edit::Clear).await
    }
}
