//! What work on many files did, and what it left out.

use crate::text::prefix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_REMARK_CHARS: usize = 500;

/// A file that was not treated as the others, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub path: String,
    pub reason: String,
}

impl Remark {
    pub fn new(path: &str, reason: &str) -> Self {
        Self { path: prefix(path, MAX_REMARK_CHARS).into(), reason: prefix(reason, MAX_REMARK_CHARS).into() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    pub directories: Vec<String>,
    pub copies: Vec<String>,
    /// What a folder holds comes before the folder.
    pub deletions: Vec<String>,
}
