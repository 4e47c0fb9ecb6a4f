//! The two ways to build the program. They share the optimised builds of the dependencies.

use crate::{cross, root, run, target_folder, timing};
use anyhow::Result;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// The settings of a reload, so that tests and `dev_server` reuse each other's work.
pub const QUICK_SETTINGS: &str = "--config=.cargo/reload.toml";
/// The files from which Cargo starts on a crate.
const CRATE_ROOTS: [&str; 3] = ["build.rs", "src/lib.rs", "src/main.rs"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    /// What users get.
    Release,
    /// This project's own crates are not optimised, and are compiled incrementally.
    Quick,
}

impl Build {
    /// Each has its own, so that a quick program never takes the place of the release.
    fn folder(self) -> PathBuf {
        match self {
            Self::Release => target_folder(),
            Self::Quick => target_folder().join("quick"),
        }
    }

    /// A Cargo subcommand, for this system unless `target` names another.
    pub fn cargo(self, target: Option<&str>, args: &[&str]) -> Result<Command> {
        let mut cargo = cross::cargo_for(target, args)?;
        cargo.arg("--release");
        if self == Self::Quick {
            cargo.args([QUICK_SETTINGS, "--target-dir"]).arg(self.folder());
            cargo.env("CARGO_BUILD_BUILD_DIR", shared_folder());
        }
        Ok(cargo)
    }

    pub fn program(self) -> Result<PathBuf> {
        timing::step(&format!("build: {self:?}").to_lowercase(), || run(&mut self.cargo(None, &["build"])?))?;
        Ok(self.folder().join("release").join("deskglove").with_extension(std::env::consts::EXE_EXTENSION))
    }

    pub fn program_for_wine(self) -> Result<PathBuf> {
        let mut cargo = self.cargo(Some(cross::GNU), &["build"])?;
        timing::step(&format!("build: {}, for Windows", format!("{self:?}").to_lowercase()), || run(&mut cargo))?;
        Ok(self.folder().join(cross::GNU).join("release/deskglove.exe"))
    }
}

/// Where Cargo keeps the compiled crates of both builds.
pub fn shared_folder() -> PathBuf {
    std::env::var_os("CARGO_BUILD_BUILD_DIR").map_or_else(target_folder, |folder| root().join(folder))
}

/// Cargo goes by times, and would take another checkout's newer build of a crate for this one's.
/// So after another checkout has used the folder, this one's crates are marked as changed.
pub fn claim(shared: &Path, checkout: &Path) -> Result<()> {
    let (stamp, own) = (shared.join("checkout"), checkout.as_os_str().as_encoded_bytes());
    if fs::read(&stamp).is_ok_and(|last| last == own) {
        return Ok(());
    }
    let injected = fs::read_dir(checkout.join("crates/injection/libraries")).into_iter().flatten();
    for entry in fs::read_dir(checkout.join("crates"))?.chain(injected) {
        let folder = entry?.path();
        for file in CRATE_ROOTS.map(|name| folder.join(name)).iter().filter(|file| file.exists()) {
            File::options().write(true).open(file)?.set_modified(SystemTime::now())?;
        }
    }
    fs::create_dir_all(shared)?;
    Ok(fs::write(stamp, own)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkout_that_prints(word: &str) -> tempfile::TempDir {
        let checkout = tempfile::tempdir().unwrap();
        let package = checkout.path().join("crates/one");
        fs::create_dir_all(package.join("src")).unwrap();
        fs::write(checkout.path().join("Cargo.toml"), "[workspace]\nmembers = ['crates/one']\nresolver = '3'").unwrap();
        fs::write(package.join("Cargo.toml"), "[package]\nname = 'one'\nedition = '2024'").unwrap();
        fs::write(package.join("src/main.rs"), format!("fn main() {{ print!({word:?}) }}")).unwrap();
        checkout
    }

    #[test]
    fn checkouts_that_share_a_folder_each_get_their_own_build_and_only_once() {
        let (first, second) = (checkout_that_prints("first"), checkout_that_prints("second"));
        let shared = tempfile::tempdir().unwrap();
        let run_in = |checkout: &Path| {
            claim(shared.path(), checkout).unwrap();
            let mut cargo = crate::command("cargo", &["run", "--offline"]);
            cargo.current_dir(checkout).env("CARGO_TARGET_DIR", shared.path()).env_remove("CARGO_BUILD_BUILD_DIR");
            let ran = cargo.output().unwrap();
            (String::from_utf8(ran.stdout).unwrap(), String::from_utf8(ran.stderr).unwrap().contains("Compiling"))
        };
        assert_eq!(run_in(first.path()), ("first".into(), true));
        assert_eq!(run_in(second.path()), ("second".into(), true));
        assert_eq!(run_in(second.path()), ("second".into(), false));
        assert_eq!(run_in(first.path()), ("first".into(), true));
    }
}
