use crate::failure::next_for;
use crate::parts::inspect::subject;
use crate::prelude::*;
use crate::schema::Marker;
use deskglove_model::control::{ShownSource, State};
use deskglove_model::live::{Event, LiveTreeSpec, TreeView};
use deskglove_model::protocol::inspect::{self, Changes, ProviderError};
use std::collections::BTreeMap;

/// Get a window's tree as events, and from then on only what has changed. Apply them in order. Without a cursor, or
/// with one too old, the answer is a snapshot: start from an empty tree.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TreeChanges {
    pub handle: Handle,
    /// accessibility (default): the tree that actions use. visual: the framework's own, such as WPF's or a page's DOM.
    pub view: Option<TreeView>,
    /// visual: leave out attributes.
    #[serde(default)]
    pub fast: bool,
    /// accessibility: keep layout boxes and captions.
    #[serde(default)]
    pub raw: bool,
    /// Also the controls that are hidden or scrolled away.
    #[serde(default)]
    pub offscreen: bool,
    /// As in vm_observe.
    pub ocr: Option<bool>,
    /// From the call before.
    #[schemars(length(max = 200))]
    pub cursor: Option<OwnText>,
    /// With a cursor: wait this long for a change.
    #[serde(default)]
    #[schemars(range(max = 600_000))]
    pub wait_ms: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// The events since the cursor.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TreeChangesOutput {
    pub cursor: OwnText,
    /// The events start from an empty tree.
    pub snapshot: bool,
    /// [Inspecting](inspecting.md#events) gives their form.
    #[schemars(with = "Vec<EventForm>")]
    pub events: Vec<Event>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provider_errors: Vec<ProviderFailure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_because: Option<String>,
    /// More events follow at this cursor.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProviderFailure {
    pub provider: OwnText,
    pub error: Code,
    pub reason: String,
    pub next: OwnText,
}

/// The fields of an `Event` that are our own words, or maps with an app's names. All others are the desktop's text.
/// The event's own type cannot say this, since its `changes` hold the fields of any node as JSON.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema of this type is used")]
struct EventForm {
    /// `added`, `changed` or `removed`.
    event: OwnText,
    key: OwnText,
    parent: Option<OwnText>,
    #[schemars(skip_serializing_if = "Option::is_none")]
    after: Option<OwnText>,
    #[schemars(skip_serializing_if = "Option::is_none")]
    state: Option<State>,
    #[schemars(skip_serializing_if = "Option::is_none")]
    source: Option<ShownSource>,
    #[schemars(skip_serializing_if = "Option::is_none")]
    attributes: Option<BTreeMap<String, String>>,
    #[schemars(skip_serializing_if = "Option::is_none", extend("x-marker" = Marker::Own))]
    moved: Option<serde_json::Value>,
    #[schemars(skip_serializing_if = "Option::is_none")]
    changes: Option<ChangesForm>,
}

/// The old and the new value of each field that has changed, such as these.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only the schema of this type is used")]
struct ChangesForm {
    #[schemars(skip_serializing_if = "Option::is_none")]
    state: Option<Change<State>>,
    #[schemars(skip_serializing_if = "Option::is_none")]
    attributes: Option<Change<BTreeMap<String, String>>>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
#[expect(dead_code, reason = "only the schema of this type is used")]
struct Change<T> {
    old: Option<T>,
    new: Option<T>,
}

impl From<Changes> for TreeChangesOutput {
    fn from(changes: Changes) -> Self {
        let describe = |ProviderError { provider, error }| ProviderFailure {
            provider: provider.into(),
            error: error.code,
            next: next_for(&error).into(),
            reason: error.reason,
        };
        Self {
            cursor: changes.cursor.into(),
            snapshot: changes.snapshot,
            events: changes.events,
            provider_errors: changes.provider_errors.into_iter().map(describe).collect(),
            incomplete_because: changes.incomplete,
            truncated: changes.has_more,
            next: changes.has_more.then(|| "ask again with this cursor for the rest".into()),
        }
    }
}

impl Definition for TreeChanges {
    type Output = TreeChangesOutput;
    const NAME: &str = "vm_tree_changes";
    const TITLE: &str = "Follow a window's tree";
    const ACCESS: Access = Access::Inspects;
    const SET: Set = Set::Inspect;
}

impl DesktopTool for TreeChanges {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let Self { handle, view, fast, raw, offscreen, ocr, cursor, wait_ms, max_chars } = self;
        let request = inspect::TreeChanges {
            subject: subject(context.caller, context.desktop, handle),
            spec: LiveTreeSpec { view: view.unwrap_or_default(), fast, raw, offscreen, ocr },
            cursor: cursor.map(|cursor| cursor.0),
            wait_ms,
            max_chars,
            after_notice: false,
        };
        Ok(context.ask(request, wait_ms).await?.0.into())
    }
}
