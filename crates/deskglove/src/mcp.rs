//! MCP, in revision 2026-07-28 and the earlier ones. Only this module knows the protocol.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_engine::{Engine, Task};
use deskglove_machines::link::Progress;
use deskglove_tools::{Caller, Outcome};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// The list never changes while a server runs, but an upgrade may change it.
const TOOL_LIST_TTL_MS: u64 = 300_000;

/// One client's connection, with its default task.
struct Connection {
    engine: Engine,
    task: Task,
}

pub async fn serve_stdio(engine: Engine) -> anyhow::Result<()> {
    match (Connection { engine, task: Task::default() }).serve(rmcp::transport::stdio()).await {
        Ok(service) => Ok(service.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn describe(tool: &'static deskglove_tools::Tool) -> Tool {
    let hints = tool.hints;
    let annotations = ToolAnnotations::new()
        .read_only(hints.read_only)
        .destructive(hints.destructive)
        .idempotent(hints.idempotent)
        .open_world(false);
    Tool::new(tool.name, tool.description.as_str(), tool.listed_schema())
        .with_title(tool.title)
        .with_annotations(annotations)
}

/// Never with `structuredContent`: clients drop an image that has it beside it.
fn result(outcome: Outcome) -> CallToolResult {
    let image = outcome.png.map(|png| ContentBlock::image(BASE64_STANDARD.encode(png), "image/png"));
    let content = image.into_iter().chain([ContentBlock::text(outcome.json.to_string())]).collect();
    if outcome.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

/// Never ends. Silent unless the client asked for progress.
async fn report_progress(context: &RequestContext<RoleServer>, progress: &Progress) -> std::convert::Infallible {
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
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("deskglove", env!("CARGO_PKG_VERSION")))
            .with_instructions(deskglove_tools::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = deskglove_tools::all().iter().map(describe).collect();
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(TOOL_LIST_TTL_MS).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let progress = Progress::default();
        let caller = Caller { engine: &self.engine, task: &self.task, progress: &progress };
        tokio::select! {
            outcome = deskglove_tools::call(caller, &request.name, request.arguments.unwrap_or_default()) => Ok(result(outcome).into()),
            () = context.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
            never = report_progress(&context, &progress) => match never {},
        }
    }
}
