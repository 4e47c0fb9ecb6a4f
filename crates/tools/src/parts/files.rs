//! What the tools for files and transfers share.

use super::paging::ListRoom;
use crate::prelude::*;
use deskglove_engine::transfer::{Tally, Transfer};
use deskglove_model::protocol::files::{Describe, FileInfo};

/// Hashing and copying take as long as the disk does.
pub const FILE_WORK_MS: u64 = 900_000;
pub const NOT_ALL_COPIED: &str = "not everything was copied; read left_out";

pub async fn describe(context: &Context<'_>, paths: Vec<String>) -> Result<Vec<FileInfo>> {
    let asked = paths.len();
    let (mut files, _) = context.ask(Describe(paths), FILE_WORK_MS).await?;
    files.truncate(asked);
    Ok(files)
}

pub fn check_guest_path(path: &str) -> Result<()> {
    if path.trim().is_empty() { Err(Error::invalid("guest_path", "is empty")) } else { Ok(()) }
}

/// Checks the host path before the desktop is asked anything.
pub async fn begin_transfer<'a>(context: &Context<'a>, host_path: &str) -> Result<Transfer<'a>> {
    context.caller.host_dirs.resolve(host_path)?;
    Transfer::begin(context.desktop, context.caller.progress).await
}

// `Name` is the type of the source's file names: `OwnText` in a push, and the desktop's `String` in a pull.
/// What was copied.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Copied<Name> {
    /// Resolved, like `guest_path`.
    pub host_path: OwnText,
    pub guest_path: String,
    pub copied: usize,
    /// The files that were unchanged.
    pub skipped: usize,
    pub bytes: u64,
    pub left_out: Vec<LeftOut<Name>>,
    pub left_out_count: usize,
    /// In a pull: the host files that differed. Without `overwrite`, the error lists those as `differing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_count: Option<usize>,
    /// The links, which arrive as files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub followed_links: Option<Vec<Name>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub followed_links_count: Option<usize>,
    /// A list was cut, and is shorter than its count.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct LeftOut<Name> {
    pub path: Name,
    pub reason: String,
}

impl<Name: From<String> + Serialize> Copied<Name> {
    pub(crate) fn new(mut tally: Tally, max_chars: usize) -> Self {
        tally.replaced.sort();
        tally.followed_links.sort();
        let remarks = tally.left_out().into_iter().cloned();
        let left_out: Vec<_> =
            remarks.map(|remark| LeftOut { path: remark.path.into(), reason: remark.reason }).collect();
        let links: Vec<_> = tally.followed_links.into_iter().map(Name::from).collect();
        let (mut room, counts) = (ListRoom::new(max_chars), [tally.replaced.len(), left_out.len(), links.len()]);
        // The list of what is lost for good gets its room first.
        let (replaced, replaced_count) = room.take(tally.replaced, counts[0]);
        let (left_out, left_out_count) = room.take(left_out, counts[1]);
        let (followed_links, followed_links_count) = room.take(links, counts[2]);
        Self {
            host_path: tally.host_path.into(),
            guest_path: tally.guest_path,
            copied: tally.copied,
            skipped: tally.skipped,
            bytes: tally.bytes,
            left_out: left_out.unwrap_or_default(),
            left_out_count: left_out_count.unwrap_or_default(),
            replaced,
            replaced_count,
            followed_links,
            followed_links_count,
            truncated: room.was_cut,
            next: left_out_count.map(|_| NOT_ALL_COPIED.into()),
        }
    }
}
