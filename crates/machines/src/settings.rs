//! The settings that several kinds of desktop share. An error here completes a sentence that starts with the setting's name.

use deskglove_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::ops::RangeInclusive;

const MAX_NAME_CHARS: usize = 64;
const SCREEN_SIDES: RangeInclusive<u16> = 200..=8192;
pub const USUAL_SCREEN: (u16, u16) = (1280, 800);
pub const SCALES: RangeInclusive<f64> = 1.0..=4.0;
pub const MEMORY_MB: RangeInclusive<u32> = 128..=1_048_576;
pub const CPUS: RangeInclusive<u32> = 1..=128;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Display {
    #[default]
    X11,
    Wayland {
        scale: f64,
    },
}

#[derive(Serialize)]
struct DisplayFacts {
    display: &'static str,
    scale: f64,
}

impl Display {
    /// What a list of desktops shows of the display. It leaves out the usual one.
    pub fn facts(self) -> impl Serialize {
        match self {
            Self::X11 => None,
            Self::Wayland { scale } => Some(DisplayFacts { display: "wayland", scale }),
        }
    }
}

/// The settings of any kind beside the name of that kind, as a created desktop stores them and a VM's keeper gets them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaggedSettings {
    pub kind: String,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

impl TaggedSettings {
    pub fn new(kind: &str, settings: &impl Serialize) -> Result<Self> {
        let fields = serde_json::to_value(settings).and_then(serde_json::from_value);
        let fields = fields.map_err(|error| Error::failed(format!("cannot encode the settings: {error}")))?;
        Ok(Self { kind: kind.into(), fields })
    }

    pub fn read<S: DeserializeOwned>(&self) -> serde_json::Result<S> {
        S::deserialize(&self.fields)
    }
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
