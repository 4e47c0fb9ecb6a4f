//! Files on a desktop, by the paths that a caller wrote.

use super::transfer::{Kind, Remarks};
use crate::encoding::Encoding;
use crate::text::OwnText;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Describe(pub Vec<String>);

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    pub path: String,
    pub resolved: String,
    /// Null where that could not be learnt.
    pub exists: Option<bool>,
    /// A path is a `link` only if the link is broken.
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    pub size: Option<u64>,
    #[schemars(with = "Option<OwnText>")]
    pub sha256: Option<String>,
    /// A Windows program's product version.
    pub version: Option<String>,
    #[schemars(with = "Option<OwnText>")]
    pub modified: Option<String>,
    /// A file that is unreadable or over 1 GiB has an error and no hash.
    pub error: Option<String>,
}

/// Whether a caller treats a file's content as bytes or as text.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Form {
    Bytes,
    /// Text, with the encoding that the caller named, if any.
    Text(Option<Encoding>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadFile {
    pub path: String,
    pub offset: u64,
    pub max_chars: usize,
    pub form: Form,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Content {
    /// Content that was read as bytes is given in base64.
    pub excerpt: Excerpt,
    pub encoding: Option<Encoding>,
    pub has_mark: bool,
}

/// A stretch of a file or stream. The positions count bytes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Excerpt {
    pub text: String,
    pub start: u64,
    pub end: u64,
    pub total: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ChangeFile {
    /// The content travels as the frame's payload, in which text is UTF-8.
    Write {
        path: String,
        append: bool,
        form: Form,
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

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Changed {
    /// The path that was changed, as it is afterwards.
    pub file: FileInfo,
    pub verified: Option<bool>,
    /// The encoding in which text was written.
    pub encoding: Option<Encoding>,
    pub left_out: Remarks,
    /// The attributes that the copy lacks.
    pub not_kept: Remarks,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FindFiles {
    pub path: String,
    pub recursive: bool,
    pub pattern: Option<String>,
    pub contains: Option<String>,
    pub encoding: Option<Encoding>,
    pub skip: usize,
    pub limit: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundFile {
    pub path: String,
    /// The name is not Unicode, so `path` does not lead to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_is_inexact: Option<bool>,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub size: u64,
    #[schemars(with = "Option<OwnText>")]
    pub modified: Option<String>,
    #[serde(flatten)]
    pub line: Option<FoundLine>,
}

/// The first line that holds the text, and its number.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundLine {
    /// The number of the first line that holds the text of `contains`.
    pub line: usize,
    /// That line.
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_truncated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding_warning: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FoundFiles {
    pub resolved: String,
    pub entries: Vec<FoundFile>,
    pub has_more: bool,
    /// Describes each limit that the search reached.
    pub incomplete: Vec<String>,
    /// The entries that could not be searched, and so may match all the same.
    pub left_out: Remarks,
}
