//! What the tools that run programs share.

use crate::prelude::*;
use deskglove_model::encoding::{EXAMPLES, Encoding};
use deskglove_model::protocol::system;
use deskglove_model::text::prefix;
use std::collections::BTreeMap;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Surroundings {
    /// The working folder on that desktop.
    pub cwd: Option<String>,
    /// Variables to add.
    #[serde(default)]
    pub env: BTreeMap<String, SecretText>,
    /// Run as root or administrator.
    #[serde(default)]
    pub admin: bool,
}

impl Surroundings {
    pub(crate) fn check(&self) -> Result<()> {
        if self.env.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            return Err(Error::invalid("env", "has an empty name, a name with =, or a NUL character"));
        }
        Ok(())
    }

    pub(crate) fn for_agent(self) -> system::Surroundings {
        let env = self.env.into_iter().map(|(name, value)| (name, value.0)).collect();
        system::Surroundings { cwd: self.cwd.filter(|cwd| !cwd.is_empty()), env, admin: self.admin }
    }
}

pub fn named_encoding(name: Option<&str>) -> Result<Option<Encoding>> {
    name.map(Encoding::named).transpose()
}

/// Names the streams that did not decode, given the fault of standard output and that of standard error.
pub fn encoding_warning(faults: [Option<String>; 2]) -> Option<String> {
    let named = ["stdout", "stderr"].into_iter().zip(faults);
    let faults: Vec<_> = named.filter_map(|(name, fault)| Some(format!("{name} {}", prefix(&fault?, 200)))).collect();
    (!faults.is_empty())
        .then(|| format!("{}; to get the exact text, pass its encoding, such as {EXAMPLES}", faults.join(", and ")))
}
