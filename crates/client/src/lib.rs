//! The commands that call tools from a shell: `deskglove call`, `tree`, `watch` and `screenshot`.

mod call;
pub mod inspect;
mod remote;

pub use call::CallArgs;
