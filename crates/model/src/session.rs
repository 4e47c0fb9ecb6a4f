//! The state of a desktop's login session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub locked: bool,
    /// An elevation prompt has the screen. Only Windows has one.
    pub secure_desktop: bool,
    /// The screen shows another virtual terminal. Only Linux has those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub switched_away: bool,
    /// The console shows another session, as with Remote Desktop or Hyper-V's enhanced session mode.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
}

impl Session {
    /// Says why the session's windows cannot be operated, if they cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        let obstacles = [
            (self.switched_away, "the screen shows another virtual terminal"),
            (self.locked, "the session is locked"),
            (self.secure_desktop, "an elevation prompt has the screen"),
        ];
        obstacles.into_iter().find_map(|(holds, obstacle)| holds.then_some(obstacle))
    }
}
