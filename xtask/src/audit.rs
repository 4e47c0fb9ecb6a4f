//! The truth audit, on this system's toolkits or on those of an unpacked Debian 13.

use crate::builds::Build;
use crate::{command, root, run, setup, timing};
use anyhow::Result;
use std::path::PathBuf;

const DEBIAN_13: &str = "--debian-13";
const QUICK: &str = "--quick";

/// A run on a build with a planted fault names that build in the variable.
fn program(build: Build) -> Result<PathBuf> {
    match std::env::var_os("DESKGLOVE_BINARY") {
        Some(given) => Ok(std::path::absolute(given)?),
        None => build.program(),
    }
}

fn unpack_debian_13() -> Result<PathBuf> {
    let system = setup::cache_folder()?.join("audit/debian-13");
    let groups = [setup::SANDBOX, setup::AUDIT];
    let packages = groups.iter().flat_map(|group| group.debian.split_whitespace()).collect::<Vec<_>>().join(",");
    setup::once(&system, &packages, || {
        setup::install(&[setup::UNPACKING])?;
        eprintln!("Unpacking Debian 13 into {}: {packages}", system.display());
        std::fs::create_dir_all(&system)?;
        let options = ["--quiet", "--variant=apt", "--include", &packages, "trixie"];
        run(setup::as_root().arg("mmdebstrap").args(options).arg(&system))
    })?;
    Ok(system)
}

/// The audit writes to a folder of its own inside the unpacked system, so the script needs the real one apart.
fn take_output(flags: &mut Vec<&str>) -> PathBuf {
    let given = match flags.iter().position(|flag| *flag == "--output") {
        Some(place) if place + 1 < flags.len() => flags.drain(place..=place + 1).next_back(),
        _ => flags.iter().find_map(|flag| flag.strip_prefix("--output=")),
    };
    root().join(given.unwrap_or("deskglove-results/audit-debian-13"))
}

pub fn run_with(args: &[&str]) -> Result<()> {
    let mut flags: Vec<_> = args.iter().copied().filter(|flag| ![DEBIAN_13, QUICK].contains(flag)).collect();
    let build = if args.contains(&QUICK) { Build::Quick } else { Build::Release };
    if flags.iter().any(|flag| ["--help", "-h"].contains(flag)) {
        return run(&mut command(setup::python()?, &["-m", "audit", "--help"]));
    }
    let mut audit = if args.contains(&DEBIAN_13) {
        setup::install(&[setup::SANDBOX])?;
        let mut inside = command(root().join("audit/in-root"), &[]);
        inside.args([unpack_debian_13()?, program(build)?, take_output(&mut flags)]);
        inside.args(["python3", "-m", "audit"]).args(flags).args(["--output", "/mnt/output"]);
        inside
    } else {
        setup::install(&[setup::SANDBOX, setup::AUDIT])?;
        let mut python = command(setup::python()?, &["-m", "audit"]);
        python.args(flags).env("DESKGLOVE_BINARY", program(build)?).env("DESKGLOVE_OCR_MODELS", setup::ocr_models()?);
        python
    };
    timing::step("the audit", || run(&mut audit))
}
