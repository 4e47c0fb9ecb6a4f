//! The one binary: the MCP server, the commands for people, and the helper processes.

mod agent;
mod demo;
mod doctor;
mod mcp;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use deskglove_engine::Engine;
use deskglove_machines::config::Config;
use deskglove_machines::paths::Paths;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Lets an AI agent see and operate a desktop over MCP, and checks every action.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
struct ConfigFlag {
    /// Read this file in place of the usual config.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on standard input and output
    Mcp {
        #[command(flatten)]
        config: ConfigFlag,
        /// Allow input and commands on your own desktop ("local"), which can otherwise only be looked at
        #[arg(long)]
        allow_input: bool,
    },
    /// Write and save a file in a real editor on a private desktop, showing each checked step
    Demo {
        #[command(flatten)]
        config: ConfigFlag,
        /// Where to save the screenshot [default: deskglove-demo.png]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Say what is missing, and the command that mends it
    Doctor {
        #[command(flatten)]
        config: ConfigFlag,
    },
    /// Run the agent that operates this desktop for a server
    Agent(agent::Transport),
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
    Session {
        width: u16,
        height: u16,
        #[arg(long)]
        as_nobody: bool,
    },
}

impl ConfigFlag {
    fn load(self) -> Result<(Config, Paths)> {
        let mut paths = Paths::from_environment()?;
        let config = Config::load(self.config.as_deref(), &paths.config_file)?;
        paths.config_file = self.config.unwrap_or(paths.config_file);
        Ok((config, paths))
    }
}

/// Only the server's side needs a runtime. A sandbox's session must have one thread when it gives up root.
fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    // A read of standard input cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Mcp { config, allow_input } => {
            let (config, paths) = config.load()?;
            block_on(mcp::serve_stdio(Engine::new(deskglove_machines::all(&config, &paths), allow_input)))
        }
        Command::Demo { config, output } => {
            let (config, paths) = config.load()?;
            block_on(demo::run(&config, &paths, output))
        }
        Command::Doctor { config } => {
            let (config, paths) = config.load()?;
            block_on(doctor::run(&config, &paths))
        }
        Command::Agent(transport) => agent::run(&transport),
        Command::Reference => Ok(std::io::stdout().write_all(deskglove_tools::reference().as_bytes())?),
        #[cfg(target_os = "linux")]
        Command::Keeper { folder, temporary } => Ok(deskglove_machines::sandbox::keeper::run(&folder, temporary)?),
        #[cfg(target_os = "linux")]
        Command::Session { width, height, as_nobody } => {
            Ok(deskglove_machines::sandbox::session::run(width, height, as_nobody)?)
        }
    }
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("deskglove: {error:#}");
            ExitCode::FAILURE
        }
    }
}
