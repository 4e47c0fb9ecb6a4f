//! The commands that show a person whether deskglove works on their machine. `deskglove doctor` lists what is missing,
//! its self-test tries everything that a VM should be able to do, and `deskglove demo` writes a file in a real editor.

mod checks;
pub mod demo;
mod self_test;

pub use checks::DoctorArgs;
