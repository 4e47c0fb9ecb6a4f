//! The settings of a sandbox, and its table in the config.

use crate::driver::Table;
use crate::driver::table::{self, DisplayName, Key, value, within};
use crate::settings::{Display, USUAL_SCREEN};
use crate::toml_file::Problem;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::PathBuf;

const USUAL_TMP_MB: u32 = 1024;
/// At the least, `/tmp` must hold a new agent beside the old one.
const TMP_MB: RangeInclusive<u32> = 160..=1_048_576;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    /// The size in real pixels, whatever the display's scale.
    pub screen: (u16, u16),
    #[serde(default)]
    pub display: Display,
    pub network: bool,
    /// Host paths that appear, read-only, under the same name inside.
    pub mounts: Vec<PathBuf>,
    /// Ports of the host's loopback interface that appear inside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    pub isolate: bool,
    /// The size of each of the sandbox's folders that lie in memory.
    #[serde(default = "usual_tmp_mb")]
    pub tmp_mb: u32,
}

fn usual_tmp_mb() -> u32 {
    USUAL_TMP_MB
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            screen: USUAL_SCREEN,
            display: Display::X11,
            network: false,
            mounts: Vec::new(),
            ports: Vec::new(),
            isolate: true,
            tmp_mb: USUAL_TMP_MB,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Keys {
    screen: Key<String>,
    display: Key<DisplayName>,
    scale: Key<f64>,
    network: Key<bool>,
    mounts: Key<Vec<PathBuf>>,
    ports: Key<Vec<i64>>,
    isolate: Key<bool>,
    tmp_mb: Key<u32>,
}

impl SandboxSettings {
    pub fn read(table: &Table) -> Result<Self, Problem> {
        let keys: Keys = table.read()?;
        let (screen, display) = (table::screen(keys.screen)?, table::display(keys.display, keys.scale)?);
        let isolate = value(keys.isolate).unwrap_or(true);
        if let Some(network) = keys.network.as_ref().filter(|network| !isolate && !network.get_ref()) {
            return Err(Problem(network.span(), "with `isolate = false` the network cannot be taken away".into()));
        }
        if let Some(size) = keys.tmp_mb.as_ref().filter(|_| !isolate) {
            return Err(Problem(size.span(), "with `isolate = false` the sandbox uses the host's /tmp".into()));
        }
        Ok(Self {
            screen,
            display,
            network: value(keys.network).unwrap_or(!isolate),
            mounts: value(keys.mounts).iter().flatten().map(|mount| table.resolve(mount)).collect(),
            ports: table::ports(keys.ports)?,
            isolate,
            tmp_mb: within("tmp_mb", keys.tmp_mb, TMP_MB)?.unwrap_or(USUAL_TMP_MB),
        })
    }
}
