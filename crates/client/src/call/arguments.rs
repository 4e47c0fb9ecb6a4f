//! A tool's arguments from the command line. Values stay text, and the server reads them by the tool's schema.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use std::io::Read;

const MAX_FILE_BYTES: usize = 16 << 20;

fn read_object(source: impl Read, name: &str) -> Result<Map<String, Value>> {
    let bytes =
        deskglove_files::read_up_to(source, MAX_FILE_BYTES + 1).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "{name} is over 16 MiB");
    // The file may be in UTF-16, which PowerShell writes.
    let text = deskglove_model::encoding::unicode_text(&bytes)
        .with_context(|| format!("{name} is not Unicode text; save it as UTF-8"))?;
    serde_json::from_str(&text).with_context(|| format!("{name} must hold one JSON object"))
}

/// A later word overrides an earlier one.
pub fn parse(words: &[String]) -> Result<Map<String, Value>> {
    let mut arguments = Map::new();
    for (position, word) in (1..).zip(words) {
        match (word.strip_prefix('@'), word.split_once('=')) {
            _ if word == "-" => arguments.extend(read_object(std::io::stdin(), "standard input")?),
            (Some(path), _) => arguments
                .extend(read_object(std::fs::File::open(path).with_context(|| format!("cannot open {path}"))?, path)?),
            (_, Some((name, value))) if !name.is_empty() => _ = arguments.insert(name.into(), value.into()),
            _ => bail!("argument {position} must be key=value, @file.json or -"),
        }
    }
    Ok(arguments)
}
