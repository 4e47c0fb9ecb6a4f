//! The folder `created` in the state. It has one folder for each desktop that stays until a caller deletes it. Each of
//! those appears and goes by one rename, so no server ever sees half a desktop.

use crate::driver::CreateRequest;
use crate::folder::{self, blame_a_full_disk};
use crate::settings::TaggedSettings;
use crate::stored;
use crate::transient::{self, Staging};
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use tracing::debug;

pub const DEFINITION_FILE: &str = "desktop.json";
/// The prefix of a folder on its way in or out. No desktop's name starts with a dot.
const UNFINISHED: &str = ".unfinished-";
const ID_PREFIX: &str = "created ";
const ID_DIGITS: usize = 16;
const MAX_SALVAGED_BYTES: usize = 64 << 10;
const MAX_CREATED: usize = 256;

/// The content of [`DEFINITION_FILE`].
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// The id tells this desktop from an earlier one of the same name.
    pub id: String,
    pub settings: TaggedSettings,
}

impl Definition {
    pub fn new(name: &str, settings: TaggedSettings) -> Self {
        Self { name: name.into(), id: format!("{ID_PREFIX}{:0ID_DIGITS$x}", fastrand::u64(..)), settings }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        folder::check_format(folder)?;
        let path = folder.join(DEFINITION_FILE);
        let definition: Self = stored::read(&path)?.ok_or_else(|| Error::failed(format!("{path:?} is missing")))?;
        if definition.name.to_lowercase() != folder_name(folder) {
            return Err(Error::failed(format!("{path:?} names {}, and its folder does not", quoted(&definition.name))));
        }
        Ok(definition)
    }
}

pub fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Looks for the id in a definition that cannot be used. The record of a desktop's owner is found by that id, so with
/// it an owner or a person's hold still counts.
pub fn salvage_id(folder: &Path) -> String {
    let search = || {
        let file = deskglove_files::open_regular(&folder.join(DEFINITION_FILE)).ok()?;
        let bytes = deskglove_files::read_up_to(file, MAX_SALVAGED_BYTES).ok()?;
        let is_id = |word: &&str| word.strip_prefix(ID_PREFIX).is_some_and(|digits| digits.len() == ID_DIGITS);
        String::from_utf8_lossy(&bytes).split('"').find(is_id).map(Into::into)
    };
    search().unwrap_or_else(|| format!("{ID_PREFIX}{}", folder_name(folder)))
}

pub struct Store {
    path: PathBuf,
}

impl Store {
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

    /// The folders of the created desktops. Nothing is cached, since any server may change them.
    pub fn desktops(&self) -> impl Iterator<Item = PathBuf> {
        self.folders(|name| !name.starts_with('.'))
    }

    pub fn check_limit(&self) -> Result<()> {
        if self.desktops().count() < MAX_CREATED {
            return Ok(());
        }
        Err(Error::new(Code::LimitExceeded, format!("{MAX_CREATED} desktops were created already"))
            .next(Advice::DeleteDesktop))
    }

    fn hidden_path(&self) -> PathBuf {
        self.path.join(format!("{UNFINISHED}{:016x}", fastrand::u64(..)))
    }

    /// Makes the desktop in a hidden folder, and then puts it in place. The folder first gets a copy of the request's
    /// source. `finish` may then add to it, and returns the settings to store.
    pub async fn create(
        &self,
        request: &CreateRequest<'_>,
        finish: impl FnOnce(&Path) -> Result<TaggedSettings>,
    ) -> Result<()> {
        let staging = Staging::new(self.hidden_path()).map_err(|error| blame_a_full_disk(&self.path, error))?;
        let fill = async {
            if let Some(source) = request.from {
                source.copy_into(&staging.path).await?;
            }
            let definition = Definition::new(request.name, finish(&staging.path)?);
            if self.place(&staging.path, &definition)? { Ok(()) } else { Err(request.name_is_taken()) }
        };
        fill.await.inspect_err(|_| staging.discard()).map_err(|error| blame_a_full_disk(&self.path, error))
    }

    /// Hides a desktop that is to be removed, by one rename.
    pub fn withdraw(&self, folder: &Path) -> io::Result<Staging> {
        Staging::adopt(folder, self.hidden_path())
    }

    /// Removes the hidden folders whose sweeper processes have died too, as in a power cut.
    pub fn sweep(&self) {
        let unfinished = self.folders(|name| name.starts_with(UNFINISHED));
        unfinished.filter_map(|path| transient::abandoned(&path)).for_each(transient::remove_in_background);
    }

    /// Turns a transient folder into the desktop of `definition`, by one rename. Returns `false` if the name is taken.
    pub fn place(&self, folder: &Path, definition: &Definition) -> Result<bool> {
        crate::paths::make_private_folder(&self.path)?;
        stored::write(&folder.join(DEFINITION_FILE), definition)?;
        let destination = self.folder_of(&definition.name);
        match renameat_with(CWD, folder, CWD, &destination, RenameFlags::NOREPLACE).map_err(io::Error::from) {
            Ok(()) => transient::make_lasting(&destination),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
            Err(error) => return Err(Error::io("cannot put the new desktop in place", &error)),
        }
        debug!(id = definition.id, kind = definition.settings.kind, "stored a created desktop");
        Ok(true)
    }
}
