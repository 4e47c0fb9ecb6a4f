//! One connection's use of resources: the cursor of each one that it has read, and its subscriptions. The newest
//! revision of MCP subscribes by `listen`, and the earlier ones by `subscribe`.

use crate::backend::{Backend, ErrorObject, ListedResource};
use deskglove_model::{Code, Error};
use deskglove_tools::resources::{self, Resource};
use parking_lot::Mutex;
use rmcp::model::{self, ResourceContents, ResourceTemplate, ResourceUpdatedNotificationParam};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use serde::Deserialize;
use serde_json::json;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};

const JSON: &str = "application/json";
const MAX_CURSORS: usize = 64;
/// This limit is for the whole server, since each subscription takes one of the 128 requests that a desktop's link can
/// carry at once.
const MAX_SUBSCRIPTIONS: usize = 64;
const MAX_SHOWN_URI_CHARS: usize = 1000;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

static SUBSCRIPTION_PERMITS: std::sync::LazyLock<Arc<Semaphore>> =
    std::sync::LazyLock::new(|| Semaphore::new(MAX_SUBSCRIPTIONS).into());

pub struct Resources {
    backend: Arc<dyn Backend>,
    /// Pairs of a URI and its cursor, newest first. A read holds the lock, so that two reads never get the same events.
    cursors: tokio::sync::Mutex<VecDeque<(String, String)>>,
    subscribed: Mutex<HashMap<String, AbortHandle>>,
}

/// The part of a read that says where the next one starts.
#[derive(Default, Deserialize)]
struct ReadPosition {
    cursor: String,
}

fn refusal(uri: &str, mut error: ErrorObject) -> ErrorData {
    error.other_fields.insert("uri".into(), deskglove_model::text::prefix(uri, MAX_SHOWN_URI_CHARS).into());
    let data = Some(json!(error));
    match error.code {
        Code::InvalidArgument | Code::NoWindow | Code::NotAllowed | Code::VmNotRunning => {
            ErrorData::resource_not_found(error.reason, data)
        }
        _ => ErrorData::internal_error(error.reason, data),
    }
}

/// Calls `notify` at each change, and once more when the resource can no longer be read. It ends when the window has
/// closed, or `notify` says that no one listens. It goes on while a desktop is down, since that may come back.
async fn follow<F>(
    backend: Arc<dyn Backend>,
    uri: String,
    mut seen: Option<u64>,
    notify: impl Fn() -> F,
    _permit: OwnedSemaphorePermit,
) where
    F: Future<Output = bool>,
{
    let mut is_down = false;
    loop {
        let now = backend.resource_version(uri.clone(), seen).await;
        let is_news = match &now {
            Ok(version) => is_down || seen.is_some_and(|seen| seen != *version),
            Err(_) => !is_down,
        };
        if is_news && !notify().await {
            return;
        }
        (seen, is_down) = (now.as_ref().ok().copied(), now.is_err());
        match now {
            Err(ErrorObject { code: Code::NoWindow | Code::InvalidArgument, .. }) => return,
            Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            Ok(_) => {}
        }
    }
}

impl Resources {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, cursors: Default::default(), subscribed: Mutex::default() }
    }

    fn are_offered(&self) -> bool {
        resources::are_offered(self.backend.offer()).is_ok()
    }

    pub async fn list(&self) -> Vec<model::Resource> {
        let describe =
            |ListedResource { uri, title }| model::Resource::new(&uri, &uri).with_title(title).with_mime_type(JSON);
        self.backend.list_resources().await.into_iter().map(describe).collect()
    }

    pub fn templates(&self) -> Vec<ResourceTemplate> {
        let description =
            "A window's live tree, as vm_tree_changes gives it. Each read has what changed since the last.";
        let template =
            ResourceTemplate::new(resources::TEMPLATE, "tree").with_description(description).with_mime_type(JSON);
        self.are_offered().then_some(template).into_iter().collect()
    }

    pub async fn read(&self, uri: String) -> Result<ResourceContents, ErrorData> {
        let resource = Resource::at(&uri).map_err(|error| refusal(&uri, self.backend.describe_error(error)))?;
        let mut cursors = self.cursors.lock().await;
        let own = cursors.iter().find(|(read, _)| *read == uri).map(|(_, cursor)| cursor.clone());
        let read = self.backend.read_resource(uri.clone(), resource.cursor.clone().or(own));
        let json = read.await.map_err(|error| refusal(&uri, error))?;
        if resource.cursor.is_none() {
            cursors.retain(|(read, _)| *read != uri);
            cursors.truncate(MAX_CURSORS - 1);
            cursors.push_front((uri.clone(), ReadPosition::deserialize(&json).unwrap_or_default().cursor));
        }
        Ok(ResourceContents::text(json.to_string(), uri).with_mime_type(JSON))
    }

    pub fn followable(&self, uris: &[String]) -> Vec<String> {
        let known = uris.iter().filter(|uri| self.are_offered() && Resource::at(uri).is_ok());
        known.take(SUBSCRIPTION_PERMITS.available_permits()).cloned().collect()
    }

    /// Notifies the client of changes until all the windows that it subscribed to have closed.
    pub async fn listen(&self, context: &SubscriptionContext) {
        let mut following = JoinSet::new();
        for uri in context.accepted().resource_subscriptions.iter().flatten() {
            let Ok(permit) = SUBSCRIPTION_PERMITS.clone().try_acquire_owned() else { continue };
            let (sink, named) = (context.sink().clone(), uri.clone());
            let notify = move || {
                let (sink, uri) = (sink.clone(), named.clone());
                async move { sink.notify_resource_updated(uri).await.is_ok() }
            };
            following.spawn(follow(self.backend.clone(), uri.clone(), None, notify, permit));
        }
        following.join_all().await;
    }

    pub async fn subscribe(&self, uri: String, peer: Peer<RoleServer>) -> Result<(), ErrorData> {
        let start = async {
            let full =
                |_| self.backend.describe_error(Error::busy(format!("{MAX_SUBSCRIPTIONS} subscriptions are open")));
            let permit = SUBSCRIPTION_PERMITS.clone().try_acquire_owned().map_err(full)?;
            Ok((permit, self.backend.resource_version(uri.clone(), None).await?))
        };
        let (permit, seen) = start.await.map_err(|error| refusal(&uri, error))?;
        let notice = ResourceUpdatedNotificationParam::new(&uri);
        let notify = move || {
            let (peer, notice) = (peer.clone(), notice.clone());
            async move { peer.notify_resource_updated(notice).await.is_ok() }
        };
        let following = tokio::spawn(follow(self.backend.clone(), uri.clone(), Some(seen), notify, permit));
        let mut subscribed = self.subscribed.lock();
        subscribed.retain(|_, following| !following.is_finished());
        subscribed.insert(uri, following.abort_handle()).inspect(AbortHandle::abort);
        Ok(())
    }

    pub fn unsubscribe(&self, uri: &str) {
        self.subscribed.lock().remove(uri).inspect(AbortHandle::abort);
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        self.subscribed.get_mut().values().for_each(AbortHandle::abort);
    }
}
