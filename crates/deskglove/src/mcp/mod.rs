//! MCP, in revision 2026-07-28 and the earlier ones. Only this module knows the protocol.

pub mod http;
mod resources;
pub mod stdio;

use crate::backend::{Backend, Call, Question};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_machines::link::Progress;
use deskglove_tools::{Hints, Offer, Outcome};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    ContentBlock, GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig, SubscribeRequestParams, SubscriptionFilter, Tool, ToolAnnotations, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use tokio::task::AbortHandle;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// Without --dev a list never changes while a server runs, but an upgrade may change it.
const LIST_TTL_MS: u64 = 300_000;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// One client on stdio, one HTTP session, or one HTTP request without a session.
struct Connection {
    backend: Backend,
    /// Set by the first call that has a default task.
    name: OnceLock<String>,
    /// Tells a client of an earlier revision when the tools change.
    herald: OnceLock<AbortHandle>,
    resources: resources::Resources,
}

impl Connection {
    fn new(backend: Backend) -> Self {
        let resources = resources::Resources::new(backend.clone());
        Self { resources, backend, name: OnceLock::new(), herald: OnceLock::new() }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.name.get().inspect(|name| self.backend.end_connection(name));
        self.herald.get().inspect(|herald| herald.abort());
    }
}

/// The answer to a request that is not let through to the protocol.
pub fn refusal(id: Option<&Value>, code: &str, reason: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": ErrorData::invalid_request(reason.to_owned(), Some(json!({ "error": code }))) })
}

/// The answer to a request that is not JSON. It repeats the id where that can still be made out.
fn unreadable(request: &[u8], id: Option<&Value>) -> Option<Value> {
    let error = serde_json::from_slice::<Value>(request).err()?;
    let reason = format!("the request is not valid JSON in UTF-8: {error}");
    let error = ErrorData::parse_error(reason, Some(json!({ "error": "invalid_argument" })));
    Some(json!({ "jsonrpc": "2.0", "id": id, "error": error }))
}

fn cancelled() -> ErrorData {
    ErrorData::internal_error("the call was cancelled", None)
}

pub fn listed_tools(offer: &Offer) -> Vec<Tool> {
    offer.tools().map(|tool| describe(tool, offer.hints(tool))).collect()
}

fn describe(tool: &'static deskglove_tools::Tool, hints: Hints) -> Tool {
    let annotations = ToolAnnotations::new()
        .read_only(hints.read_only)
        .destructive(hints.destructive)
        .idempotent(hints.idempotent)
        .open_world(hints.open_world);
    Tool::new(tool.name, tool.description.as_str(), tool.listed_schema())
        .with_title(tool.title)
        .with_annotations(annotations)
}

/// Never with `structuredContent`: clients drop an image that has it beside it.
fn result(outcome: Outcome) -> CallToolResult {
    deskglove_platform::trim_heap_at_rest();
    let images = outcome.images.iter().map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    let content = images.chain([ContentBlock::text(outcome.json.to_string())]).collect();
    if outcome.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

/// Never ends. Silent unless the client asked for progress.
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
        self.herald.get_or_init(|| tokio::spawn(announce).abort_handle());
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        let tools = match &self.backend {
            Backend::Own(server) => listed_tools(&server.offer),
            Backend::Shell(shell) => {
                serde_json::from_value(shell.ask(Question::Tools, &Progress::default()).await.json)
                    .map_err(|error| ErrorData::internal_error(error.to_string(), None))?
            }
        };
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

    /// Nothing is logged to clients, so every level holds.
    #[allow(deprecated, reason = "earlier revisions have it")]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let (progress, origin) = (Progress::default(), http::Origin::of(&context));
        let connection = match origin {
            None => Some(self.name.get_or_init(|| format!("stdio {:x}", fastrand::u64(..)))),
            // The newest revision has no sessions, whatever the headers say.
            Some(origin) => (origin.session.as_ref().filter(|_| context.meta.protocol_version().is_none()))
                .map(|session| self.name.get_or_init(|| session.clone())),
        };
        let call = Call {
            tool: request.name.into(),
            arguments: request.arguments.unwrap_or_default(),
            connection: connection.cloned(),
            callers_folder: origin.and_then(|origin| origin.folder.clone()),
            is_viewer: origin.is_some_and(|origin| origin.is_viewer),
        };
        tokio::select! {
            outcome = self.backend.ask(Question::Call(call), &progress) => Ok(result(outcome).into()),
            () = context.ct.cancelled() => Err(cancelled()),
            never = report_progress(&context, &progress) => match never {},
        }
    }
}
