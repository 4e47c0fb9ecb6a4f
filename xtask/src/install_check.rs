//! Shows that an installed program needs nothing from the checkout, and no privileges.

use crate::builds::{self, Build};
use crate::dist::{self, Package};
use crate::pytest::Request;
use crate::{command, root, run, setup, target_folder, timing, windows_fixtures, windows_tests};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

const ORDINARY_USER: &str = "4321";

fn run_demo(prefix: &Path, program: &Path, drops_root: bool) -> Result<()> {
    run(command("chmod", &["a+rx"]).arg(prefix))?;
    let (home, mut demo) = (tempfile::tempdir()?, command("env", &[]));
    if drops_root && setup::is_root() {
        run(command("chown", &[ORDINARY_USER]).arg(home.path()))?;
        demo.args(["setpriv", "--reuid", ORDINARY_USER, "--regid", ORDINARY_USER, "--clear-groups"]);
    }
    demo.arg(prefix.join(program)).arg("demo").current_dir(home.path());
    run(demo.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path()))?;
    ensure!(home.path().join("deskglove-demo.png").exists(), "the demo saved no screenshot");
    Ok(())
}

/// The check must notice each kind of fault.
fn spoil(package: &Package, other_program: &Path) -> Result<()> {
    for fault in ["missing", "stray", "wrong architecture"] {
        let unpacked = package.unpack()?;
        let program = unpacked.path().join(&package.contents.program);
        match fault {
            "missing" => fs::remove_file(program),
            "stray" => fs::write(program.with_extension("pdb"), ""),
            _ => fs::copy(other_program, program).map(drop),
        }?;
        let outcome = package.contents.check(unpacked.path());
        ensure!(outcome.is_err_and(|error| error.to_string().starts_with(fault)), "the check misses a {fault} file");
    }
    Ok(())
}

fn packages() -> Result<()> {
    let wine = windows_tests::prepare(Build::Release)?;
    for package in dist::run_all(&["linux", "windows-x64"])? {
        spoil(&package, &windows_fixtures::build()?.join("win32_app-i686.exe"))?;
        let (unpacked, program) = (package.unpack()?, &package.contents.program);
        if program.extension().is_some() {
            let mut demo = command(setup::python()?, &["tests/run_in_wine.py"]);
            run(demo.arg(unpacked.path().join(program)).arg("demo").envs(wine.clone()))?;
        } else {
            run_demo(unpacked.path(), program, true)?;
        }
    }
    run(command("sha256sum", &["--check", "--strict", "SHA256SUMS"]).current_dir(target_folder().join("dist")))
}

fn from_git() -> Result<()> {
    let prefix = tempfile::tempdir()?;
    let url = format!("file://{}", root().display());
    let mut install = command("cargo", &["install", "--locked", "--git", &url, "--root"]);
    // The dependencies' builds are shared. Cargo would also take the checkout's crates for the commit's, and the reverse.
    let forget_own_crates = || run(&mut command("cargo", &["clean", "--quiet", "--release", "--workspace"]));
    forget_own_crates()?;
    let installed =
        run(install.arg(prefix.path()).arg("--target-dir").arg(target_folder()).arg(builds::QUICK_SETTINGS));
    forget_own_crates().and(installed)?;
    run_demo(prefix.path(), "bin/deskglove".as_ref(), false)
}

pub fn run_all(request: &Request) -> Result<()> {
    ensure!(request.is_whole(), "`test install` takes no arguments");
    setup::install(&[setup::SANDBOX, setup::DEMO])?;
    timing::step("the packages", packages).and_then(|()| timing::step("cargo install", from_git))
}
