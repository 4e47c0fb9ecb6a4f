//! How the agent learns which frameworks' trees a window has.

use deskglove_model::live::digest;
use deskglove_model::protocol::inspect::Plugin;
use deskglove_model::{Control, Result, Window};
use deskglove_platform::{Activity, ControlSource, Desktop};
use std::hash::Hash;
use std::sync::Arc;

/// Returns the sources of one kind that a window has. It is called at every read, so it must be quick.
pub type Finder = fn(&FindContext) -> Vec<Offer>;

/// A window that may have a framework's own tree, and what may be done to reach that.
pub struct FindContext<'a> {
    pub desktop: &'a Arc<Desktop>,
    pub window: &'a Window,
    /// The window's tree of native windows.
    pub native: &'a [Control],
    /// The plugins that may be started.
    pub plugins: &'a [Plugin],
    /// Fails, with the reason, unless a helper may be loaded into the app.
    pub may_load_helper: &'a dyn Fn() -> Result<()>,
    /// A source notifies this whenever its tree may have changed.
    pub hints: &'a Arc<Activity>,
}

/// A source that a window has.
pub struct Offer {
    pub name: String,
    /// Offers with the same identity would make the same connection, so the agent keeps using the first.
    pub identity: u64,
    /// A source that has not connected yet, or the reason why it may not be used.
    pub source: Result<Arc<dyn ControlSource>>,
}

impl Offer {
    /// `connects_to` is whatever tells this source's connection from that of another with the same name.
    pub fn new(name: &str, connects_to: impl Hash, source: Result<impl ControlSource + 'static>) -> Self {
        Self { name: name.into(), identity: digest((name, connects_to)), source: source.map(|own| Arc::new(own) as _) }
    }
}
