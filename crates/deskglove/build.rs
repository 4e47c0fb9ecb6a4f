//! Stores hashes of the source in the program, which `dev_server` later compares with the files.

#[path = "../reload/src/source.rs"]
mod source;

use std::io;

fn main() -> io::Result<()> {
    // A build script runs in its package's folder.
    let root = source::find_root(".".as_ref())?;
    source::WHOLE.iter().for_each(|part| println!("cargo::rerun-if-changed=../../{part}"));
    for (variable, parts) in [("SOURCE_HASH", source::WHOLE), ("SHELL_SOURCE_HASH", source::SHELL)] {
        println!("cargo::rustc-env={variable}={}", source::hash(&root, parts)?);
    }
    Ok(())
}
