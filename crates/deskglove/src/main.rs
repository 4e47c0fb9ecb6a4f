//! The one binary: the MCP server, the commands for people, and the helper processes.

mod address;
mod agent;
mod backend;
mod call;
mod demo;
mod dev;
mod doctor;
mod gate;
#[cfg(target_os = "linux")]
mod image;
mod inspect;
mod install;
mod mcp;
mod password;
mod scenario;
mod serve;
mod server;
#[cfg(windows)]
mod tray;
mod viewer;
mod worker;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser, Subcommand};
use deskglove_agent::bridge;
#[cfg(target_os = "linux")]
use deskglove_machines::{
    config::parse_namespace,
    kubernetes,
    sandbox::keeper::{self, Lifetime},
};
#[cfg(windows)]
use deskglove_platform::windows;
use server::ConfigFlag;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use tokio::runtime::Runtime;

/// Lets an AI agent see and operate a desktop over MCP, and checks every action.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on standard input and output
    Mcp(serve::Mcp),
    /// Serve MCP over HTTP and the viewer on this machine, and print their addresses and the token
    Serve(serve::Serve),
    /// Print the address of each running viewer, to open in a browser
    Viewer,
    /// Call one tool on your server, which is started if need be
    Call(call::Call),
    /// Run scenarios, each on a fresh desktop, and judge them by what the desktop shows
    Run(scenario::Run),
    /// Print a window's tree
    Tree(inspect::Options),
    /// Print a window's tree, then each change to it, until it closes
    Watch(inspect::Options),
    /// Save a picture of a window with its nodes numbered, and print them
    Screenshot(inspect::Options),
    /// Write and save a file in a real editor, showing each checked step (on Linux, on a private desktop)
    Demo {
        #[command(flatten)]
        config: ConfigFlag,
        /// Where to save the screenshot [default: deskglove-demo.png]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Say what is missing, and the command that mends it
    Doctor(doctor::Doctor),
    /// Install the server for this user, add it to an MCP client, or install a VM's agent
    Install(install::Install),
    /// Undo an install
    Uninstall(install::Uninstall),
    /// Serve from an icon in the notification area; if that is there already, show its settings
    #[cfg(windows)]
    Tray,
    /// Run the agent that operates this desktop for a server
    Agent(agent::Job),
    /// Make an image for VMs or pods
    #[cfg(target_os = "linux")]
    #[command(subcommand)]
    Image(image::Image),
    /// Print what a cluster needs for desktops, for `kubectl apply -f -`
    #[cfg(target_os = "linux")]
    Manifests {
        /// The namespace to make for them
        #[arg(long, value_name = "NAME", default_value = "deskglove", value_parser = |text: &str| parse_namespace(text).map_err(|problem| format!("it {problem}")))]
        namespace: String,
    },
    /// Keep the password that vm_unlock types
    #[command(subcommand)]
    Password(password::Password),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the tool reference as Markdown
    #[command(hide = true)]
    Reference,
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Keeper {
        folder: PathBuf,
        #[arg(long)]
        temporary: bool,
    },
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    VmKeeper { folder: PathBuf },
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Sweeper { folder: PathBuf },
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Pod { job: String },
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Session {
        width: u16,
        height: u16,
        #[arg(long)]
        wayland_scale: Option<f64>,
        #[arg(long)]
        as_nobody: bool,
    },
    #[cfg(windows)]
    #[command(hide = true, name = windows::process::HELPER_COMMAND)]
    Elevated { agent: u32, key: u64 },
    #[cfg(windows)]
    #[command(hide = true, name = windows::host::service::COMMAND)]
    Service,
    #[cfg(windows)]
    #[command(hide = true, subcommand)]
    MachinePart(install::host::MachinePart),
}

fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let tools = PossibleValuesParser::new(deskglove_tools::all().iter().map(|tool| tool.name));
    let whole = Cli::command().mut_subcommand("call", |call| {
        call.mut_args(|arg| if arg.get_id() == "tool" { arg.value_parser(tools.clone()) } else { arg })
    });
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut clap::Command::new("deskglove").subcommands(shown), "deskglove", &mut script);
    script
}

/// Only the server's side needs a runtime. A sandbox's session must have one thread when it gives up root.
fn with_runtime<T>(work: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
    let runtime = Runtime::new()?;
    let outcome = work(&runtime);
    // A read of standard input cannot be cancelled, nor on Windows one of an agent's pipes, so none is waited for.
    runtime.shutdown_background();
    outcome
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    with_runtime(|runtime| runtime.block_on(work))
}

/// Returns the exit code.
fn run(command: Command) -> Result<u8> {
    match command {
        Command::Mcp(mcp) => {
            // The schemas are made while the client is greeted.
            let _ = std::thread::Builder::new().spawn(deskglove_tools::all);
            block_on(serve::on_stdio(mcp))
        }
        Command::Viewer => viewer::directory::print(&deskglove_machines::paths::Paths::from_environment()?),
        Command::Serve(serve) => block_on(serve::run(serve)),
        Command::Call(call) => return Ok(call.run()),
        Command::Run(run) => return block_on(async { Ok(run.run().await) }),
        Command::Tree(options) => inspect::run(options, inspect::tree),
        Command::Watch(options) => inspect::run(options, inspect::watch),
        Command::Screenshot(options) => inspect::run(options, inspect::screenshot),
        Command::Completions { shell } => Ok(std::io::stdout().write_all(&completions(shell))?),
        Command::Demo { config, output } => {
            let (config, paths) = config.load()?;
            block_on(demo::run(&config, &paths, output))
        }
        Command::Doctor(doctor) => block_on(doctor.run()),
        Command::Install(request) => install::install(request),
        Command::Uninstall(request) => install::uninstall(request),
        #[cfg(windows)]
        Command::Tray => tray::run(),
        #[cfg(windows)]
        Command::Service => Ok(deskglove_machines::vm::hyperv::service::run()?),
        #[cfg(windows)]
        Command::MachinePart(part) => part.run(),
        Command::Agent(job) => agent::run(job),
        #[cfg(target_os = "linux")]
        Command::Image(command) => image::run(command),
        Command::Password(command) => password::run(command),
        #[cfg(target_os = "linux")]
        Command::VmKeeper { folder } => Ok(deskglove_machines::vm::keeper::run(&folder)?),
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
        Command::Session { width, height, wayland_scale, as_nobody } => {
            Ok(deskglove_machines::sandbox::session::run((width, height), wayland_scale, as_nobody)?)
        }
        #[cfg(windows)]
        Command::Elevated { agent, key } => Ok(windows::process::serve_as_elevated_helper(agent, key)?),
    }
    .map(|()| 0)
}

fn main() -> ExitCode {
    #[cfg(windows)]
    windows::process::withhold_standard_handles();
    // A browser can give its native messaging host no arguments but the extension's address.
    let is_host = std::env::args_os().nth(1).is_some_and(|first| first == bridge::ORIGIN);
    let outcome = if is_host { bridge::host().map(|()| 0).map_err(Into::into) } else { run(Cli::parse().command) };
    let code = outcome.unwrap_or_else(|error| {
        eprintln!("deskglove: {error:#}");
        1
    });
    #[cfg(windows)]
    windows::process::exit_at_once(code);
    #[cfg(not(windows))]
    code.into()
}
