//! Files on a desktop.

use super::default_of;
use crate::present::{default_max_chars, fit, json_chars, put, put_excerpt};
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_model::encoding::Encoding;
use deskglove_model::protocol::files::{ChangeFile, Describe, FileInfo, FindFiles, Form, ReadFile};
use deskglove_model::protocol::transfer::Remarks;
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::time::Duration;

/// Hashing and copying take as long as the disk does.
const FILE_WORK_MS: u64 = 900_000;

pub async fn describe(context: &Context<'_>, paths: Vec<String>) -> Result<Vec<FileInfo>> {
    let asked = paths.len();
    let (mut files, _) = context.ask(Describe(paths), FILE_WORK_MS).await?;
    files.truncate(asked);
    Ok(files)
}

pub fn decode_base64(content: &str) -> Result<Vec<u8>> {
    let unwrapped = content.replace(char::is_whitespace, "");
    BASE64_STANDARD.decode(unwrapped).map_err(|_| Error::invalid("content", "is not base64"))
}

/// Puts as much of a list of files as fits in `room`, with the `count` of all. An empty one is not put.
pub fn put_list(json: &mut Value, name: &str, items: &[impl Serialize], count: usize, room: &mut usize) {
    if count > 0 {
        let mut shown: Vec<_> = items.iter().map(|item| json!(item)).collect();
        fit(&mut shown, room, json_chars);
        put(json, "truncated", (shown.len() < count).then_some(true));
        json[name] = shown.into();
        json[format!("{name}_count")] = count.into();
    }
}

/// Whether paths on a desktop exist, with each one's type, size, SHA-256 and time of change.
#[derive(Deserialize, JsonSchema)]
pub struct Info {
    /// ~ and variables are expanded.
    #[schemars(length(min = 1, max = 64))]
    paths: Vec<String>,
}

impl Definition for Info {
    const NAME: &str = "vm_file_info";
    const TITLE: &str = "Describe files";
    const ACCESS: Access = Access::Reads;
    const RETURNS: &str = "`files` (each with `path`, `resolved`, `exists`, `type` (`file`, `directory`, `other`, or `link` for a broken one), `size`, `sha256`, \
        `version` (of a Windows program), `modified`, `error`). A file that is unreadable or over 1 GiB has an `error` and no hash";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        Ok(json!({ "files": describe(context, self.paths).await? }).into())
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Read,
    Write,
    Copy,
    Move,
    Delete,
    List,
    Search,
}

/// Read, write, copy, move, delete, list or search files on a desktop, without a shell. A change is read back.
#[derive(Deserialize, JsonSchema)]
pub struct Files {
    action: Action,
    /// ~ and variables are expanded.
    path: String,
    /// copy, move: the new path in full.
    to: Option<String>,
    /// write.
    #[schemars(length(max = 4_000_000))]
    content: Option<String>,
    /// read, write, search: base64, or a name such as windows-1252. Default: text, by its byte order mark or as UTF-8.
    encoding: Option<String>,
    /// write.
    #[serde(default)]
    append: bool,
    /// copy, move.
    #[serde(default)]
    overwrite: bool,
    /// delete, list.
    #[serde(default)]
    recursive: bool,
    /// list, search: a glob such as "*.log", in any case.
    pattern: Option<String>,
    /// search: text that a file must hold.
    contains: Option<String>,
    /// read: bytes to skip. list, search: entries.
    #[serde(default)]
    offset: u64,
    /// list, search.
    #[serde(default = "default_of::<200>")]
    #[schemars(range(min = 1, max = 10_000))]
    limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Files {
    const NAME: &str = "vm_files";
    const TITLE: &str = "Work with files";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::System;
    const RETURNS: &str = "For read, `text`, `size`, `next_offset`, `encoding`, `byte_order_mark`. For list and search, `resolved`, `entries` (each with `path`, \
        `type`, `size`, `modified`, and `path_is_inexact` for a name that is not Unicode; with `contains`, `line`, `text`, `text_truncated`, `encoding_warning`), \
        `next_offset`, `incomplete_because`, `left_out` (what may match too, each with `path` and `reason`). For a change, `ok`, `verified`, and `file` as from \
        vm_file_info; for a write, `encoding`; for a copy or move, `left_out` and `not_kept` (attributes). Each of these lists has a `_count`, and `truncated` says that one was cut";

    fn changes(arguments: &Value) -> bool {
        !matches!(arguments["action"].as_str(), Some("read" | "list" | "search"))
    }

    fn check(&self) -> Result<()> {
        use Action::*;
        // A delete that ignored its pattern would take more than was meant.
        let uses: [(&str, bool, &[Action]); 5] = [
            ("to", self.to.is_some(), &[Copy, Move]),
            ("content", self.content.is_some(), &[Write]),
            ("append", self.append, &[Write]),
            ("pattern", self.pattern.is_some(), &[List, Search]),
            ("contains", self.contains.is_some(), &[Search]),
        ];
        if let Some((stray, ..)) = uses.iter().find(|(_, given, actions)| *given && !actions.contains(&self.action)) {
            return Err(Error::invalid(stray, "does not go with this action"));
        }
        if matches!(self.form()?, Form::Bytes) && self.contains.is_some() {
            return Err(Error::invalid("encoding", "must be one of text for a search"));
        }
        let missing = match self.action {
            Write if self.content.is_none() => "content",
            Copy | Move if self.to.is_none() => "to",
            Search if self.pattern.is_none() && self.contains.is_none() => "pattern or contains",
            _ => return Ok(()),
        };
        Err(Error::invalid(missing, "is required for this action"))
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        use Action::*;
        match self.action {
            Read => self.read(context).await,
            List | Search => self.find(context).await,
            Write | Copy | Move | Delete => self.change(context).await,
        }
        .map(Outcome::from)
    }
}

fn with_next_offset(mut json: Value, offset: Option<u64>) -> Value {
    json["next_offset"] = json!(offset);
    put(&mut json, "next", offset.map(|offset| format!("call vm_files with offset {offset} for the rest")));
    json
}

impl Files {
    fn form(&self) -> Result<Form> {
        Ok(match self.encoding.as_deref().map(str::to_lowercase).as_deref() {
            Some("base64") => Form::Bytes,
            None | Some("text") => Form::Text(None),
            Some(name) => Form::Text(Some(Encoding::named(name)?)),
        })
    }

    async fn read(self, context: &Context<'_>) -> Result<Value> {
        let (form, Self { path, offset, max_chars, .. }) = (self.form()?, self);
        let (content, _) = context.ask(ReadFile { path, offset, max_chars, form }, 0).await?;
        let (read, mut json) = (&content.excerpt, json!({ "size": content.excerpt.total }));
        put_excerpt(context, &mut json, "text", read, false, max_chars.max(4));
        put(&mut json, "encoding", content.encoding);
        put(&mut json, "byte_order_mark", content.has_mark.then_some(true));
        Ok(with_next_offset(json, (read.end < read.total).then_some(read.end)))
    }

    async fn find(self, context: &Context<'_>) -> Result<Value> {
        let encoding = if let Form::Text(named) = self.form()? { named } else { None };
        let Self { action, path, recursive, pattern, contains, offset, limit, mut max_chars, .. } = self;
        let (recursive, skip, limit) = (recursive || action == Action::Search, offset as usize, limit as usize);
        let (mut found, _) =
            context.ask(FindFiles { path, recursive, pattern, contains, encoding, skip, limit }, 0).await?;
        // A tree with many binary files must not bury what was found.
        let mut room_for_left_out = max_chars / 8;
        let mut entries: Vec<_> = found.entries.iter().map(|entry| json!(entry)).collect();
        max_chars = max_chars.max(entries.first().map_or(0, json_chars) + 1);
        let has_more = fit(&mut entries, &mut max_chars, json_chars) || found.has_more;
        let mut json = json!({ "resolved": found.resolved, "entries": entries });
        let Remarks { listed, count } = found.left_out;
        put_list(&mut json, "left_out", &listed, count, &mut room_for_left_out);
        found
            .incomplete
            .extend((count > 0).then(|| format!("left_out has {count} that could not be searched in full")));
        put(&mut json, "incomplete_because", Some(found.incomplete.join("; ")).filter(|causes| !causes.is_empty()));
        Ok(with_next_offset(json, has_more.then_some(offset + entries.len() as u64)))
    }

    async fn change(self, context: &Context<'_>) -> Result<Value> {
        let form = self.form()?;
        let Self { action, path, append, overwrite, recursive, mut max_chars, .. } = self;
        let content = match (self.content, form) {
            (Some(content), Form::Bytes) => decode_base64(&content)?,
            (content, _) => content.unwrap_or_default().into_bytes(),
        };
        let change = match (action, self.to.unwrap_or_default()) {
            (Action::Write, _) => ChangeFile::Write { path, append, form },
            (Action::Delete, _) => ChangeFile::Delete { path, recursive },
            (Action::Copy, to) => ChangeFile::Copy { path, to, overwrite },
            (_, to) => ChangeFile::Move { path, to, overwrite },
        };
        let (changed, _) = context
            .desktop
            .call(change, &content, Duration::from_millis(FILE_WORK_MS), context.caller.progress)
            .await?;
        let mut json = json!({ "ok": true, "verified": changed.verified, "file": changed.file });
        put(&mut json, "encoding", changed.encoding);
        put(&mut json, "next", (changed.left_out.count > 0).then_some("not everything was copied; read left_out"));
        for (name, Remarks { listed, count }) in [("left_out", changed.left_out), ("not_kept", changed.not_kept)] {
            put_list(&mut json, name, &listed, count, &mut max_chars);
        }
        Ok(json)
    }
}
