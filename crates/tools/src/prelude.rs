//! The names that nearly every tool's file needs.

pub use crate::json::{is_false, json_chars};
pub use crate::schema::{HostPath, Keystroke, SecretText};
pub use crate::tool::{
    Access, Context, Definition, DesktopTool, Exposure, Reading, Replay, ServerContext, ServerTool, Set,
};
pub use deskglove_engine::journal::CallRecord;
pub use deskglove_model::text::OwnText;
pub use deskglove_model::{Code, Dispatched, Error, Handle, Result};
pub use schemars::JsonSchema;
pub use serde::{Deserialize, Serialize};

pub const DEFAULT_MAX_CHARS: usize = 30_000;

// serde takes an argument's default from a function.

pub fn default_max_chars() -> usize {
    DEFAULT_MAX_CHARS
}

pub fn default_of<const VALUE: u64>() -> u64 {
    VALUE
}

pub fn yes() -> bool {
    true
}
