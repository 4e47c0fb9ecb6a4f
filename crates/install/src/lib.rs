//! The work of `deskglove install` and `uninstall`. Each step may be repeated, and none touches the config or a desktop.

mod browser;
mod clients;
pub mod guest;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
pub mod host;
pub mod ocr;
mod output;

pub use clients::Client;

use anyhow::Result;
use clap::ValueEnum;
use output::say;
use std::path::PathBuf;

/// Returns the program that other programs' settings should name: the installed one, or else this one.
fn lasting_program() -> Result<PathBuf> {
    Ok(Some(host::program()?).filter(|installed| installed.exists()).map_or_else(std::env::current_exe, Ok)?)
}

pub fn install_browser_extension() -> Result<()> {
    browser::install(&lasting_program()?)
}

pub fn uninstall_browser_extension() -> Result<()> {
    browser::uninstall()?;
    say("The extension's files are removed. Remove it in the browser too.");
    Ok(())
}

/// Makes each MCP client start `deskglove mcp` with these flags.
pub fn add_to_clients(clients: &[Client], flags: Vec<String>) -> Result<()> {
    let program = lasting_program()?;
    let args: Vec<_> = ["mcp".to_owned()].into_iter().chain(flags).collect();
    for client in clients {
        let file = client.add(&program, &args)?;
        say(format_args!("Added to {}, in {}. Restart it to take that up.", client.title(), file.display()));
    }
    Ok(())
}

pub fn remove_from_clients(clients: &[Client]) -> Result<()> {
    for client in clients {
        let outcome = if client.remove(None)? { "Removed from" } else { "It was not in" };
        say(format_args!("{outcome} {}.", client.title()));
    }
    Ok(())
}

/// Removes the server, the browser extension, and each client's entry that runs the installed program.
pub fn uninstall_all() -> Result<()> {
    let program = host::program()?;
    host::uninstall().and_then(|()| browser::uninstall())?;
    for client in Client::value_variants() {
        match client.remove(Some(&program)) {
            Ok(true) => say(format_args!("Removed from {}.", client.title())),
            Ok(false) => {}
            Err(error) => say(format_args!("{} was left as it is: {error:#}", client.title())),
        }
    }
    say("deskglove is not installed now. Your config, desktops and stored passwords stay.");
    Ok(())
}
