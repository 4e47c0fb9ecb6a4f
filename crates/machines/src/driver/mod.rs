//! What a kind of desktop implements, so that the config can name it and the catalog can find and create it.

mod host;
mod kind;
pub mod table;

pub use crate::settings::TaggedSettings;
pub use host::{Family, Host, Settings};
pub use kind::{Claim, CreateRequest, Driver, Kind, RemoteList};
pub use table::Table;
