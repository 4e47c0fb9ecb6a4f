//! Gets the agent into a guest that has none. The hypervisor copies it, or else a command typed on the console fetches it
//! through the agent's own port.

use crate::hypervisor::{Duplex, GuestSystem, Hypervisor, Input};
use crate::keeper::AgentInstall;
use deskglove_model::error::IoContext;
use deskglove_model::keys::keys_for_text;
use deskglove_model::protocol::port::NAME;
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc::sync_channel;
use std::time::Duration;
use tracing::debug;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const SEND_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ID_BYTES: usize = 32;
const MAX_HEARD_BYTES: u64 = 1 << 20;

fn type_line(line: &str, hypervisor: &mut dyn Hypervisor) -> Result<()> {
    let keys = keys_for_text(line).map_err(Error::failed)?;
    hypervisor.send_input(&keys.into_iter().map(Input::Press).collect::<Vec<_>>())
}

/// The command to type in the guest. It writes the id to the port, reads the program from there, closes the port, and
/// has the program install itinstall.
fn fetching_command(install: &AgentInstall, size: usize) -> String {
    let id = &install.installation;
    match install.system {
        GuestSystem::Linux => format!(
            "$(command -v sudo) sh -c 'exec <>/dev/virtio-ports/{NAME};F=$(mktemp -p /opt);echo $0 >&0;head -c {size} >$F;\
             exec </dev/null;chmod +x $F;$F install --guest --installation $0;rm $F' {id}\n"
        ),
        // .NET refuses to open a device by its name.
        GuestSystem::Windows => format!(
            "$k=Add-Type -PassThru -Name K{id} -MemberDefinition '[DllImport(\"kernel32\")]public static extern IntPtr \
             CreateFile(string n,int a,int s,IntPtr p,int d,int f,IntPtr t);';\
             $h=[Microsoft.Win32.SafeHandles.SafeFileHandle]::new($k::CreateFile('\\\\.\\Global\\{NAME}',0xC0000000,0,0,3,0,0),$true);\
             $p=[IO.FileStream]::new($h,'ReadWrite',1);$p.Write([char[]]\"{id}`n\",0,{said});$p.Flush();\
             $f=\"$env:TEMP\\{id}.exe\";[IO.File]::WriteAllBytes($f,[IO.BinaryReader]::new($p).ReadBytes({size}));$p.Close();\
             &$f install --guest --installation {id};del $f\n",
            said = id.len() + 1
        ),
    }
}

pub fn deliver(install: &AgentInstall, program: Vec<u8>, hypervisor: &mut dyn Hypervisor) -> Result<()> {
    let id = &install.installation;
    if id.len() > MAX_ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(Error::invalid("installation", "must be letters and digits"));
    }
    let command =
        match (hypervisor.copy_to_guest(install.system, &format!("deskglove-{id}.exe"), &program)?, install.system) {
            (None, _) => return send_through_the_port(install, program, hypervisor),
            (Some(path), GuestSystem::Linux) => {
                format!("$(command -v sudo) sh -c 'chmod +x $0;$0 install --guest --installation {id};rm $0' {path}\n")
            }
            (Some(path), GuestSystem::Windows) => {
                format!("$f='{path}';&$f install --guest --installation {id};del $f\n")
            }
        };
    debug!(bytes = program.len(), "the hypervisor has copied the agent into the guest");
    type_line(&command, hypervisor)
}

fn send_through_the_port(install: &AgentInstall, program: Vec<u8>, hypervisor: &mut dyn Hypervisor) -> Result<()> {
    debug!(bytes = program.len(), "sending the agent through its port");
    let command = fetching_command(install, program.len());
    let Duplex { reader, mut writer, closer: _closer } = hypervisor.open_port()?;
    let ((report, reports), id) = (sync_channel(2), install.installation.clone());
    std::thread::spawn(move || {
        let mut heard = BufReader::new(reader.take(MAX_HEARD_BYTES));
        if (&mut heard).split(b'\n').map_while(Result::ok).any(|line| line.ends_with(id.as_bytes())) {
            let _ = report.send(Ok(()));
            let _ = report.send(writer.write_all(&program));
        }
    });
    type_line(&command, hypervisor)?;

    let shell = match install.system {
        GuestSystem::Linux => "a shell of root, or of a user whose sudo asks for no password just now",
        GuestSystem::Windows => "an administrator's PowerShell",
    };
    let unanswered = Error::new(Code::AgentRequired, "a command was typed on the console, and no shell ran it")
        .next(Advice::FocusShell { shell: shell.into() });
    let _ = reports.recv_timeout(ANSWER_TIMEOUT).map_err(|_| unanswered.or_dispatched(Dispatched::Yes))?;
    let sent = reports.recv_timeout(SEND_TIMEOUT).unwrap_or(Err(io::ErrorKind::TimedOut.into()));
    sent.doing("cannot send the agent").map_err(|error| error.or_dispatched(Dispatched::Yes))?;
    // Closing the port now would drop what the guest has not read yet. The guest closes its own end once it has everything.
    let began = std::time::Instant::now();
    while hypervisor.state()?.no_agent.is_none() && began.elapsed() < ANSWER_TIMEOUT {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
