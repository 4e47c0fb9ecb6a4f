//! What a kind may know of the server that it runs in.

use crate::grants::SharedPorts;
use crate::machine::Machine;
use crate::paths::Paths;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

/// The settings of one desktop that the config names.
pub trait Settings: Any + Debug + Send + Sync {
    /// Makes the machine, without starting or reaching anything.
    fn open(&self, name: &str, host: Host) -> Arc<dyn Machine>;
}

/// Servers of one family count as one server: they share the built-in sandbox, and whatever their tasks own. A server
/// that reloads itself keeps a family alive for its workers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Family {
    pub sandbox: u64,
    pub owner: u64,
}

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub paths: &'a Paths,
    pub family: Option<&'a Family>,
    pub ports: &'a Arc<SharedPorts>,
    /// The desktops that the config names.
    pub desktops: &'a [(String, Arc<dyn Settings>)],
}

impl<'a> Host<'a> {
    /// The configured desktops of the kind whose settings are `S`, each with its name.
    pub fn configured<S: Settings>(self) -> impl Iterator<Item = (&'a str, &'a S)> {
        let downcast = |settings: &'a Arc<dyn Settings>| (&**settings as &dyn Any).downcast_ref();
        self.desktops.iter().filter_map(move |(name, settings)| Some((name.as_str(), downcast(settings)?)))
    }

    /// Whether the config has a desktop of this name, in any letter case.
    pub fn is_configured(self, name: &str) -> bool {
        self.desktops.iter().any(|(own, _)| own.to_lowercase() == name.to_lowercase())
    }
}
