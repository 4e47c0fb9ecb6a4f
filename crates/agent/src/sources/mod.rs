//! The sources of controls, and the only way by which the agent reaches them.
//!
//! `list` names every source. `compose` joins their trees into one. `route` sends each later request about a control to
//! the source that gave it, so the same checks, actions and read-back work for a control from any source.

mod compose;
mod connections;
mod list;
mod route;

pub use compose::{Composed, Permission};
pub use connections::Connections;
#[cfg(test)]
pub use list::Source;
pub use list::Sources;
pub use route::blame;
