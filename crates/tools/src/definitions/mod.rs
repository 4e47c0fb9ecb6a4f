//! The tools, by subject.

pub mod act;
mod acting;
pub mod desktop;
pub mod look;
pub mod system;
pub mod wait;
pub mod window;

fn yes() -> bool {
    true
}

fn default_of<const VALUE: u64>() -> u64 {
    VALUE
}
