//! What the HTTP transport knows about the client that sent a request.

use axum::http::request;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Origin {
    pub session: Option<String>,
    pub folder: Option<PathBuf>,
    pub is_viewer: bool,
}

impl Origin {
    /// Returns `None` for a request that came on standard input.
    pub fn of(context: &RequestContext<RoleServer>) -> Option<&Self> {
        context.extensions.get::<request::Parts>()?.extensions.get()
    }
}
