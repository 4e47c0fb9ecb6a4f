//! Which tools a server offers.

use crate::table::Access;
use crate::{Hints, Tool};
use deskglove_model::text::{did_you_mean, quoted};
use deskglove_model::{Code, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Set {
    Desktop,
    Machine,
    System,
    Inspect,
    /// Only with --dev, so it is not among `ALL`.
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
    fn check(&self, tool: &Tool) -> Result<()> {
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

    /// The sets spare a model's attention, and the viewer needs these whichever the model has.
    pub fn for_a_person(&self) -> Self {
        Self { sets: vec![Set::Desktop, Set::Machine, Set::Inspect], read_only: self.read_only }
    }

    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        crate::all().iter().filter(|tool| self.check(tool).is_ok())
    }

    pub fn hints(&self, tool: &Tool) -> Hints {
        // A read-only server loads no helper and starts no plugin.
        if self.read_only && tool.access == Access::Inspects { Access::Looks } else { tool.access }.hints()
    }

    pub(crate) fn find(&self, name: &str) -> Result<&'static Tool> {
        let Some(tool) = Tool::named(name) else {
            let suggestion = did_you_mean(name, self.tools().map(|tool| tool.name));
            let name = quoted(deskglove_model::text::prefix(name, 100));
            return Err(Error::invalid("tool", format_args!("{name} does not exist{suggestion}"))
                .next("use a tool that the server lists"));
        };
        self.check(tool).map(|()| tool)
    }

    /// Keeps the parts of a piece of advice that name no tool which is off.
    pub(crate) fn fit_advice(&self, advice: &mut String) {
        let is_usable = |part: &&str| {
            let words = part.split(|c: char| !c.is_ascii_lowercase() && c != '_');
            let mut named = words.filter_map(Tool::named);
            named.all(|tool| self.check(tool).is_ok())
        };
        if !is_usable(&advice.as_str()) {
            let usable = advice.split(", or ").next().filter(is_usable);
            *advice = usable.unwrap_or("ask the user: this server does not offer the tool that would help").into();
        }
    }
}
