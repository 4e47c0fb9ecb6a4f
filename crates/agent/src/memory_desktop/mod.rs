//! A desktop that exists only in memory, on which the unit tests run the agent's rules.
//!
//! A [`World`] holds windows and widgets, which react to pointer input, keys and accessibility actions as real ones
//! do. It records all input that arrives, and it can be made to misbehave. `platform.rs` alone presents it to the
//! agent, through the platform's traits.
//!
//! Every reaction is complete before the input call returns, and a later change happens at a [`Moment`] instead of
//! after a delay. So no test depends on the speed of the machine.

mod drawing;
mod keyboard;
mod layout;
mod platform;
mod pointer;
mod reactions;
mod text_field;
mod widget;
mod window;
mod world;

pub use platform::MemoryDesktop;
pub use text_field::TextField;
pub use widget::{Kind, Widget};
pub use window::{Activation, AppWindow};
pub use world::{Event, Moment, World};
