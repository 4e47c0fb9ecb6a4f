//! Which tools a server offers.

use super::{Access, Hints, Tool};
use deskglove_model::{Code, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Set {
    Desktop,
    Machine,
    System,
    Inspect,
    /// This set exists only with --dev, so it is not among `ALL`.
    Dev,
}

impl Set {
    pub const ALL: [Self; 4] = [Self::Desktop, Self::Machine, Self::System, Self::Inspect];

    pub fn name(self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Machine => "machine",
            Self::System => "system",
            Self::Inspect => "inspect",
            Self::Dev => "dev",
        }
    }
}

pub struct Offer {
    pub sets: Vec<Set>,
    pub read_only: bool,
}

impl Default for Offer {
    fn default() -> Self {
        Self { sets: vec![Set::Desktop, Set::Machine], read_only: false }
    }
}

impl Offer {
    pub(crate) fn check(&self, tool: &Tool) -> Result<()> {
        let refusal =
            |why: String, next: String| Err(Error::new(Code::NotAllowed, format!("{} {why}", tool.name)).next(next));
        if self.read_only && tool.access.can_write() {
            return refusal(
                "can change things, and this server is read-only".into(),
                "ask the user to start the server without --read-only".into(),
            );
        }
        if !self.sets.contains(&tool.set) {
            let set = tool.set.name();
            let next = match tool.set {
                Set::Dev => "ask the user to start the server with --dev".into(),
                _ => format!("ask the user to add {set} to the server's --tools"),
            };
            return refusal(format!("is in the tool set {set}, which is off"), next);
        }
        Ok(())
    }

    /// Sets are turned off to spare a model's attention. The viewer needs these three, whichever sets the model has.
    pub fn for_a_person(&self) -> Self {
        Self { sets: vec![Set::Desktop, Set::Machine, Set::Inspect], read_only: self.read_only }
    }

    pub fn hints(&self, tool: &Tool) -> Hints {
        // A read-only server loads no helper and starts no plugin.
        if self.read_only && tool.access == Access::Inspects { Access::Looks } else { tool.access }.hints()
    }
}
