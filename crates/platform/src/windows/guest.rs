//! What the agent of a Windows VM needs: its port, its clock, and a task that starts it at logon.

use deskglove_model::error::IoContext;
use deskglove_model::protocol::port::NAME;
use deskglove_model::{Error, Result};
use deskglove_windows_base::folders::{program_files, remove_folder, system_folder};
use deskglove_windows_base::own_process::leave_the_console;
use deskglove_windows_base::process::Process;
use deskglove_windows_base::security::own_sid;
use deskglove_windows_base::{overlapped, process_table};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use tracing::warn;
use windows::Win32::Foundation::{ERROR_CANT_WAIT, FILETIME, SYSTEMTIME};
use windows::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;
use windows::Win32::System::SystemInformation::SetSystemTime;
use windows::Win32::System::Threading::CREATE_NO_WINDOW;
use windows::Win32::System::Time::FileTimeToSystemTime;

const TASK: &str = "deskglove agent";
/// The driver maps each write as a whole, into a ring of limited size.
const MAX_WRITE_BYTES: usize = 32 << 10;
const FULL_RING_PATIENCE: Duration = Duration::from_secs(10);
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const MS_FROM_1601_TO_1970: i64 = 11_644_473_600_000;

/// A virtio port. It can be opened only once, so one handle serves both directions.
pub struct Port(File);

impl Read for &Port {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(overlapped::read(&self.0, buffer, None)?)
    }
}

impl Write for &Port {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (bytes, began) = (&bytes[..bytes.len().min(MAX_WRITE_BYTES)], Instant::now());
        loop {
            match overlapped::write(&self.0, bytes, None) {
                Err(error) if error.code() == ERROR_CANT_WAIT.to_hresult() && began.elapsed() < FULL_RING_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn usual_port() -> PathBuf {
    format!(r"\\.\Global\{NAME}").into()
}

pub fn open_port(path: &Path) -> io::Result<Port> {
    File::options().read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED.0).open(path).map(Port)
}

pub fn prepare() {
    leave_the_console();
}

/// Sets the system's clock. Windows enables the privilege that this needs by itself.
pub fn set_clock(unix_ms: i64) {
    let ticks = unix_ms.saturating_add(MS_FROM_1601_TO_1970).saturating_mul(10_000);
    let (exact, mut time) =
        (FILETIME { dwLowDateTime: ticks as u32, dwHighDateTime: (ticks >> 32) as u32 }, SYSTEMTIME::default());
    // SAFETY: both structures outlive the calls.
    if let Err(error) = unsafe { FileTimeToSystemTime(&exact, &mut time).and_then(|()| SetSystemTime(&time)) } {
        warn!(%error, "cannot set the clock");
    }
}

pub fn flush_disks() {
    let volumes = ('C'..='Z').filter_map(|letter| File::options().write(true).open(format!(r"\\.\{letter}:")).ok());
    volumes.filter_map(|volume| volume.sync_all().err()).for_each(|error| warn!(%error, "cannot flush a volume"));
}

/// Starts `program` in this process's place. It waits for the port until this process has let go of it.
pub fn restart(program: &Path) -> ! {
    if let Err(error) =
        Command::new(program).args(std::env::args_os().skip(1)).creation_flags(CREATE_NO_WINDOW.0).spawn()
    {
        warn!(%error, "cannot start the new agent");
    }
    std::process::exit(0)
}

fn folder() -> PathBuf {
    program_files().join(TASK)
}

pub fn installed_program() -> PathBuf {
    folder().join("deskglove.exe")
}

/// Returns the maker and the model that the firmware names.
pub fn hardware() -> [String; 2] {
    let firmware = windows_registry::LOCAL_MACHINE.open(r"HARDWARE\DESCRIPTION\System\BIOS").ok();
    ["SystemManufacturer", "SystemProductName"]
        .map(|name| firmware.as_ref().and_then(|key| key.get_string(name).ok()).unwrap_or_default())
}

fn schtasks(verb: &str, options: &[&str]) -> Result<()> {
    let mut command = Command::new(system_folder().join("schtasks.exe"));
    let output = command.args([verb, "/tn", TASK]).args(options).output().doing("cannot start schtasks")?;
    if output.status.success() {
        return Ok(());
    }
    Err(Error::failed(format!("schtasks {verb} failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
}

/// Ends every process that runs from the agent's folder. Ending the task would not do, since an agent that was updated
/// is no longer the task's own process.
fn end_agents() {
    let listed = process_table::running().filter(|process| process.pid != std::process::id());
    for agent in listed.filter_map(|process| Process::open(process.pid).ok()) {
        if agent.path().is_some_and(|path| path.starts_with(folder())) && Process::terminate(agent.pid()).is_ok() {
            agent.exit_code(EXIT_TIMEOUT);
        }
    }
}

/// Registers and starts the agent's task. It runs elevated, since only administrators may open a virtio port or replace
/// the agent's file.
pub fn start_at_boot(flag: &str) -> Result<()> {
    let task = include_str!("agent_task.xml").replace("@USER@", &own_sid()?).replace("@FLAG@", flag);
    let task =
        task.replace("@PROGRAM@", &deskglove_model::text::markup_escaped(&installed_program().to_string_lossy()));
    let units: Vec<u8> = format!("\u{feff}{task}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = folder().join("task.xml");
    std::fs::write(&file, units).doing("cannot write the task")?;
    schtasks("/create", &["/f", "/xml", &file.to_string_lossy()])?;
    end_agents();
    schtasks("/run", &[])
}

pub fn uninstall() -> Result<()> {
    if folder().join("task.xml").exists() {
        schtasks("/delete", &["/f"]).or_else(|error| schtasks("/query", &[]).map_or(Ok(()), |()| Err(error)))?;
    }
    end_agents();
    remove_folder(&folder())
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_windows_base::os::own;
    use windows::Win32::Storage::FileSystem::PIPE_ACCESS_DUPLEX;
    use windows::Win32::System::Pipes::{CreateNamedPipeW, PIPE_TYPE_BYTE};
    use windows::core::HSTRING;

    #[test]
    fn a_waiting_read_holds_up_no_write() {
        let name = format!(r"\\.\pipe\deskglove-port-{}", std::process::id());
        // SAFETY: a handle that was just made has no other owner.
        let mut host = File::from(unsafe {
            own(CreateNamedPipeW(&HSTRING::from(&name), PIPE_ACCESS_DUPLEX, PIPE_TYPE_BYTE, 1, 4096, 4096, 0, None))
        });
        let (port, sent) =
            (open_port(name.as_ref()).unwrap(), (0..100_000).map(|number| number as u8).collect::<Vec<_>>());
        let (mut heard, mut answer) = (vec![0; sent.len()], [0; 2]);
        std::thread::scope(|threads| {
            threads.spawn(|| (&port).read_exact(&mut answer).unwrap());
            std::thread::sleep(Duration::from_millis(50));
            threads.spawn(|| (&port).write_all(&sent).unwrap());
            host.read_exact(&mut heard).and_then(|()| host.write_all(b"ok")).unwrap();
        });
        assert!(heard == sent && answer == *b"ok");
    }
}
