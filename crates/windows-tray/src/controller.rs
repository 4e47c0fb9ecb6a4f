//! What the program behind the icon provides.

use deskglove_model::Result;
use std::sync::OnceLock;

pub struct Settings {
    pub port: String,
    pub starts_at_logon: bool,
}

/// What the icon shows and does. A method that changes something returns a line for the user.
pub trait Controller: Sync {
    /// Gives the icon's tooltip. This is called every second.
    fn summary(&self) -> String;
    /// Lists each VM's name and state.
    fn vms(&self) -> Result<Vec<(String, String)>>;
    fn viewer(&self) -> Option<String>;
    fn restart(&self);
    fn settings(&self) -> Settings;
    fn apply(&self, settings: Settings) -> Result<String>;
    /// Stores a VM's unlock password, or removes it for `None`.
    fn set_password(&self, vm: &str, password: Option<String>) -> Result<String>;
}

/// A window procedure takes no data of ours, so it finds the controller here.
pub static CONTROLLER: OnceLock<&'static dyn Controller> = OnceLock::new();
