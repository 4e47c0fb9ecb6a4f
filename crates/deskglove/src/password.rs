//! `deskglove password`.

use anyhow::Result;
use clap::Subcommand;
use deskglove_machines::password;
use deskglove_server::{ConfigFlag, Server};
use std::io::{BufRead, IsTerminal, Read, stdin};

const MAX_LINE_BYTES: u64 = 1024;

#[derive(Subcommand)]
pub enum PasswordCommand {
    /// Store it in the system's keyring. It is asked for, or read from standard input
    Set {
        vm: String,
        #[command(flatten)]
        config: ConfigFlag,
    },
    /// Take it out of the keyring
    Clear { vm: String },
}

fn ask(vm: &str) -> std::io::Result<String> {
    if stdin().is_terminal() {
        return rpassword::prompt_password(format!("The password of {vm}: "));
    }
    stdin().lock().take(MAX_LINE_BYTES).lines().next().unwrap_or(Ok(String::new()))
}

pub fn run(command: PasswordCommand) -> Result<()> {
    match command {
        PasswordCommand::Set { vm, config } => {
            let name = Server::new(config.catalog()?, false)?.name_of_vm(&vm)?;
            password::set(&name, ask(&name)?)?;
            eprintln!("Stored.");
        }
        PasswordCommand::Clear { vm } => {
            eprintln!("{}", if password::clear(&vm)? { "Removed." } else { "None was stored." })
        }
    }
    Ok(())
}
