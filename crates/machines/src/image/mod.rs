//! Builds the images that QEMU VMs and pods start from.

mod build;
mod container;
mod guest;

pub use build::{Form, Source, build};
