//! The settings of each kind of desktop. An error here completes a sentence that starts with the setting's name.

use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::PathBuf;

const MAX_NAME_CHARS: usize = 64;
const SCREEN_SIDES: RangeInclusive<u16> = 200..=8192;
pub(super) const USUAL_SCREEN: (u16, u16) = (1280, 800);
pub(super) const SCALES: RangeInclusive<f64> = 1.0..=4.0;
pub const MEMORY_MB: RangeInclusive<u32> = 128..=1_048_576;
pub(super) const USUAL_TMP_MB: u32 = 1024;
/// `/tmp` must hold a new agent beside the old one.
pub(super) const TMP_MB: RangeInclusive<u32> = 160..=1_048_576;
pub const CPUS: RangeInclusive<u32> = 1..=128;
pub(super) const DISK_GB: RangeInclusive<u32> = 1..=4096;
pub(super) const DEADLINE_MINUTES: RangeInclusive<u32> = 1..=30 * 24 * 60;
pub(super) const START_TIMEOUT_S: RangeInclusive<u32> = 1..=3600;
const MAX_NAMESPACE_CHARS: usize = 63;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    Local,
    Sandbox(SandboxSettings),
    /// Run in the config's folder.
    Command {
        words: Vec<String>,
        folder: PathBuf,
    },
    Qemu(QemuSettings),
    Libvirt(LibvirtSettings),
    Hyperv(HypervSettings),
    Kubernetes(KubernetesSettings),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Display {
    #[default]
    X11,
    Wayland {
        scale: f64,
    },
}

impl Display {
    /// The name under which this kind is listed.
    pub fn facts(self) -> Vec<(String, serde_json::Value)> {
        match self {
            Self::X11 => Vec::new(),
            Self::Wayland { scale } => vec![("display".into(), "wayland".into()), ("scale".into(), scale.into())],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    /// In pixels, whatever the scale.
    pub screen: (u16, u16),
    #[serde(default)]
    pub display: Display,
    pub network: bool,
    /// Host paths that appear, read-only, under the same name inside.
    pub mounts: Vec<PathBuf>,
    pub isolate: bool,
    /// The size of each folder that lies in memory.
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
            isolate: true,
            tmp_mb: USUAL_TMP_MB,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Firmware {
    Bios,
    Uefi,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QemuSettings {
    pub image: PathBuf,
    pub memory_mb: u32,
    pub cpus: u32,
    pub screen: (u16, u16),
    pub network: bool,
    /// `None` uses it where it works.
    pub kvm: Option<bool>,
    pub firmware: Firmware,
    pub agent: Option<PathBuf>,
}

impl QemuSettings {
    pub fn new(image: PathBuf) -> Self {
        Self {
            image,
            memory_mb: 2048,
            cpus: 2,
            screen: USUAL_SCREEN,
            network: false,
            kvm: None,
            firmware: Firmware::Bios,
            agent: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LibvirtSettings {
    /// `None` is virsh's own default.
    pub uri: Option<String>,
    pub domain: String,
    pub agent: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HypervSettings {
    /// The VM's name in Hyper-V, or its id.
    pub name: String,
    pub agent: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KubernetesSettings {
    pub cluster: ClusterSettings,
    pub pod: PodSettings,
}

/// Each `None` is what kubectl would take.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

pub fn parse_namespace(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')) && text.trim_matches('-') == text;
    if is_plain && (1..=MAX_NAMESPACE_CHARS).contains(&text.len()) {
        return Ok(text.into());
    }
    Err(format!("must be 1 to {MAX_NAMESPACE_CHARS} lower-case letters, digits and inner hyphens"))
}

pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain =
        name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
    if is_plain && name.chars().count() <= MAX_NAME_CHARS {
        return Ok(());
    }
    Err(format!(
        "starts with a letter or digit, may also hold spaces and -_., and has at most {MAX_NAME_CHARS} characters"
    ))
}

pub fn parse_screen(text: &str) -> Result<(u16, u16), String> {
    let side = |side: &str| side.trim().parse().ok().filter(|side| SCREEN_SIDES.contains(side));
    let size = text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    let (least, most) = SCREEN_SIDES.into_inner();
    size.ok_or_else(|| format!("must look like \"1280x800\", with each side from {least} to {most}"))
}
