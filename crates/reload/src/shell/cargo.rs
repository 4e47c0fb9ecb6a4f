//! Builds the source with Cargo.

use deskglove_machines::link::Progress;
use deskglove_model::error::{Cause, IoContext};
use deskglove_model::text::{prefix, suffix};
use deskglove_model::{Error, Result};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use tracing::debug;

/// This is enough for the first build of all dependencies on a slow machine.
const BUILD_TIMEOUT: Duration = Duration::from_secs(2 * 3600);
const METADATA_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
const MAX_ERRORS: usize = 8;
const MAX_ERROR_CHARS: usize = 3000;

/// The part of `cargo metadata` that is needed here.
#[derive(Deserialize)]
struct Metadata {
    target_directory: PathBuf,
}

/// One line of `cargo build --message-format json`. Each kind of line has some of these fields.
#[derive(Default, Deserialize)]
struct BuildMessage {
    message: Option<Diagnostic>,
    executable: Option<PathBuf>,
    target: Option<Target>,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: Option<String>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

fn cargo(source: &Path, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(arguments).current_dir(source).env("CARGO_TERM_COLOR", "never").env_remove("DESKGLOVE_TOKEN");
    cargo.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    cargo
}

fn no_cargo(error: std::io::Error) -> Error {
    Error::failed(format!("cannot run cargo: {error}")).next("ask the user to put cargo on the server's PATH")
}

fn failed(errors: Vec<String>) -> Error {
    Error::failed("the build failed, so the worker stays as it was")
        .with_errors(errors)
        .next("mend what errors names, and call dev_server with mode \"reload\" again")
}

fn stderr_tail(stderr: &[u8]) -> Vec<String> {
    vec![suffix(String::from_utf8_lossy(stderr).trim(), MAX_ERROR_CHARS).into()]
}

async fn target_folder(source: &Path) -> Result<PathBuf> {
    let asked = cargo(source, &["metadata", "--no-deps", "--format-version", "1"]).output();
    let output = tokio::time::timeout(METADATA_TIMEOUT, asked).await.unwrap_or_else(|late| Err(late.into()));
    let output = output.map_err(no_cargo)?;
    let metadata = serde_json::from_slice::<Metadata>(&output.stdout);
    metadata.map(|metadata| metadata.target_directory).map_err(|_| failed(stderr_tail(&output.stderr)))
}

async fn run(source: &Path, progress: &Progress) -> Result<PathBuf> {
    let target = target_folder(source).await?;
    let mut command = cargo(source, &["build", "--release", "--bin", "deskglove", "--message-format", "json"]);
    // The build shares its dependencies with the release build, but puts its program elsewhere, so the release stays.
    command.args(["--config", ".cargo/reload.toml", "--target-dir"]).arg(target.join("reload"));
    command.env("CARGO_BUILD_BUILD_DIR", std::env::var_os("CARGO_BUILD_BUILD_DIR").unwrap_or(target.into()));
    let mut child = command.spawn().map_err(no_cargo)?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or_else(|| Error::failed("no pipes"))?;
    let (mut program, mut errors, mut stderr_bytes) = (None, Vec::new(), Vec::new());
    let listen = async {
        let mut lines = BufReader::new(stdout.take(MAX_OUTPUT_BYTES)).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let BuildMessage { message, executable, target } = serde_json::from_str(&line).unwrap_or_default();
            let error = message.filter(|message| message.level == "error").and_then(|message| message.rendered);
            errors
                .extend(error.filter(|_| errors.len() < MAX_ERRORS).map(|text| prefix(&text, MAX_ERROR_CHARS).into()));
            program = executable.or(program.take());
            if let Some(Target { name }) = target {
                progress.send_replace(format!("built {name}"));
            }
        }
    };
    let mut stderr = stderr.take(MAX_OUTPUT_BYTES);
    let _ = tokio::join!(listen, stderr.read_to_end(&mut stderr_bytes));
    let status = child.wait().await.doing("cannot wait for cargo")?;
    debug!(%status, errors = errors.len(), "cargo ended");
    match (status.success(), program) {
        (true, Some(program)) => Ok(program),
        _ => Err(failed(if errors.is_empty() { stderr_tail(&stderr_bytes) } else { errors })),
    }
}

/// Builds the program, and returns its path.
pub async fn build(source: &Path, progress: &Progress) -> Result<PathBuf> {
    progress.send_replace("building".into());
    let late = |_| Error::failed(format!("the build took over {BUILD_TIMEOUT:?}")).because(Cause::Timeout);
    tokio::time::timeout(BUILD_TIMEOUT, run(source, progress)).await.map_err(late)?
}
