//! Formatters, linters and the type checker.

use crate::{command, output_of, run, setup};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

const WINDOWS: &str = "x86_64-pc-windows-msvc";

fn clippy(extra: &[&str]) -> Command {
    let mut clippy = command("cargo", &["clippy", "--workspace", "--all-targets", "--locked"]);
    clippy.args(extra).args(["--", "-D", "warnings"]);
    clippy
}

/// Needs only Windows' standard library: from conda-forge where micromamba is at hand, else from rustup.
fn clippy_for_windows() -> Result<()> {
    let mut check = clippy(&["--target", WINDOWS]);
    let libraries = output_of(&mut command("rustc", &["--print", "target-libdir", "--target", WINDOWS]))?;
    if Path::new(libraries.trim()).exists() {
        return run(&mut check);
    }
    if which::which("micromamba").is_err() {
        eprintln!("Installing with rustup: the standard library for {WINDOWS}");
        run(&mut command("rustup", &["target", "add", WINDOWS]))?;
        return run(&mut check);
    }
    let version = output_of(&mut command("rustc", &["--version"]))?;
    let version = version.split_whitespace().nth(1).context("rustc printed no version")?;
    let sysroot = setup::cache_folder()?.join(format!("{WINDOWS}-{version}"));
    if !sysroot.join("lib/rustlib").join(WINDOWS).exists() {
        let package = format!("rust-std-{WINDOWS}={version}");
        eprintln!("Installing from conda-forge, into {}: {package}", sysroot.display());
        run(command(
            "micromamba",
            &["create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge", &package, "--prefix"],
        )
        .arg(&sysroot))?;
    }
    run(check.env("CARGO_ENCODED_RUSTFLAGS", format!("--sysroot={}", sysroot.display())))
}

pub fn run_all() -> Result<()> {
    run(&mut command("cargo", &["fmt", "--all", "--check"]))?;
    run(&mut clippy(&[]))?;
    clippy_for_windows()?;
    let python = setup::python()?;
    for tool in [&["ruff", "format", "--check"][..], &["ruff", "check"], &["mypy"]] {
        run(command(&python, &["-m"]).args(tool))?;
    }
    run(command(setup::node()?, &["node_modules/eslint/bin/eslint.js"]).current_dir(crate::root().join("tests/node")))
}
