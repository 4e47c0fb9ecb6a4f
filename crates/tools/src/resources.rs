//! A window's tree as a resource that can be read and followed. It belongs to no task, and is in no journal.

use crate::definitions::{TreeChanges, TreeChangesOutput, table};
use crate::parts::inspect::subject;
use crate::redaction::{Redactor, marker};
use crate::schema::Schema;
use crate::tool::{CALL_TIMEOUT, Caller, Definition, Offer};
use deskglove_engine::Desktop;
use deskglove_model::error::Details;
use deskglove_model::live::{LiveTreeSpec, TreeView};
use deskglove_model::protocol::inspect;
use deskglove_model::protocol::observe::ListWindows;
use deskglove_model::{Error, Handle, Result};
use futures_util::future::join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use std::time::Duration;

pub const TEMPLATE: &str = "deskglove://{vm}/{handle}/{view}{?cursor,fast,raw,offscreen}";
const SCHEME: &str = "deskglove://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const MAX_URI_BYTES: usize = 1000;
const MAX_CHARS: usize = 4_000_000;
/// A subscription waits this long for a change before it asks again.
const WAIT: Duration = Duration::from_secs(60);
const LIST_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq)]
pub struct Resource {
    vm: String,
    handle: Handle,
    spec: LiveTreeSpec,
    pub cursor: Option<String>,
}

pub fn are_offered(offer: &Offer) -> Result<()> {
    table().find(offer, TreeChanges::NAME).map(drop)
}

/// Both views of each window on the desktops that this server is connected to, as a URI and a title.
pub async fn list(caller: Caller<'_>) -> Vec<(String, String)> {
    let mut desktops = caller.engine.desktops.all();
    desktops.retain(|desktop| are_offered(caller.offer).is_ok() && desktop.is_connected());
    let listed = desktops.iter().map(async |desktop| {
        let asked = tokio::time::timeout(LIST_TIMEOUT, desktop.call(ListWindows, &[], LIST_TIMEOUT, caller.progress));
        let windows = asked.await.ok().and_then(Result::ok).map(|(listed, _)| listed.windows).unwrap_or_default();
        let (vm, mut resources) = (utf8_percent_encode(desktop.name(), ESCAPED), Vec::new());
        for mut window in windows.into_iter().filter(|window| !window.is_transient()) {
            Redactor::for_results(&desktop.secrets).text(&mut window.title).then(|| marker::note_shown(caller.engine));
            let uri_and_title =
                |view| (format!("{SCHEME}{vm}/{}/{view}", window.handle), format!("{} ({view})", window.title));
            resources.extend(TreeView::ALL.map(TreeView::name).map(uri_and_title));
        }
        resources
    });
    join_all(listed).await.concat()
}

fn without_secrets(mut error: Error, desktop: &Desktop) -> Error {
    let redactor = Redactor::for_results(&desktop.secrets);
    redactor.text(&mut error.reason);
    let mut details = json!(error.details);
    redactor.value(&mut details, &Schema::of_output::<Details>());
    error.details = serde_json::from_value(details).unwrap_or_default();
    error
}

impl Resource {
    pub fn at(uri: &str) -> Result<Self> {
        let parse = || {
            let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
            let [vm, handle, view] = path.strip_prefix(SCHEME)?.split('/').collect::<Vec<_>>()[..] else { return None };
            let mut spec = LiveTreeSpec { view: TreeView::named(view)?, fast: true, ..LiveTreeSpec::default() };
            let mut cursor = None;
            for option in query.split('&').filter(|option| !option.is_empty()) {
                match option.split_once('=')? {
                    ("cursor", text) => cursor = Some(text.into()),
                    ("fast", flag) => spec.fast = flag.parse().ok()?,
                    ("raw", flag) => spec.raw = flag.parse().ok()?,
                    ("offscreen", flag) => spec.offscreen = flag.parse().ok()?,
                    ("ocr", flag) => spec.ocr = Some(flag.parse().ok()?),
                    _ => return None,
                }
            }
            Some(Self {
                vm: percent_decode_str(vm).decode_utf8().ok()?.into(),
                handle: handle.parse().ok()?,
                spec,
                cursor,
            })
        };
        (uri.len() <= MAX_URI_BYTES).then(parse).flatten().ok_or_else(|| {
            Error::invalid(
                "uri",
                format_args!("must have the form {TEMPLATE}, with accessibility or visual as the view"),
            )
        })
    }

    /// What has changed since `cursor`, in the form of `vm_tree_changes`.
    pub async fn read(&self, caller: Caller<'_>, cursor: Option<String>) -> Result<Value> {
        are_offered(caller.offer)?;
        let desktop = caller.engine.find_desktop(&self.vm).await?;
        let (subject, spec) = (subject(caller, &desktop, self.handle), self.spec);
        let request =
            inspect::TreeChanges { subject, spec, cursor, wait_ms: 0, max_chars: MAX_CHARS, after_notice: true };
        let read = desktop.call(request, &[], CALL_TIMEOUT, caller.progress).await;
        let mut json = json!(TreeChangesOutput::from(read.map_err(|error| without_secrets(error, &desktop))?.0));
        if Redactor::for_results(&desktop.secrets).result(TreeChanges::NAME, &mut json) {
            marker::flag(&mut json);
            marker::note_shown(caller.engine);
        }
        Ok(json)
    }

    /// The tree's version: at once without `seen`, else when it is another or a minute has passed.
    pub async fn version(&self, caller: Caller<'_>, seen: Option<u64>) -> Result<u64> {
        are_offered(caller.offer)?;
        let desktop = caller.engine.find_desktop(&self.vm).await?;
        let (subject, wait_ms) = (subject(caller, &desktop, self.handle), WAIT.as_millis() as u64);
        let request = inspect::AwaitChange { subject, spec: self.spec, seen, wait_ms };
        let awaited = desktop.call(request, &[], CALL_TIMEOUT + WAIT, caller.progress).await;
        Ok(awaited.map_err(|error| without_secrets(error, &desktop))?.0)
    }
}
