//! Files on a desktop, by the paths that a caller wrote.

use super::transfer::Kind;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Describe(pub Vec<String>);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileInfo {
    pub path: String,
    pub resolved: String,
    /// `None` where that could not be learnt.
    pub exists: Option<bool>,
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    pub size: Option<u64>,
    pub sha256: Option<String>,
    /// A Windows program's product version.
    pub version: Option<String>,
    pub modified: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadFile {
    pub path: String,
    pub offset: u64,
    pub max_chars: usize,
    pub base64: bool,
}

/// A stretch of a file or stream. The positions count bytes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    pub start: u64,
    pub end: u64,
    pub total: u64,
}

/// The reply describes the path that was changed, as it is afterwards.
#[derive(Debug, Serialize, Deserialize)]
pub enum ChangeFile {
    /// The content is the payload.
    Write {
        path: String,
        append: bool,
    },
    Copy {
        path: String,
        to: String,
        overwrite: bool,
    },
    Move {
        path: String,
        to: String,
        overwrite: bool,
    },
    Delete {
        path: String,
        recursive: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FindFiles {
    pub path: String,
    pub recursive: bool,
    pub pattern: Option<String>,
    pub contains: Option<String>,
    pub skip: usize,
    pub limit: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FoundFile {
    pub path: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub size: u64,
    pub modified: Option<String>,
    /// The first line that holds the text, and its number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FoundFiles {
    pub resolved: String,
    pub entries: Vec<FoundFile>,
    pub has_more: bool,
    pub incomplete: Option<String>,
}
