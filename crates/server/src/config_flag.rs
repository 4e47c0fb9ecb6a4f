//! The flags that say which desktops there are, which the commands that build a server share.

use anyhow::Result;
use clap::Args;
use deskglove_machines::catalog::Catalog;
use deskglove_machines::config::{Config, parse_port};
use deskglove_machines::paths::Paths;
use std::path::{Path, PathBuf};

#[derive(Args, Clone, Default)]
pub struct ConfigFlag {
    /// Read this file in place of the usual config.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub struct PortsFlag {
    /// Make this port of the host's loopback interface, such as a dev server's, appear in sandboxes; can be repeated
    #[arg(long, value_name = "PORT", value_delimiter = ',', value_parser = parse_port)]
    pub sandbox_port: Vec<u16>,
}

impl ConfigFlag {
    /// The file that the flag names, if it was given.
    pub fn file(&self) -> Option<&Path> {
        self.config.as_deref()
    }

    pub fn load(&self) -> Result<(Config, Paths)> {
        let mut paths = Paths::from_environment()?;
        let config = Config::load(self.file(), &paths.config_file)?;
        paths.config_file = self.config.clone().unwrap_or(paths.config_file);
        Ok((config, paths))
    }

    /// Loads the config, and returns the desktops that it describes.
    pub fn catalog(&self) -> Result<Catalog> {
        self.load().map(|(config, paths)| Catalog::new(config, paths))
    }
}
