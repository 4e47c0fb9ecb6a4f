//! The one binary: the MCP server, the commands for people, and the helper processes. It parses the command line, and
//! hands each command to the crate that does the work.

mod agent;
mod cli;
#[cfg(target_os = "linux")]
mod image;
mod install;
mod logs;
mod password;
mod serve;
mod server_flags;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use cli::{Cli, Command};
use deskglove_agent::bridge;
use deskglove_client::inspect;
#[cfg(target_os = "linux")]
use deskglove_machines::kinds::{
    kubernetes,
    sandbox::keeper::{self, Lifetime},
};
#[cfg(windows)]
use deskglove_platform::windows;
use std::io::Write;
use std::process::ExitCode;
use tokio::runtime::Runtime;

/// Only the commands that need an async runtime start one, since a sandbox's session must have a single thread when it
/// gives up root.
fn with_runtime<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    let runtime = Runtime::new()?;
    let outcome = work(&runtime);
    // A read of standard input cannot be cancelled, nor on Windows a read of an agent's pipe. So no read is waited for.
    runtime.shutdown_background();
    outcome
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    with_runtime(|runtime| runtime.block_on(work))
}

/// Returns the exit code.
fn run(command: Command) -> Result<u8> {
    logs::start(&command)?;
    match command {
        Command::Mcp(mcp) => {
            // Making the tools' schemas takes a while, so it runs alongside the client's handshake.
            let _ = std::thread::Builder::new().spawn(deskglove_tools::all);
            block_on(serve::on_stdio(mcp))
        }
        Command::Viewer => {
            deskglove_server::viewer::directory::print(&deskglove_machines::paths::Paths::from_environment()?)
        }
        Command::Serve(serve) => block_on(serve::on_http(serve)),
        Command::Call(call) => return Ok(call.run(Cli::command)),
        Command::Run(run) => return block_on(async { Ok(run.run().await) }),
        Command::Tree(args) => with_runtime(|runtime| inspect::run(args, inspect::tree, runtime.handle())),
        Command::Watch(args) => with_runtime(|runtime| inspect::run(args, inspect::watch, runtime.handle())),
        Command::Screenshot(args) => with_runtime(|runtime| inspect::run(args, inspect::screenshot, runtime.handle())),
        Command::Completions { shell } => Ok(std::io::stdout().write_all(&cli::completions(shell))?),
        Command::Demo { config, output } => {
            let (config, paths) = config.load()?;
            block_on(deskglove_doctor::demo::run(&config, &paths, output))
        }
        Command::Doctor(doctor) => block_on(doctor.run()),
        Command::Logs(args) => args.run(),
        Command::Install(args) => install::install(args),
        Command::Uninstall(args) => install::uninstall(args),
        #[cfg(windows)]
        Command::Tray => deskglove_install::host::tray_icon::run(),
        #[cfg(windows)]
        Command::Service => Ok(deskglove_machines::kinds::hyperv::service::run()?),
        #[cfg(windows)]
        Command::MachinePart(part) => part.run(),
        Command::Agent(args) => agent::run(args),
        #[cfg(target_os = "linux")]
        Command::Image(command) => image::run(command),
        Command::Password(command) => password::run(command),
        #[cfg(target_os = "linux")]
        Command::VmKeeper { folder } => Ok(deskglove_machines::kinds::run_vm_keeper(&folder)?),
        #[cfg(target_os = "linux")]
        Command::Sweeper { folder } => {
            deskglove_machines::transient::run_sweeper(&folder);
            Ok(())
        }
        Command::Reference => Ok(std::io::stdout().write_all(deskglove_tools::reference().as_bytes())?),
        #[cfg(target_os = "linux")]
        Command::Keeper { folder, temporary } => {
            Ok(keeper::run(&folder, if temporary { Lifetime::Temporary } else { Lifetime::Named })?)
        }
        #[cfg(target_os = "linux")]
        Command::Manifests { namespace } => {
            Ok(std::io::stdout().write_all(kubernetes::manifests(&namespace).as_bytes())?)
        }
        #[cfg(target_os = "linux")]
        Command::Pod { job } => Ok(kubernetes::inside::run(&job)?),
        #[cfg(target_os = "linux")]
        Command::Session { width, height, wayland_scale, as_nobody, port } => {
            Ok(deskglove_machines::kinds::sandbox::session::run((width, height), wayland_scale, as_nobody, &port)?)
        }
        #[cfg(windows)]
        Command::Elevated { agent, key } => Ok(windows::process::serve_as_elevated_helper(agent, key)?),
    }
    .map(|()| 0)
}

fn main() -> ExitCode {
    #[cfg(windows)]
    deskglove_windows_base::own_process::withhold_standard_handles();
    // A browser can give its native messaging host no arguments but the extension's address.
    let is_host = std::env::args_os().nth(1).is_some_and(|first| first == bridge::ORIGIN);
    let outcome = if is_host { bridge::host().map(|()| 0).map_err(Into::into) } else { run(Cli::parse().command) };
    let code = outcome.unwrap_or_else(|error| {
        eprintln!("deskglove: {}", deskglove_server::error_text(&error));
        1
    });
    #[cfg(windows)]
    deskglove_windows_base::own_process::exit_at_once(code);
    #[cfg(not(windows))]
    code.into()
}
