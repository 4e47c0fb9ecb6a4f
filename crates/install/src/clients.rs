//! Adds and removes deskglove's entry in an MCP client's config. The rest of the file stays exactly as it is written.

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use toml_edit::{DocumentMut, Item, Table};

const NAME: &str = "deskglove";
const BYTE_ORDER_MARK: &str = "\u{feff}";
const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, ValueEnum)]
pub enum Client {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    Cursor,
    #[value(alias = "code")]
    Vscode,
}

enum Edit<'a> {
    Add {
        command: &'a str,
        args: &'a [String],
    },
    /// With a program, the entry is removed only if it runs that program.
    Remove(Option<&'a Path>),
}

fn runs(command: Option<&str>, program: Option<&Path>) -> bool {
    program.is_none() || command.map(Path::new) == program
}

/// An existing entry keeps its other settings, such as `env`.
fn edit_json(text: &str, list: &str, edit: &Edit) -> Result<String> {
    let strict =
        ParseOptions { allow_missing_commas: false, allow_loose_object_property_names: false, ..Default::default() };
    let root = CstRootNode::parse(text, &strict)?;
    match *edit {
        Edit::Add { command, args } => {
            let servers = root.object_value_or_create().and_then(|top| top.object_value_or_create(list));
            let entry = servers.and_then(|servers| servers.object_value_or_create(NAME));
            let entry = entry.with_context(|| format!("{list}.{NAME}, or something around it, is no object"))?;
            ["url", "headers"].iter().filter_map(|name| entry.get(name)).for_each(|of_http| of_http.remove());
            let text = |text: &str| CstInputValue::String(text.into());
            let args = CstInputValue::Array(args.iter().map(|arg| text(arg)).collect());
            for (name, value) in [("type", text("stdio")), ("command", text(command)), ("args", args)] {
                match entry.get(name) {
                    Some(old) => old.set_value(value),
                    None => _ = entry.append(name, value),
                }
            }
        }
        Edit::Remove(program) => {
            let entry = root.object_value().and_then(|top| top.object_value(list)?.get(NAME));
            let command =
                || entry.as_ref()?.object_value()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok();
            if runs(command().as_deref(), program) {
                entry.into_iter().for_each(|entry| entry.remove());
            }
        }
    }
    Ok(root.to_string())
}

/// JavaScript writes half an emoji as an escape that the parser refuses. So if parsing fails, such escapes are
/// disguised and it is tried again.
fn edit_any_json(text: &str, list: &str, edit: &Edit) -> Result<String> {
    const HIDDEN: &str = r"\u0000surrogate";
    edit_json(text, list, edit).or_else(|error| match text.contains(HIDDEN) {
        true => Err(error),
        false => {
            edit_json(&text.replace(r"\ud", HIDDEN), list, edit).map(|new| new.replace(HIDDEN, r"\ud")).or(Err(error))
        }
    })
}

fn add_to_toml(mut document: DocumentMut, list: &str, command: &str, args: &[String]) -> Result<String> {
    let mut unwritten = Table::new();
    unwritten.set_implicit(true);
    // A new table comes last, after any trailing comments, so that each comment stays in the table that it was in.
    let (mut table, last_lines) = (Table::new(), document.trailing().as_str().unwrap_or_default().to_owned());
    table.set_position(Some(isize::MAX));
    if !last_lines.is_empty() {
        table.decor_mut().set_prefix(format!("{}\n\n", last_lines.strip_suffix('\n').unwrap_or(&last_lines)));
    }
    let servers = document.entry(list).or_insert(unwritten.into());
    let adds_a_table = !servers.is_inline_table() && servers.get(NAME).is_none();
    let new = if adds_a_table { table.into() } else { toml_edit::value(toml_edit::InlineTable::new()) };
    let entry = servers.as_table_like_mut().and_then(|servers| servers.entry(NAME).or_insert(new).as_table_like_mut());
    let entry = entry.with_context(|| format!("{list}.{NAME}, or something around it, is no table"))?;
    ["url", "bearer_token_env_var", "http_headers"].iter().for_each(|of_http| _ = entry.remove(of_http));
    entry.insert("command", toml_edit::value(command));
    entry.insert("args", toml_edit::value(args.iter().collect::<toml_edit::Array>()));
    adds_a_table.then(|| document.set_trailing(""));
    Ok(document.to_string())
}

/// Returns `None` if there is no such entry.
fn remove_from_toml(mut document: DocumentMut, list: &str, program: Option<&Path>) -> Option<String> {
    let (old, servers) = (document.to_string(), document.get_mut(list)?.as_table_like_mut()?);
    runs(servers.get(NAME)?.get("command").and_then(Item::as_str), program).then_some(())?;
    let (entry, mut new) = (servers.remove(NAME)?, document.to_string());
    // The parser counts the comments above a table as part of it, so they are put back.
    let above = entry.as_table().and_then(|table| table.decor().prefix()?.as_str()).filter(|above| above.contains('#'));
    if let Some(above) = above {
        let place = old.find(&format!("{above}[")).filter(|at| new.starts_with(&old[..*at]));
        new.insert_str(place.unwrap_or(new.len()), &format!("{}\n", above.trim_end()));
    }
    Some(new)
}

fn edit_toml(text: &str, list: &str, edit: &Edit) -> Result<String> {
    let document =
        text.replace("\r\n", "\n").parse().map_err(|error: toml_edit::TomlError| anyhow!("{}", error.message()))?;
    let edited = match *edit {
        Edit::Add { command, args } => Some(add_to_toml(document, list, command, args)?),
        Edit::Remove(program) => remove_from_toml(document, list, program),
    };
    Ok(edited.map_or(text.into(), |new| if text.contains("\r\n") { new.replace('\n', "\r\n") } else { new }))
}

/// Replaces a file by renaming, so that a crash leaves the old file or the new one. A symbolic link stays a link, and the
/// file keeps its permissions.
fn replace(path: &Path, text: &str) -> Result<()> {
    let real = if path.symlink_metadata().is_ok() { fs::canonicalize(path)? } else { path.into() };
    let (folder, old) = (real.parent().unwrap_or(&real), fs::metadata(&real).ok());
    ensure!(old.as_ref().is_none_or(|old| !old.permissions().readonly()), "it is read-only");
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(text.as_bytes()).and_then(|()| new.as_file().sync_all())?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        }
    }
    Ok(new.persist(real).map(drop)?)
}

impl Client {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
        }
    }

    /// Returns the client's config file that applies to all of the user's projects.
    fn file(self) -> Result<PathBuf> {
        let folders = directories::BaseDirs::new().context("this user has no home folder")?;
        let home = folders.home_dir();
        let moved = |variable| std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Ok(match self {
            Self::Claude => moved("CLAUDE_CONFIG_DIR").unwrap_or(home.into()).join(".claude.json"),
            Self::Codex => moved("CODEX_HOME").unwrap_or(home.join(".codex")).join("config.toml"),
            Self::Cursor => home.join(".cursor").join("mcp.json"),
            Self::Vscode => folders.config_dir().join("Code").join("User").join("mcp.json"),
        })
    }

    /// Returns whether the file changed.
    fn apply(self, edit: &Edit) -> Result<bool> {
        let path = self.file()?;
        let change = || {
            let mut bytes = Vec::new();
            if path.try_exists()? {
                let file = deskglove_files::open_regular(&path).map_err(|error| anyhow!(error.reason))?;
                bytes = deskglove_files::read_up_to(file, MAX_FILE_BYTES + 1)?;
            }
            ensure!(bytes.len() <= MAX_FILE_BYTES, "it is too large");
            let whole = String::from_utf8(bytes).map_err(|_| anyhow!("it is not UTF-8"))?;
            let (mark, old) =
                whole.split_at(if whole.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
            let new = match self {
                Self::Claude | Self::Cursor => edit_any_json(old, "mcpServers", edit),
                Self::Vscode => edit_any_json(old, "servers", edit),
                Self::Codex => edit_toml(old, "mcp_servers", edit),
            }?;
            (new != old).then(|| replace(&path, &format!("{mark}{new}"))).transpose().map(|written| written.is_some())
        };
        change().with_context(|| format!("{} was not changed", path.display()))
    }

    /// Returns the file that has the entry.
    pub(crate) fn add(self, program: &Path, args: &[String]) -> Result<PathBuf> {
        let command = program.to_str().context("this program's path is not Unicode")?;
        self.apply(&Edit::Add { command, args }).and_then(|_| self.file())
    }

    /// Returns whether there was an entry.
    pub(crate) fn remove(self, only_of: Option<&Path>) -> Result<bool> {
        self.apply(&Edit::Remove(only_of))
    }
}
