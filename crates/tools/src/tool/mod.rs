//! What a tool is: the traits that define one, what its call may use, and the table that holds them all.

mod access;
mod context;
mod definition;
mod offer;
mod table;

pub use access::{Access, Hints};
pub use context::{CALL_TIMEOUT, Caller, Context, ServerContext, task_required};
pub use definition::{Definition, DesktopTool, Exposure, Reading, Replay, ServerTool};
pub use offer::{Offer, Set};
pub use table::{Runner, Table, Tool};
