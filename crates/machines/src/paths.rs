//! Where the config and the state live.

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use std::path::PathBuf;

#[derive(Debug, Clone)]
pub struct Paths {
    pub config_file: PathBuf,
    /// The config that other servers read, even if this server was told to read another file.
    pub usual_config_file: PathBuf,
    pub state: PathBuf,
}

impl Paths {
    pub fn from_environment() -> Result<Self> {
        if let Some(home) = std::env::var_os("DESKGLOVE_HOME").filter(|home| !home.is_empty()) {
            let home = std::path::absolute(home).doing("cannot resolve DESKGLOVE_HOME")?;
            return Ok(Self::new(home.join("config.toml"), home.join("state")));
        }
        let folders = directories::ProjectDirs::from("", "", "deskglove")
            .ok_or_else(|| Error::failed("this user has no home folder").next("set DESKGLOVE_HOME"))?;
        let state = folders.state_dir().unwrap_or(folders.data_local_dir()).to_owned();
        Ok(Self::new(folders.config_dir().join("config.toml"), state))
    }

    fn new(config_file: PathBuf, state: PathBuf) -> Self {
        Self { usual_config_file: config_file.clone(), config_file, state }
    }
}

/// Makes a folder, and those above it, that only this user can open.
pub fn make_private_folder(path: &std::path::Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).doing(format_args!("cannot create {}", path.display()))
}
