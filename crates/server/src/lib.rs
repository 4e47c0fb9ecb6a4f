//! Serves the tools to clients: MCP on standard input and output or over HTTP, and the viewer's page and routes.
//!
//! A [`Server`] is an engine together with the tools that it offers. The MCP code reaches it only through the
//! [`Backend`] trait, so that `--dev` can put its reload shell in the server's place.

mod address;
mod auth;
mod backend;
mod config_flag;
mod error_text;
pub mod http;
mod jsonrpc;
pub mod mcp;
mod server;
pub mod shutdown;
pub mod viewer;

pub use address::Address;
pub use backend::{Backend, ErrorObject, ListedResource, ListedTool, ToolCall};
pub use config_flag::{ConfigFlag, PortsFlag};
pub use error_text::error_text;
pub use server::Server;
