//! The source tree and its hashes. The program's build script includes this file, so that the program knows what it was
//! built from. That is why it uses only the standard library.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A folder is the root of the source if it has this file.
const MARKER: &str = "crates/deskglove/Cargo.toml";
/// Everything that goes into the program.
pub const WHOLE: &[&str] = &["Cargo.toml", "Cargo.lock", "crates", "viewer"];
/// The code that a reload does not replace: the shell, its connection to the client, and the keeper of a running sandbox.
pub const SHELL: &[&str] = &[
    "crates/machines/src/keeper",
    "crates/machines/src/kinds/sandbox",
    "crates/reload/src/protocol.rs",
    "crates/reload/src/shell",
    "crates/reload/src/source.rs",
    "crates/server/src/auth.rs",
    "crates/server/src/backend.rs",
    "crates/server/src/jsonrpc.rs",
    "crates/server/src/mcp",
];

/// Returns the root of the source tree that `folder` lies in.
pub fn find_root(folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let root = folder.ancestors().find(|root| root.join(MARKER).is_file()).map(Path::to_owned);
    root.ok_or_else(|| {
        io::Error::other(format!("{} is not in deskglove's source; pass --source DIR", folder.display()))
    })
}

fn add(root: &Path, name: &str, hasher: &mut DefaultHasher) -> io::Result<()> {
    let path = root.join(name);
    match path.symlink_metadata().map(|metadata| metadata.file_type()) {
        Ok(kind) if kind.is_dir() => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            // Editors and build tools leave such files behind, and none goes into the program.
            names.retain(|own| !own.starts_with('.') && !own.ends_with('~') && own != "target");
            names.sort();
            names.iter().try_for_each(|own| add(root, &format!("{name}/{own}"), hasher))
        }
        Ok(kind) if kind.is_file() => fs::read(path).map(|content| (name, content).hash(hasher)),
        _ => Ok(()),
    }
}

/// Hashes the names and contents of all files in `parts`. A part that does not exist adds nothing.
pub fn hash(root: &Path, parts: &[&str]) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    parts.iter().try_for_each(|part| add(root, part, &mut hasher))?;
    Ok(format!("{:016x}", hasher.finish()))
}

// The tests of the Windows build may run in a Wine that cannot see the source.
#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// A part that was moved would otherwise drop out of its hash without a word.
    #[test]
    fn every_hashed_part_exists() {
        let root = find_root(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap();
        let missing: Vec<_> = WHOLE.iter().chain(SHELL).filter(|part| !root.join(part).exists()).collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
