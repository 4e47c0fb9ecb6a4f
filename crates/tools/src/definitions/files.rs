use crate::parts::files::{FILE_WORK_MS, NOT_ALL_COPIED};
use crate::parts::paging::{ListRoom, excerpt_text, fit_page, go_on_at};
use crate::prelude::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_model::encoding::Encoding;
use deskglove_model::protocol::files::{ChangeFile, FileInfo, FindFiles, Form, FoundFile, ReadFile};
use deskglove_model::protocol::transfer::{Remark, Remarks};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    Read,
    Write,
    Copy,
    Move,
    Delete,
    List,
    Search,
}

/// Read, write, copy, move, delete, list or search files on a desktop, without a shell. A change is read back.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Files {
    pub action: FileAction,
    /// ~ and variables are expanded.
    pub path: String,
    /// copy, move: the new path in full.
    pub to: Option<String>,
    /// write.
    #[schemars(length(max = 4_000_000))]
    pub content: Option<String>,
    /// read, write, search: base64, or a name such as windows-1252. Default: text, by its byte order mark or as UTF-8.
    pub encoding: Option<String>,
    /// write.
    #[serde(default)]
    pub append: bool,
    /// copy, move.
    #[serde(default)]
    pub overwrite: bool,
    /// delete, list.
    #[serde(default)]
    pub recursive: bool,
    /// list, search: a glob such as "*.log", in any case.
    pub pattern: Option<String>,
    /// search: text that a file must hold.
    pub contains: Option<String>,
    /// read: bytes to skip. list, search: entries.
    #[serde(default)]
    pub offset: u64,
    /// list, search.
    #[serde(default = "default_of::<200>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum FilesOutput {
    Read(FileText),
    Found(FoundEntries),
    Changed(Box<ChangedFile>),
}

/// For read, one page of the file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileText {
    pub size: u64,
    pub text: String,
    /// Absent for base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<OwnText>")]
    pub encoding: Option<Encoding>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub byte_order_mark: bool,
    /// Null at the end.
    pub next_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

/// For list and search, one page of the entries.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundEntries {
    pub resolved: String,
    pub entries: Vec<FoundFile>,
    /// What could not be searched in full, and so may match too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<Remark>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out_count: Option<usize>,
    /// `left_out` was cut.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_because: Option<String>,
    /// Null at the end.
    pub next_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

/// For a change, the file as it was read back.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub ok: bool,
    pub verified: Option<bool>,
    pub file: FileInfo,
    /// For a write of text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<OwnText>")]
    pub encoding: Option<Encoding>,
    /// What a copy or move did not take along.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<Remark>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out_count: Option<usize>,
    /// The attributes that a copy or move did not keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_kept: Option<Vec<Remark>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_kept_count: Option<usize>,
    /// A list was cut, and is shorter than its count.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

fn decode_base64(content: &str) -> Result<Vec<u8>> {
    let unwrapped = content.replace(char::is_whitespace, "");
    BASE64_STANDARD.decode(unwrapped).map_err(|_| Error::invalid("content", "is not base64"))
}

impl Definition for Files {
    type Output = FilesOutput;
    const NAME: &str = "vm_files";
    const TITLE: &str = "Work with files";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::System;

    fn changes(&self) -> bool {
        !matches!(self.action, FileAction::Read | FileAction::List | FileAction::Search)
    }

    fn check(&self) -> Result<()> {
        use FileAction::*;
        // A delete that ignored its pattern would take more than was meant.
        let uses: [(&str, bool, &[FileAction]); 5] = [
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

    fn decoded_argument(&self) -> Option<(&'static str, Vec<u8>)> {
        let content = self.content.as_deref().filter(|_| matches!(self.form(), Ok(Form::Bytes)))?;
        Some(("content", decode_base64(content).ok()?))
    }

    fn reading(call: &CallRecord) -> Option<Reading> {
        call.output::<FileText>().filter(|read| read.encoding.is_some()).map(|read| Reading::File(read.text))
    }
}

impl DesktopTool for Files {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        use FileAction::*;
        Ok(match self.action {
            Read => FilesOutput::Read(self.read(context).await?),
            List | Search => FilesOutput::Found(self.find(context).await?),
            Write | Copy | Move | Delete => FilesOutput::Changed(self.change(context).await?.into()),
        })
    }
}

impl Files {
    fn form(&self) -> Result<Form> {
        Ok(match self.encoding.as_deref().map(str::to_lowercase).as_deref() {
            Some("base64") => Form::Bytes,
            None | Some("text") => Form::Text(None),
            Some(name) => Form::Text(Some(Encoding::named(name)?)),
        })
    }

    async fn read(self, context: &Context<'_>) -> Result<FileText> {
        let (form, Self { path, offset, max_chars, .. }) = (self.form()?, self);
        let (content, _) = context.ask(ReadFile { path, offset, max_chars, form }, 0).await?;
        let next_offset = (content.excerpt.end < content.excerpt.total).then_some(content.excerpt.end);
        Ok(FileText {
            size: content.excerpt.total,
            text: excerpt_text(context, &content.excerpt, false, max_chars.max(4)),
            encoding: content.encoding,
            byte_order_mark: content.has_mark,
            next_offset,
            next: go_on_at::<Self>(next_offset),
        })
    }

    async fn find(self, context: &Context<'_>) -> Result<FoundEntries> {
        let encoding = if let Form::Text(named) = self.form()? { named } else { None };
        let Self { action, path, recursive, pattern, contains, offset, limit, max_chars, .. } = self;
        let (recursive, skip, limit) = (recursive || action == FileAction::Search, offset as usize, limit as usize);
        let (mut found, _) =
            context.ask(FindFiles { path, recursive, pattern, contains, encoding, skip, limit }, 0).await?;
        let has_more = fit_page(&mut found.entries, max_chars) || found.has_more;
        let next_offset = has_more.then_some(offset + found.entries.len() as u64);
        // A tree with many binary files must not bury what was found.
        let mut room = ListRoom::new(max_chars / 8);
        let (left_out, left_out_count) = room.take(found.left_out.listed, found.left_out.count);
        found
            .incomplete
            .extend(left_out_count.map(|count| format!("left_out has {count} that could not be searched in full")));
        Ok(FoundEntries {
            resolved: found.resolved,
            entries: found.entries,
            left_out,
            left_out_count,
            truncated: room.was_cut,
            incomplete_because: Some(found.incomplete.join("; ")).filter(|causes| !causes.is_empty()),
            next_offset,
            next: go_on_at::<Self>(next_offset),
        })
    }

    async fn change(self, context: &Context<'_>) -> Result<ChangedFile> {
        let form = self.form()?;
        let Self { action, path, append, overwrite, recursive, max_chars, .. } = self;
        let content = match (self.content, form) {
            (Some(content), Form::Bytes) => decode_base64(&content)?,
            (content, _) => content.unwrap_or_default().into_bytes(),
        };
        let change = match (action, self.to.unwrap_or_default()) {
            (FileAction::Write, _) => ChangeFile::Write { path, append, form },
            (FileAction::Delete, _) => ChangeFile::Delete { path, recursive },
            (FileAction::Copy, to) => ChangeFile::Copy { path, to, overwrite },
            (_, to) => ChangeFile::Move { path, to, overwrite },
        };
        let (timeout, mut room) = (Duration::from_millis(FILE_WORK_MS), ListRoom::new(max_chars));
        let (changed, _) = context.desktop.call(change, &content, timeout, context.caller.progress).await?;
        let [(left_out, left_out_count), (not_kept, not_kept_count)] =
            [changed.left_out, changed.not_kept].map(|Remarks { listed, count }| room.take(listed, count));
        Ok(ChangedFile {
            ok: true,
            verified: changed.verified,
            file: changed.file,
            encoding: changed.encoding,
            left_out,
            left_out_count,
            not_kept,
            not_kept_count,
            truncated: room.was_cut,
            next: left_out_count.map(|_| NOT_ALL_COPIED.into()),
        })
    }
}
