//! Builds the images that QEMU VMs and pods start from.

mod build;
mod container;
mod guest;

use crate::kinds::qemu::image::{MANIFEST_FILE, Manifest};
pub use build::{Form, Source, build};
