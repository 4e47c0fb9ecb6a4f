//! MCP, in revision 2026-07-28 and the earlier ones. `connection` answers the requests, and `stdio` and `http` carry
//! them.

mod connection;
pub mod http;
mod origin;
mod resources;
pub mod stdio;
