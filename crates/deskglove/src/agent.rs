//! Puts the agent on a byte stream.

use anyhow::Result;
use clap::Args;
use deskglove_agent::{Agent, Options};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Transport {
    /// Talk to one server on standard input and output
    #[arg(long)]
    stdio: bool,
    /// Standard input is a sandbox's listening socket
    #[cfg(unix)]
    #[arg(long, hide = true)]
    inherited_socket: bool,
}

pub fn run(transport: &Transport) -> Result<()> {
    // The host sees the stream end, and whoever started this agent starts another.
    let options = Options { private: !transport.stdio, on_display_lost: || std::process::exit(1) };
    #[cfg(unix)]
    if transport.inherited_socket {
        return serve_sandbox(Agent::new(options)?);
    }
    match Agent::new(options) {
        Ok(agent) => agent.serve(std::io::stdin(), std::io::stdout()),
        Err(error) => {
            deskglove_agent::report_unavailable(&error, std::io::stdout());
            return Err(error.into());
        }
    }
    Ok(())
}

#[cfg(unix)]
fn serve_sandbox(agent: Agent) -> Result<()> {
    use std::os::fd::AsFd;
    let listener = std::os::unix::net::UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    agent.warm_up()?;
    std::thread::scope(|threads| {
        for stream in listener.incoming() {
            let (agent, stream) = (&agent, stream?);
            threads.spawn(move || agent.serve(&stream, &stream));
        }
        Ok(())
    })
}
