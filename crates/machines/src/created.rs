//! The state's folder `created`, which holds one folder for each desktop that stays until it is deleted.

use crate::config::Kind;
use crate::transient::{self, Staging};
use crate::{folder, stored};
use deskglove_model::text::quoted;
use deskglove_model::{Error, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};

const RECORD_FILE: &str = "desktop.json";
/// No desktop's name starts with a dot.
const UNFINISHED: &str = ".unfinished-";
const ID_PREFIX: &str = "created ";
const ID_DIGITS: usize = 16;
const MAX_SALVAGED_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// Tells it from an earlier one of the same name.
    pub id: String,
    pub settings: Kind,
}

impl Record {
    pub fn new(name: &str, settings: Kind) -> Self {
        Self { name: name.into(), id: format!("{ID_PREFIX}{:0ID_DIGITS$x}", fastrand::u64(..)), settings }
    }
}

pub struct Entry {
    pub folder: PathBuf,
    pub name: String,
    pub id: String,
    /// The error says why its record cannot be used.
    pub settings: Result<Kind>,
}

impl Entry {
    /// `None` if the folder has gone meanwhile.
    fn read(folder: PathBuf) -> Option<Self> {
        let name = folder.file_name()?.to_string_lossy().into_owned();
        match read_record(&folder, &name) {
            Ok(Record { name, id, settings }) => Some(Self { folder, name, id, settings: Ok(settings) }),
            Err(_) if folder.symlink_metadata().is_err() => None,
            Err(error) => {
                let id = salvage_id(&folder).unwrap_or_else(|| format!("{ID_PREFIX}{name}"));
                let advice = format!(
                    "ask the user to mend {RECORD_FILE}, or to save what they need from {folder:?} and remove that folder"
                );
                let error = Error { next: error.next.clone().or(Some(advice.into())), ..error };
                Some(Self { folder, name, id, settings: Err(error) })
            }
        }
    }
}

fn read_record(folder: &Path, folder_name: &str) -> Result<Record> {
    folder::check_format(folder)?;
    let path = folder.join(RECORD_FILE);
    let record: Record = stored::read(&path)?.ok_or_else(|| Error::failed(format!("{path:?} is missing")))?;
    let problem = match record.settings {
        _ if record.name.to_lowercase() != folder_name => {
            format!("names {}, and its folder does not", quoted(&record.name))
        }
        Kind::Sandbox(_) | Kind::Qemu(_) => return Ok(record),
        _ => "describes neither a sandbox nor a qemu VM".into(),
    };
    Err(Error::failed(format!("{path:?} {problem}")))
}

/// The owner's record is found by the id, so with it an owner or a person's hold still counts.
fn salvage_id(folder: &Path) -> Option<String> {
    let file = deskglove_files::open_regular(&folder.join(RECORD_FILE)).ok()?;
    let bytes = deskglove_files::read_up_to(file, MAX_SALVAGED_BYTES).ok()?;
    let is_id = |word: &&str| word.strip_prefix(ID_PREFIX).is_some_and(|digits| digits.len() == ID_DIGITS);
    String::from_utf8_lossy(&bytes).split('"').find(is_id).map(Into::into)
}

pub struct Shelf {
    pub path: PathBuf,
}

impl Shelf {
    pub fn in_state(state: &Path) -> Self {
        Self { path: state.join("created") }
    }

    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.path.join(name.to_lowercase())
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder_of(name).symlink_metadata().is_ok()
    }

    fn folders(&self, has_name: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
        let entries = std::fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter(move |entry| has_name(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
    }

    /// As they are at this moment, since any server may change them.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.folders(|name| !name.starts_with('.')).filter_map(Entry::read).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries
    }

    fn hidden_path(&self) -> PathBuf {
        self.path.join(format!("{UNFINISHED}{:016x}", fastrand::u64(..)))
    }

    /// A hidden folder in which to make a desktop.
    pub fn stage(&self) -> Result<Staging> {
        Staging::new(self.hidden_path())
    }

    /// Hides a desktop that is to be removed, by one rename.
    pub fn withdraw(&self, folder: &Path) -> io::Result<Staging> {
        Staging::adopt(folder, self.hidden_path())
    }

    /// Removes the hidden folders whose sweepers have died too, as in a power cut.
    pub fn sweep(&self) {
        let unfinished = self.folders(|name| name.starts_with(UNFINISHED));
        unfinished.filter_map(|path| transient::abandoned(&path)).for_each(transient::remove_aside);
    }

    /// Makes a transient folder the desktop of `record`, by one rename. Returns `false` if the name is taken.
    pub fn place(&self, folder: &Path, record: &Record) -> Result<bool> {
        crate::paths::make_private_folder(&self.path)?;
        stored::write(&folder.join(RECORD_FILE), record)?;
        let destination = self.folder_of(&record.name);
        match renameat_with(CWD, folder, CWD, &destination, RenameFlags::NOREPLACE).map_err(io::Error::from) {
            Ok(()) => transient::make_lasting(&destination),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            Err(error) => return Err(Error::io("cannot put the new desktop in place", &error)),
        }
        Ok(true)
    }
}
