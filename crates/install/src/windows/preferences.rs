//! `tray.json`, which says how the tray icon starts the user's server.

use deskglove_machines::paths::{Paths, make_private_folder};
use deskglove_machines::stored;
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_server::http::DEFAULT_PORT;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Serialize, Deserialize)]
pub struct Preferences {
    pub port: u16,
    /// The other flags for `deskglove serve`.
    pub flags: Vec<String>,
}

impl Preferences {
    fn file(paths: &Paths) -> PathBuf {
        paths.state.join("tray.json")
    }

    pub fn read(paths: &Paths) -> Result<Self> {
        Ok(stored::read(&Self::file(paths))?.unwrap_or(Self { port: DEFAULT_PORT, flags: Vec::new() }))
    }

    pub fn write(&self, paths: &Paths) -> Result<()> {
        make_private_folder(&paths.state).and_then(|()| stored::write(&Self::file(paths), self))
    }

    pub fn forget(paths: &Paths) -> Result<()> {
        let file = Self::file(paths);
        if file.exists() { std::fs::remove_file(&file).doing(format_args!("cannot remove {file:?}")) } else { Ok(()) }
    }
}
