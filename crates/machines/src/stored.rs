//! Small JSON files in the state folder. Each is replaced by rename, so a crash leaves the old one or the new.

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, Write};
use std::path::Path;

const FORMAT_VERSION: u64 = 1;
pub(crate) const UPGRADE_ADVICE: &str = "ask the user to upgrade deskglove";
const MAX_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
struct Versioned {
    format_version: u64,
}

/// Returns `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.try_exists().doing(format_args!("cannot read {path:?}"))? {
        return Ok(None);
    }
    let damaged = |error: serde_json::Error| Error::failed(format!("{path:?} is damaged: {error}"));
    let bytes = deskglove_files::read_up_to(deskglove_files::open_regular(path)?, MAX_BYTES);
    let json: Value = serde_json::from_slice(&bytes.doing(format_args!("cannot read {path:?}"))?).map_err(damaged)?;
    match Versioned::deserialize(&json).ok().map(|stated| stated.format_version) {
        Some(FORMAT_VERSION) => {}
        Some(newer) if newer > FORMAT_VERSION => {
            let reason = format!("{path:?} has format version {newer}, and this deskglove reads {FORMAT_VERSION}");
            return Err(Error::failed(reason).next(UPGRADE_ADVICE));
        }
        _ => return Err(Error::failed(format!("{path:?} is damaged: it states no format version"))),
    }
    serde_json::from_value(json).map(Some).map_err(damaged)
}

/// `content` must be a structure, since the format version is added to it as a field.
pub fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let replace = || -> io::Result<()> {
        let (mut json, folder) = (serde_json::to_value(content)?, path.parent().unwrap_or(path));
        json.as_object_mut().map(|fields| fields.shift_insert(0, "format_version".into(), FORMAT_VERSION.into()));
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(format!("{json:#}\n").as_bytes()).and_then(|()| file.as_file().sync_data())?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().doing(format_args!("cannot write {path:?}"))
}
