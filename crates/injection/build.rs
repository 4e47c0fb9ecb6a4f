//! Builds the crates in `libraries/` as DLLs, so that this crate can embed them.
//!
//! Stable Cargo cannot depend on another crate's DLL. So this script runs Cargo again, in a target folder of its own.

use std::env::{var, var_os};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PACKAGES: [&str; 2] = ["deskglove-clr-loader", "deskglove-xaml"];
/// The workspace's manifest defines this profile, which makes the libraries small.
const PROFILE: &str = "injected";
const INPUTS: [&str; 3] = ["libraries", "../../Cargo.toml", "../../Cargo.lock"];
const RUSTFLAGS: [&str; 2] = [
    // An app may run where Visual C++'s runtime is not installed.
    "-Ctarget-feature=+crt-static",
    // A failed call then leaves alone the COM error object of the app's thread.
    "--cfg=windows_slim_errors",
];

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    println!("cargo::rerun-if-changed=build.rs");
    if var("CARGO_CFG_TARGET_OS")? != "windows" {
        return Ok(());
    }
    let out = PathBuf::from(var("OUT_DIR")?);
    let mut files = PACKAGES.iter().map(|package| format!("{}.dll", package.replace('-', "_")));

    // Clippy makes no program and may have no linker for the target, so empty files do. It lints the libraries anyway,
    // as members of the workspace.
    println!("cargo::rerun-if-env-changed=RUSTC_WORKSPACE_WRAPPER");
    if var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.contains("clippy-driver")) {
        return Ok(files.try_for_each(|file| fs::write(out.join(file), []))?);
    }

    INPUTS.iter().for_each(|input| println!("cargo::rerun-if-changed={input}"));
    let built = build(&out.join("target"))?;
    Ok(files.try_for_each(|file| fs::copy(built.join(&file), out.join(file)).map(drop))?)
}

/// Returns the folder that holds the DLLs.
fn build(folder: &Path) -> Result<PathBuf> {
    let target = var("TARGET")?;
    let mut cargo = Command::new(var("CARGO")?);
    cargo.args(["build", "--locked", "--profile", PROFILE, "--target", &target]);
    cargo.args(PACKAGES.map(|package| format!("--package={package}")));
    // The outer Cargo has locked its own folders, so sharing either of them would wait for ever.
    cargo.arg("--target-dir").arg(folder).env("CARGO_BUILD_BUILD_DIR", folder);

    // The outer build's flags and linker may come from its command line, which the inner one does not see.
    let outer_flags = var("CARGO_ENCODED_RUSTFLAGS")?;
    let flags: Vec<_> = outer_flags.split('\x1f').filter(|flag| !flag.is_empty()).chain(RUSTFLAGS).collect();
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    if let Some(linker) = var_os("RUSTC_LINKER") {
        cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), linker);
    }

    if !cargo.status()?.success() {
        return Err("the injected libraries did not build".into());
    }
    Ok(folder.join(target).join(PROFILE))
}
