//! The project's chores. Each installs what it needs first, and says so.

mod audit;
mod bench;
mod builds;
mod cluster_tests;
mod conda;
mod cross;
mod dist;
mod example_tests;
mod helper;
mod install_check;
mod lint;
mod linux_tests;
mod package_check;
mod peers;
mod planted_faults;
mod pytest;
mod scenarios;
mod setup;
mod smoke_tests;
mod suites;
mod timing;
mod vm_tests;
mod windows_fixtures;
mod windows_tests;
mod wine;

use anyhow::{Context, Result, bail, ensure};
use builds::Build;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

const USAGE: &str = "\
cargo xtask demo            build, then write and save a file in a real editor
cargo xtask test            unit tests, then end-to-end tests in real apps
cargo xtask test all        every suite but smoke, on the release build and in full; skips what this machine cannot run
cargo xtask test [SUITE] [--release] [--full] [ARGS…]
    linux                   the default on Linux
    windows                 the default on Windows; on Linux, the Windows build under Wine
    smoke                   a short run of Wine, Wayland, the frameworks and a QEMU guest
    wayland                 sway and Mutter, both headless
    frameworks              the browser extension, and the providers for XAML, WinUI 3, Avalonia and WPF
    vm                      real guests in QEMU, libvirt and a double of Hyper-V, from an image that is built once
    cluster                 pods on a real Kubernetes node, which needs root and cgroup v1
    loop                    the quick scenarios, and a planted bug that is mended by reloading
    examples                the apps in examples/ by the guide's calls, and their tests with and without planted bugs
    load                    10,000 calls from 16 clients, and a 2 GB file each way
    install                 the demo from each package, and from a `cargo install` of the committed HEAD
    --release               test the optimised program, which takes minutes to build
    --full                  repeat and wait as long as `all` does
    ARGS                    only the end-to-end tests that pytest picks by them, such as -k NAME
cargo xtask scenarios       run all of scenarios/linux, or with `wine` of scenarios/wine; takes the flags of `deskglove run`
cargo xtask audit [FLAGS…]  random actions in eight toolkits, each judged by the app's own log; see --help
    --quick                 audit the quick build, as the tests do
    --debian-13             audit the toolkits of an unpacked Debian 13
cargo xtask audit planted   plant three faults in a copy, one at a time, and check that the audit finds each
cargo xtask lint            rustfmt, clippy for Linux and Windows, ruff, mypy, ESLint, tsc, and the .NET helper against its source
cargo xtask bench [FLAGS…]  looking and acting, beside cua-driver, computer-use-linux, touchpoint and playwright-mcp; see --help
cargo xtask bench tasks     the calls and bytes of ten tasks, beside release 0.1.0, cua-driver and playwright-mcp; see --help
cargo xtask bench ocr       text recognition: the labels that it finds in ten apps, and its speed beside RapidOCR
cargo xtask bench growth    the time and memory of trees of 2,000 to 20,000 nodes
cargo xtask bench transfer  a large file and many small ones each way, beside a pipe
cargo xtask bench wine      the Windows build's tree read, under Wine
cargo xtask bench changes   how soon a change reaches a subscriber, beside a poll; and what waiting costs
cargo xtask bench vm        a restore beside QEMU's own, and a copy beside a boot
cargo xtask bench fleet     the memory and start time of a pod and a sandbox, and how many sandboxes one server holds
cargo xtask dist [NAME…]    release packages in target/dist: linux, windows-x64, windows-x86, windows-arm64
cargo xtask dev-install     build, and replace the installed build; on Windows only the first time asks for consent
cargo xtask docs            regenerate docs/tools.md
cargo xtask helper          compile the .NET helper anew, after a change to its source";

fn root() -> PathBuf {
    // Read when run, since a cached build may have been made in another checkout.
    let own = std::env::var_os("CARGO_MANIFEST_DIR").map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    own.parent().map_or(own.clone(), Path::to_owned)
}

fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn command(program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    // Cargo sets it for this program. A build script that watches it would run again, and its crate be rebuilt.
    command.args(args).current_dir(root()).env_remove("CARGO_MANIFEST_DIR");
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn main() -> ExitCode {
    let began = Instant::now();
    let outcome = builds::claim(&builds::shared_folder(), &root()).and_then(|()| dispatch());
    timing::report(began.elapsed());
    outcome.map_or_else(
        |error| {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn dispatch() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["help" | "--help" | "-h"] | ["test", .., "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["demo", ref rest @ ..] => {
            if !cfg!(windows) {
                setup::install(&[setup::SANDBOX, setup::DEMO])?;
            }
            run(command(Build::Release.program()?, &["demo"]).args(rest))
        }
        ["dist", ref names @ ..] => dist::run_all(names).map(drop),
        ["dev-install", ref rest @ ..] => {
            run(command(Build::Release.program()?, &["install"]).args(cfg!(windows).then_some("--dev")).args(rest))
        }
        ["test", ref rest @ ..] => suites::run(rest),
        ["scenarios", "wine", ref rest @ ..] => scenarios::in_wine(rest),
        ["scenarios", ref rest @ ..] => scenarios::in_sandboxes(rest),
        ["audit", "planted"] => planted_faults::run_all(),
        ["audit", ref rest @ ..] => audit::run_with(rest),
        ["lint"] => lint::run_all(),
        ["helper"] => helper::rebuild(),
        ["bench", "fleet", ref rest @ ..] => cluster_tests::bench(rest),
        ["bench", "vm"] => vm_tests::bench(),
        ["bench", ref rest @ ..] => bench::run_one(rest),
        ["docs"] => Ok(std::fs::write(
            root().join("docs/tools.md"),
            output_of(&mut command(Build::Release.program()?, &["reference"]))?,
        )?),
        _ => bail!("usage:\n{USAGE}"),
    }
}
