//! The definition of the command line. The doc comments of commands and flags are the text of --help.

use crate::agent::AgentArgs;
use crate::password::PasswordCommand;
use crate::serve::{McpArgs, ServeArgs};
use clap::builder::PossibleValuesParser;
use clap::{Args, CommandFactory, Parser, Subcommand};
use deskglove_client::CallArgs;
use deskglove_client::inspect::InspectArgs;
use deskglove_doctor::DoctorArgs;
use deskglove_install::Client;
use deskglove_install::guest::Link;
#[cfg(windows)]
use deskglove_platform::windows;
use deskglove_scenarios::RunArgs;
use deskglove_server::ConfigFlag;
use std::path::PathBuf;

/// Lets an AI agent see and operate a desktop over MCP, and checks every action.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve MCP on standard input and output
    Mcp(McpArgs),
    /// Serve MCP over HTTP and the viewer on this machine, and print their addresses and the token
    Serve(ServeArgs),
    /// Print the address of each running viewer, to open in a browser
    Viewer,
    /// Call one tool on your server, which is started if need be
    Call(CallArgs),
    /// Run scenarios, each on a fresh desktop, and judge them by what the desktop shows
    Run(RunArgs),
    /// Print a window's tree
    Tree(InspectArgs),
    /// Print a window's tree, then each change to it, until it closes
    Watch(InspectArgs),
    /// Save a picture of a window with its nodes numbered, and print them
    Screenshot(InspectArgs),
    /// Write and save a file in a real editor, showing each checked step (on Linux, on a private desktop)
    Demo {
        #[command(flatten)]
        config: ConfigFlag,
        /// Where to save the screenshot [default: deskglove-demo.png]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Say what is missing, and the command that mends it
    Doctor(DoctorArgs),
    /// Print the logs of your servers, keepers and agents, merged by time
    Logs(crate::logs::LogsArgs),
    /// Install the server for this user, add it to an MCP client, or install a VM's agent
    Install(InstallArgs),
    /// Undo an install
    Uninstall(UninstallArgs),
    /// Serve from an icon in the notification area; if that is there already, show its settings
    #[cfg(windows)]
    Tray,
    /// Run the agent that operates this desktop for a server
    Agent(AgentArgs),
    /// Make an image for VMs or pods
    #[cfg(target_os = "linux")]
    #[command(subcommand)]
    Image(crate::image::ImageCommand),
    /// Print what a cluster needs for desktops, for `kubectl apply -f -`
    #[cfg(target_os = "linux")]
    Manifests {
        /// The namespace to make for them
        #[arg(long, value_name = "NAME", default_value = "deskglove", value_parser = namespace)]
        namespace: String,
    },
    /// Keep the password that vm_unlock types into a VM, or that a VNC server asks for
    #[command(subcommand)]
    Password(PasswordCommand),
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
        #[arg(long)]
        port: Vec<u16>,
    },
    #[cfg(windows)]
    #[command(hide = true, name = windows::process::HELPER_COMMAND)]
    Elevated { agent: u32, key: u64 },
    #[cfg(windows)]
    #[command(hide = true, name = deskglove_windows_host::service::COMMAND)]
    Service,
    #[cfg(windows)]
    #[command(hide = true, subcommand)]
    MachinePart(deskglove_install::host::MachinePart),
}

#[derive(Args)]
pub struct InstallArgs {
    /// Only add deskglove to this MCP client, as a server on stdio; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    pub client: Vec<Client>,
    /// Only set up the extension by which the pages of an open Chrome or Edge are read
    #[arg(long, conflicts_with_all = ["client", "guest", "flags"])]
    pub browser: bool,
    /// Only download the models by which the text in a window's pixels is read (31 MB)
    #[arg(long, conflicts_with_all = ["browser", "client", "guest", "flags"])]
    pub ocr: bool,
    /// With --ocr: a mirror of the models' hub, which has the folders det and rec
    #[arg(long, value_name = "URL", requires = "ocr")]
    pub mirror: Option<String>,
    /// In a VM, with sudo or as administrator: install the agent, and run it from now on
    #[arg(long, conflicts_with_all = ["client", "flags"])]
    pub guest: bool,
    /// With --guest: how the host reaches the agent [default: by the VM's hardware]
    #[arg(long, requires = "guest")]
    pub link: Option<Link>,
    #[arg(long, hide = true, requires = "guest")]
    pub installation: Option<String>,
    /// Let your account replace the service's program from now on, with no prompt. That is as good as being an administrator
    #[cfg(windows)]
    #[arg(long, conflicts_with_all = ["browser", "client", "guest", "ocr"])]
    pub dev: bool,
    /// Flags for the server, such as: -- --allow-input --tools all
    #[arg(last = true)]
    pub flags: Vec<String>,
}

#[derive(Args)]
pub struct UninstallArgs {
    /// Only take deskglove out of this MCP client; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    pub client: Vec<Client>,
    /// Only remove the browser extension's files, and its entries in the browsers
    #[arg(long, conflicts_with_all = ["client", "guest"])]
    pub browser: bool,
    /// Only remove the models for text recognition
    #[arg(long, conflicts_with_all = ["browser", "client", "guest"])]
    pub ocr: bool,
    /// In a VM, with sudo or as administrator: remove the agent
    #[arg(long, conflicts_with = "client")]
    pub guest: bool,
}

#[cfg(target_os = "linux")]
fn namespace(text: &str) -> Result<String, String> {
    deskglove_machines::config::parse_namespace(text).map_err(|problem| format!("it {problem}"))
}

/// Returns a shell's completion script, which offers the tools' names after `call`, and no hidden command.
pub fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let tools = PossibleValuesParser::new(deskglove_tools::all().iter().map(|tool| tool.name));
    let whole = Cli::command().mut_subcommand("call", |call| {
        call.mut_args(|arg| if arg.get_id() == "tool" { arg.value_parser(tools.clone()) } else { arg })
    });
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut clap::Command::new("deskglove").subcommands(shown), "deskglove", &mut script);
    script
}
