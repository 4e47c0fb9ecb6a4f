//! Requests for a person who watches a desktop, or has taken it over.

use super::act::Button;
use crate::image::Tiles;
use crate::keys::{Chord, Modifier, keys_for_text};
use crate::{Error, Point, Result};
use serde::{Deserialize, Serialize};

/// The agent answers once the screen differs from `seen`, or with nothing after `wait_ms`.
#[derive(Debug, Serialize, Deserialize)]
pub struct WatchScreen {
    pub seen: Option<Tiles>,
    pub wait_ms: u64,
}

/// One piece of a person's input. A key goes down and up within one gesture, so that none can stay down. A button stays
/// as it was set.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Gesture {
    Move {
        to: Point,
    },
    Button {
        button: Button,
        down: bool,
        modifiers: Vec<Modifier>,
    },
    /// One notch on each axis whose value is not 0. Positive is right and down.
    Wheel {
        x: i32,
        y: i32,
        modifiers: Vec<Modifier>,
    },
    Keys {
        keys: String,
    },
    Text {
        text: String,
    },
}

impl Gesture {
    pub fn chords(&self) -> Result<Vec<Chord>> {
        match self {
            Self::Keys { keys } => {
                Ok(vec![Chord::parse(keys).map_err(|problem| Error::invalid("the combination", problem))?])
            }
            Self::Text { text } => keys_for_text(text).map_err(|problem| Error::invalid("the text", problem)),
            _ => Ok(Vec::new()),
        }
    }
}

/// Input that is neither checked nor read back, since the person sees where it goes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Steer(pub Vec<Gesture>);
