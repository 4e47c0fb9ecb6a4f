//! Lists the viewer's files for `viewer/page.rs` to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A build script runs in its package's folder.
const VIEWER: &str = "../../viewer";

fn list(folder: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(Path::new(VIEWER).join(folder))? {
        let entry = entry?;
        let path = format!("{folder}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            list(&format!("{path}/"), entries)?;
        } else if [".html", ".css", ".js", ".svg"].iter().any(|extension| path.ends_with(extension)) {
            let source = format!("/{VIEWER}/{path}");
            entries.push(format!("({path:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {source:?})))"));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={VIEWER}");
    let mut entries = Vec::new();
    list("", &mut entries)?;
    entries.sort();
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(folder.join("viewer.rs"), format!("&[{}]", entries.join(",\n")))
}
