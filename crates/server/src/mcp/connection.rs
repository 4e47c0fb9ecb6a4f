//! Answers the MCP requests of one client, by asking the backend.

use super::origin::Origin;
use super::resources::Resources;
use crate::backend::{Backend, ToolCall};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_machines::link::Progress;
use deskglove_tools::Outcome;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ContentBlock, GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig, SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::task::AbortHandle;
use tracing::debug;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How long a client may cache a list. Without --dev a list never changes while a server runs, but an upgrade may
/// change it.
const LIST_TTL_MS: u64 = 300_000;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// One client on stdio, one HTTP session, or one HTTP request without a session.
pub struct Connection {
    backend: Arc<dyn Backend>,
    /// The id of the connection's default task is made from this. The first call that has such a task sets it.
    id: OnceLock<String>,
    /// This task tells a client of an earlier revision when the tools change.
    tool_notifier: OnceLock<AbortHandle>,
    resources: Resources,
}

impl Connection {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        let resources = Resources::new(backend.clone());
        Self { resources, backend, id: OnceLock::new(), tool_notifier: OnceLock::new() }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(id) = self.id.get() {
            debug!("a connection closed, which ends its default task");
            self.backend.end_connection(id);
        }
        self.tool_notifier.get().inspect(|tool_notifier| tool_notifier.abort());
    }
}

fn cancelled() -> ErrorData {
    ErrorData::internal_error("the call was cancelled", None)
}

/// The result never has `structuredContent`, since clients drop the images of a result that has it.
fn result(outcome: Outcome) -> CallToolResult {
    deskglove_platform::trim_heap_at_rest();
    let images = outcome.images.iter().map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    let content = images.chain([ContentBlock::text(outcome.json.to_string())]).collect();
    if outcome.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

/// Sends progress notifications until the future is dropped, if the client asked for them.
async fn report_progress(context: &Context, progress: &Progress) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let started = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let note = Some(progress.borrow().clone()).filter(|note| !note.is_empty()).unwrap_or("still working".into());
        let _ = context
            .peer
            .notify_progress(
                ProgressNotificationParam::new(token.clone(), started.elapsed().as_secs_f64()).with_message(note),
            )
            .await;
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_prompts()
            .enable_resources()
            .enable_resources_subscribe()
            .enable_completions()
            .build();
        if let Some(tools) = &mut capabilities.tools {
            tools.list_changed = self.backend.tool_changes().map(|_| true);
        }
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("deskglove", env!("CARGO_PKG_VERSION")))
            .with_instructions(deskglove_tools::INSTRUCTIONS)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Some(mut changes) = self.backend.tool_changes() else { return };
        let announce = async move {
            while changes.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        };
        self.tool_notifier.get_or_init(|| tokio::spawn(announce).abort_handle());
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        let tools = self.backend.list_tools();
        let ttl_ms = if self.backend.tool_changes().is_some() { 0 } else { LIST_TTL_MS };
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(ttl_ms).with_cache_scope(CacheScope::Private))
    }

    // There are no prompts, but clients ask for them whatever a server declares.
    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::default().with_ttl_ms(LIST_TTL_MS).with_cache_scope(CacheScope::Private))
    }

    async fn get_prompt(&self, _: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        Err(ErrorData::invalid_params("there is no such prompt", None))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        let listed = ListResourcesResult::with_all_items(self.resources.list().await);
        Ok(listed.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        let listed = ListResourceTemplatesResult::with_all_items(self.resources.templates());
        Ok(listed.with_ttl_ms(LIST_TTL_MS).with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = context.ct.run_until_cancelled(self.resources.read(request.uri)).await;
        let contents = read.unwrap_or_else(|| Err(cancelled()))?;
        Ok(ReadResourceResult::new(vec![contents]).with_ttl_ms(0).with_cache_scope(CacheScope::Private).into())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::new();
        accepted.resource_subscriptions =
            requested.resource_subscriptions.as_deref().map(|uris| self.resources.followable(uris));
        accepted.tools_list_changed = requested.tools_list_changed.filter(|_| self.backend.tool_changes().is_some());
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let changes = self.backend.tool_changes().filter(|_| context.accepted().tools_list_changed == Some(true));
        let announce = async {
            let Some(mut changes) = changes else { return };
            while changes.changed().await.is_ok() && context.sink().notify_tool_list_changed().await.is_ok() {}
        };
        tokio::select! {
            () = context.cancelled() => {}
            _ = async { tokio::join!(self.resources.listen(&context), announce) } => {}
        }
        Ok(())
    }

    #[allow(deprecated, reason = "earlier revisions have it")]
    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Result<(), ErrorData> {
        self.resources.subscribe(request.uri, context.peer).await
    }

    #[allow(deprecated, reason = "earlier revisions have it")]
    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.resources.unsubscribe(&request.uri);
        Ok(())
    }

    async fn complete(&self, _: CompleteRequestParams, _: Context) -> Result<CompleteResult, ErrorData> {
        Ok(CompleteResult::default())
    }

    /// The server sends no log messages to clients, so it accepts every level.
    #[allow(deprecated, reason = "earlier revisions have it")]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let (progress, origin) = (Progress::default(), Origin::of(&context));
        let connection = match origin {
            None => Some(self.id.get_or_init(|| format!("stdio {:x}", fastrand::u64(..)))),
            // The newest revision has no sessions, whatever the headers say.
            Some(origin) => (origin.session.as_ref().filter(|_| context.meta.protocol_version().is_none()))
                .map(|session| self.id.get_or_init(|| session.clone())),
        };
        let call = ToolCall {
            tool: request.name.into(),
            arguments: request.arguments.unwrap_or_default(),
            connection: connection.cloned(),
            callers_folder: origin.and_then(|origin| origin.folder.clone()),
            is_viewer: origin.is_some_and(|origin| origin.is_viewer),
        };
        tokio::select! {
            outcome = self.backend.clone().call_tool(call, &progress) => Ok(result(outcome).into()),
            () = context.ct.cancelled() => {
                debug!("the client cancelled a call");
                Err(cancelled())
            }
            never = report_progress(&context, &progress) => match never {},
        }
    }
}
