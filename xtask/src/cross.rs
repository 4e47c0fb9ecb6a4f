//! Builds for Windows on another system.

use crate::{command, conda, output_of, run, setup};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const GNU: &str = "x86_64-pc-windows-gnu";
/// Only checked, since linking it takes Microsoft's libraries.
pub const MSVC: &str = "x86_64-pc-windows-msvc";

fn is_mingw(target: &str) -> bool {
    target.ends_with("-pc-windows-gnu")
}

/// The variable that sets one of Cargo's options for a target.
pub fn option(target: &str, name: &str) -> String {
    format!("CARGO_TARGET_{}_{name}", target.to_uppercase().replace('-', "_"))
}

/// A Cargo subcommand for `target`, whose standard library comes from conda-forge where micromamba is at hand, else from rustup.
pub fn cargo(target: &str, args: &[&str]) -> Result<Command> {
    let mut cargo = command("cargo", args);
    cargo.args(["--locked", "--target", target]);
    if is_mingw(target) {
        setup::install(&[setup::MINGW])?;
    }
    let libraries = output_of(&mut command("rustc", &["--print", "target-libdir", "--target", target]))?;
    if Path::new(libraries.trim()).exists() {
        return Ok(cargo);
    }
    if conda::is_at_hand() {
        cargo.env(option(target, "RUSTFLAGS"), format!("--sysroot={}", sysroot(target)?.display()));
    } else {
        eprintln!("Installing with rustup: the standard library for {target}");
        run(&mut command("rustup", &["target", "add", target]))?;
    }
    Ok(cargo)
}

/// The same, for this system unless `target` names another.
pub fn cargo_for(target: Option<&str>, args: &[&str]) -> Result<Command> {
    target.map_or_else(|| Ok(command("cargo", &[args, &["--locked"]].concat())), |target| cargo(target, args))
}

fn sysroot(target: &str) -> Result<PathBuf> {
    let version = output_of(&mut command("rustc", &["--version"]))?;
    let version = version.split_whitespace().nth(1).context("rustc printed no version")?;
    let folder = setup::cache_folder()?.join(format!("{target}-{version}"));
    if is_mingw(target) {
        setup::once(&folder, version, || {
            build_standard_library(target, version, &folder.join("lib/rustlib").join(target).join("lib"))
        })?;
    } else {
        conda::install(&folder, &["--no-deps", &format!("rust-std-{target}={version}")])?;
    }
    Ok(folder)
}

/// conda-forge has only the source for the GNU targets.
fn build_standard_library(target: &str, version: &str, into: &Path) -> Result<()> {
    let work = tempfile::tempdir()?;
    let (source, built) = (work.path().join("source"), work.path().join("built"));
    conda::install(&source, &["--no-deps", "--always-copy", &format!("rust-src={version}")])?;
    eprintln!("Building into {}: the standard library for {target}", into.display());
    let library = source.join("lib/rustlib/src/rust/library");
    // std.dll cannot link before rsbegin.o exists, and nothing needs it.
    let manifest = library.join("std/Cargo.toml");
    std::fs::write(&manifest, std::fs::read_to_string(&manifest)?.replace(r#"["dylib", "rlib"]"#, r#"["rlib"]"#))?;
    run(command(
        "cargo",
        &["build", "--quiet", "--release", "--target", target, "--features", "backtrace,panic-unwind"],
    )
    .arg("--manifest-path")
    .arg(library.join("sysroot/Cargo.toml"))
    .env("CARGO_TARGET_DIR", &built)
    .env("CARGO_PROFILE_RELEASE_DEBUG", "0")
    .env("RUSTC_BOOTSTRAP", "1")
    .env("RUSTFLAGS", "-Zforce-unstable-if-unmarked -Cembed-bitcode=yes --cap-lints=allow")
    // Keeps its dependencies' symbols apart from those of the same crates in a program.
    .env("__CARGO_DEFAULT_LIB_METADATA", "sysroot"))?;

    std::fs::create_dir_all(into)?;
    for entry in std::fs::read_dir(built.join(target).join("release/deps"))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "rlib" || extension == "rmeta") {
            std::fs::copy(entry.path(), into.join(entry.file_name()))?;
        }
    }
    for object in ["rsbegin", "rsend"] {
        run(command("rustc", &["--target", target, "--emit=obj", "-o"])
            .arg(into.join(object).with_extension("o"))
            .arg(library.join("rtstartup").join(object).with_extension("rs"))
            .env("RUSTC_BOOTSTRAP", "1"))?;
    }
    Ok(())
}
