//! The messages that move files. A `root` is a folder on the desktop, and a `name` is a path below it with `/` between
//! its parts.

use crate::Error;
pub use crate::file_report::{Changes, Remark};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The most file content in one frame, so that other calls can pass between the chunks.
pub const CHUNK_BYTES: usize = 1 << 20;
/// The most files or folders in one request.
pub const MAX_BATCHED_ENTRIES: usize = 128;
pub const MAX_COPIED_ENTRIES: usize = 100_000;
pub const MAX_MIRRORED_ENTRIES: usize = 4096;
/// How much of a list of files goes into an error.
pub const FIRST_LISTED: usize = 50;
const MAX_REMARKS: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Directory,
    Link,
    /// A device, pipe or socket, or an entry with a problem.
    Other,
}

/// The nine permission bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mode(pub u32);

/// As many remarks as a frame has room for, and the count of all of them.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Remarks {
    pub listed: Vec<Remark>,
    pub count: usize,
}

impl Remarks {
    pub fn add(&mut self, path: &str, reason: &str) {
        self.count += 1;
        if self.listed.len() < MAX_REMARKS {
            self.listed.push(Remark::new(path, reason));
        }
    }

    pub fn first(&self) -> &[Remark] {
        &self.listed[..self.listed.len().min(FIRST_LISTED)]
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    pub size: u64,
    /// The mode is `None` on a system without modes.
    pub mode: Option<Mode>,
    pub sha256: Option<String>,
    /// Says why the entry cannot be transferred, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Entry {
    pub fn is_same_file(&self, other: &Entry) -> bool {
        let modes_agree = self.mode.zip(other.mode).is_none_or(|(ours, theirs)| (ours.0 ^ theirs.0) & 0o100 == 0);
        self.sha256.is_some() && self.sha256 == other.sha256 && modes_agree
    }
}

/// Expands a path and follows its links.
#[derive(Debug, Serialize, Deserialize)]
pub struct Locate(pub String);

#[derive(Debug, Serialize, Deserialize)]
pub struct Location {
    pub resolved: String,
    pub parent: String,
    pub name: String,
    pub kind: Option<Kind>,
    pub mode: Option<Mode>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListTree {
    pub root: String,
    /// Whether to list with hashes, and within a mirror's limits.
    pub as_manifest: bool,
    pub exclude: Vec<String>,
}

/// Asks about one entry. A file is hashed only if its size is `hash_if_size`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Probe {
    pub name: String,
    pub hash_if_size: Option<u64>,
}

/// The reply has an outcome for each probe.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProbeFiles {
    pub root: String,
    pub probes: Vec<Probe>,
    /// Removes what a killed transfer left of each hashed file, since that file may not be sent again.
    pub removes_leftovers: bool,
}

/// Makes folders, and has an outcome for each. An empty name means the root.
#[derive(Debug, Serialize, Deserialize)]
pub struct MakeFolders {
    pub root: String,
    /// A mode applies only if the folder does not exist yet.
    pub folders: Vec<(String, Option<Mode>)>,
}

/// A whole file in the payload of `UploadFiles`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Packed {
    pub name: String,
    pub mode: Option<Mode>,
    pub size: usize,
    pub sha256: String,
}

/// Sends small files, whose contents follow each other in the frame's payload. The reply has an outcome for each.
#[derive(Debug, Serialize, Deserialize)]
pub struct UploadFiles {
    pub transfer: u64,
    pub root: String,
    /// The files wait for `ApplyMirror`, in place of replacing their destinations at once.
    pub for_mirror: bool,
    pub files: Vec<Packed>,
}

/// Sends one chunk of a file, which travels as the frame's payload.
#[derive(Debug, Serialize, Deserialize)]
pub struct Upload {
    pub transfer: u64,
    pub root: String,
    pub name: String,
    pub offset: u64,
    /// The file waits for `ApplyMirror`, in place of replacing its destination at once.
    pub for_mirror: bool,
    pub mode: Option<Mode>,
    /// The hash of the whole file, which comes with its last chunk.
    pub sha256: Option<String>,
}

/// Discards what a transfer left unfinished. So does the end of the connection.
#[derive(Debug, Serialize, Deserialize)]
pub struct EndTransfer(pub u64);

/// The reply's payload is one chunk.
#[derive(Debug, Serialize, Deserialize)]
pub struct Download {
    pub root: String,
    pub name: String,
    pub offset: u64,
}

/// Fetches small files. The reply has an outcome for each, and its payload has the contents of those that were read.
#[derive(Debug, Serialize, Deserialize)]
pub struct DownloadFiles {
    pub root: String,
    /// Each name comes with the size that its file must still have.
    pub files: Vec<(String, usize)>,
}

/// The version of a file differs once the file has been written to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub size: u64,
    pub modified_ns: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ApplyMirror {
    pub transfer: u64,
    pub root: String,
    /// Nothing is changed unless the folder is still like this.
    pub expected: Vec<Entry>,
    pub exclude: Vec<String>,
    pub changes: Changes,
    /// The modes of the new folders, by name.
    pub folder_modes: BTreeMap<String, Mode>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Mirrored {
    pub done: Changes,
    pub stopped_by: Option<Error>,
}
