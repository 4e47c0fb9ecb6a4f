//! `deskglove install` and `uninstall`: chooses the part to install, and checks the server's flags first.

use crate::cli::{Cli, Command, InstallArgs, UninstallArgs};
use anyhow::{Result, anyhow};
use clap::Parser;
use deskglove_install::{guest, host, ocr};
use deskglove_server::ConfigFlag;

/// Refuses flags that would keep `deskglove <command>` from starting later. Returns the port that they name, if any.
fn check_server_flags(command: &str, flags: &[String]) -> Result<Option<u16>> {
    let words = ["deskglove", command].into_iter().chain(flags.iter().map(String::as_str));
    let parsed = Cli::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        anyhow!(
            "the flags after -- do not fit `deskglove {command}`: {}",
            message.lines().next().unwrap_or_default().trim_start_matches("error: ")
        )
    })?;
    match parsed.command {
        Command::Mcp(mcp) => mcp.flags.check_for_later().map(|()| None),
        Command::Serve(serve) => serve.flags.check_for_later().map(|()| serve.port),
        _ => Ok(None),
    }
}

pub fn install(args: InstallArgs) -> Result<()> {
    if args.guest {
        guest::install(args.link, args.installation)
    } else if args.ocr {
        ocr::install(&ConfigFlag::default().catalog()?.ocr_models(), args.mirror.as_deref())
    } else if args.browser {
        deskglove_install::install_browser_extension()
    } else if !args.client.is_empty() {
        check_server_flags("mcp", &args.flags)?;
        deskglove_install::add_to_clients(&args.client, args.flags)
    } else {
        install_server(&args)
    }
}

#[cfg(target_os = "linux")]
fn install_server(args: &InstallArgs) -> Result<()> {
    check_server_flags("serve", &args.flags)?;
    host::install(&args.flags)
}

#[cfg(windows)]
fn install_server(args: &InstallArgs) -> Result<()> {
    host::install(&args.flags, check_server_flags("serve", &args.flags)?, args.dev)
}

pub fn uninstall(args: UninstallArgs) -> Result<()> {
    if args.guest {
        guest::uninstall()
    } else if args.ocr {
        ocr::uninstall(&ConfigFlag::default().catalog()?.ocr_models())
    } else if args.browser {
        deskglove_install::uninstall_browser_extension()
    } else if !args.client.is_empty() {
        deskglove_install::remove_from_clients(&args.client)
    } else {
        deskglove_install::uninstall_all()
    }
}
