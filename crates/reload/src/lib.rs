//! `--dev`: rebuilds and reloads the server while its clients stay connected.
//!
//! The *shell* is the process that a client talks to. It runs no tool but `dev_server`, and hands every other request
//! to a *worker*, a child process that runs an ordinary server. A reload builds the source and starts a worker from the
//! new program. Each worker, with the build that it runs, is a *generation*.
//!
//! ```text
//! client ── MCP ── shell ─┬─ worker (generation n)     ── new agents
//!                         └─ worker (generation n − 1) ── old agents, until its calls have ended
//! ```

mod protocol;
mod shell;
mod source;
pub mod worker;

pub use shell::{Shell, SourceHashes};
pub use source::find_root as find_source;
