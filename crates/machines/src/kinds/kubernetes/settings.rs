//! The settings of a cluster and of a pod, and their table in the config.

use crate::driver::Table;
use crate::driver::table::{self, DisplayName, Key, value, within};
use crate::settings::{CPUS, Display, MEMORY_MB, USUAL_SCREEN};
use crate::toml_file::Problem;
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use toml::Spanned;

const DISK_GB: RangeInclusive<u32> = 1..=4096;
const DEADLINE_MINUTES: RangeInclusive<u32> = 1..=30 * 24 * 60;
const START_TIMEOUT_S: RangeInclusive<u32> = 1..=3600;
const MAX_NAMESPACE_CHARS: usize = 63;

/// Each setting that is `None` takes the value that kubectl would take.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterSettings {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PodSettings {
    pub image: String,
    pub screen: (u16, u16),
    pub display: Display,
    pub network: bool,
    pub memory_mb: u32,
    pub cpus: u32,
    pub disk_gb: u32,
    pub deadline_minutes: u32,
    pub start_timeout_s: u32,
}

impl PodSettings {
    pub fn new(image: String) -> Self {
        Self {
            image,
            screen: USUAL_SCREEN,
            display: Display::X11,
            network: false,
            memory_mb: 1024,
            cpus: 2,
            disk_gb: 8,
            deadline_minutes: 8 * 60,
            start_timeout_s: 300,
        }
    }
}

/// The error completes a sentence that starts with the setting's name.
pub fn parse_namespace(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')) && text.trim_matches('-') == text;
    if is_plain && (1..=MAX_NAMESPACE_CHARS).contains(&text.len()) {
        return Ok(text.into());
    }
    Err(format!("must be 1 to {MAX_NAMESPACE_CHARS} lower-case letters, digits and inner hyphens"))
}

#[derive(Deserialize)]
pub(super) struct Keys {
    image: Key<String>,
    screen: Key<String>,
    display: Key<DisplayName>,
    scale: Key<f64>,
    network: Key<bool>,
    memory_mb: Key<u32>,
    cpus: Key<u32>,
    kubeconfig: Key<PathBuf>,
    context: Key<String>,
    namespace: Key<String>,
    disk_gb: Key<u32>,
    deadline_minutes: Key<u32>,
    start_timeout_s: Key<u32>,
}

pub fn read(table: &Table) -> Result<(ClusterSettings, PodSettings), Problem> {
    let keys: Keys = table.read()?;
    let (screen, display) = (table::screen(keys.screen)?, table::display(keys.display, keys.scale)?);
    let image = value(keys.image).filter(|image| !image.trim().is_empty());
    let usual = PodSettings::new(image.ok_or_else(|| table.lacks("an image, by its name in a registry"))?);
    let parse = |text: Spanned<String>| {
        parse_namespace(text.get_ref()).map_err(|problem| Problem(text.span(), format!("namespace {problem}")))
    };
    let cluster = ClusterSettings {
        kubeconfig: value(keys.kubeconfig).map(|path| table.resolve(path)),
        context: value(keys.context),
        namespace: keys.namespace.map(parse).transpose()?,
    };
    let pod = PodSettings {
        screen,
        display,
        network: value(keys.network).unwrap_or(usual.network),
        memory_mb: within("memory_mb", keys.memory_mb, MEMORY_MB)?.unwrap_or(usual.memory_mb),
        cpus: within("cpus", keys.cpus, CPUS)?.unwrap_or(usual.cpus),
        disk_gb: within("disk_gb", keys.disk_gb, DISK_GB)?.unwrap_or(usual.disk_gb),
        deadline_minutes: within("deadline_minutes", keys.deadline_minutes, DEADLINE_MINUTES)?
            .unwrap_or(usual.deadline_minutes),
        start_timeout_s: within("start_timeout_s", keys.start_timeout_s, START_TIMEOUT_S)?
            .unwrap_or(usual.start_timeout_s),
        ..usual
    };
    Ok((cluster, pod))
}
