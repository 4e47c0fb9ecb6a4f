//! Starting and ending QEMU. It belongs to no other process, and is found again by its monitor's socket.

use super::disk::Disk;
use super::hardware::{Hardware, MONITOR_SOCKET};
use super::hypervisor::Qemu;
use super::image::Image;
use super::qmp::{Qmp, RunState, Status, USUAL_TIMEOUT};
use crate::folder::LOG;
use crate::stored;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result, text};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde_json::json;
use std::fs::File;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const QUOTED_LOG_CHARS: usize = 1000;
const EXIT_TIMEOUT: Timespec = Timespec { tv_sec: 20, tv_nsec: 0 };
/// This takes the place of a checkpoint's id in the name of the file that describes the running VM's hardware.
pub const RUNNING: &str = "running";

pub fn hardware_file(folder: &Path, of: &str) -> PathBuf {
    folder.join(format!("hardware-{}.json", of.replace('/', "_")))
}

impl Qemu {
    /// Connects to QEMU's monitor if need be. Returns `None` if QEMU does not run.
    pub(super) fn monitor(&mut self) -> Option<&mut Qmp> {
        self.qmp.take_if(|qmp| qmp.has_ended);
        if self.qmp.is_none() {
            self.qmp = UnixStream::connect(self.folder.socket_path(MONITOR_SOCKET)).ok().map(Qmp::new);
        }
        self.qmp.as_mut()
    }

    pub(super) fn running(&mut self) -> Result<&mut Qmp> {
        self.monitor().ok_or_else(|| Error::failed("QEMU has ended"))
    }

    /// What the guest is doing, or `None` if QEMU does not run.
    pub(super) fn status(&mut self) -> Result<Option<RunState>> {
        let Some(qmp) = self.monitor() else { return Ok(None) };
        match qmp.query::<Status>("query-status", json!({})) {
            Err(_) if qmp.has_ended => Ok(None),
            reply => Ok(Some(reply?.status)),
        }
    }

    pub(super) fn hardware(&self, of: &str) -> Result<Hardware> {
        stored::read(&hardware_file(&self.folder.path, of))?.map_or_else(|| Hardware::for_a_boot(&self.settings), Ok)
    }

    pub(super) fn image(&self) -> Result<Image> {
        let image = Image::open(&self.settings.image)?;
        Disk::of(&self.folder.path).attach_to(&image).map(|()| image)
    }

    /// Starts QEMU, from saved `memory` if there is any. The guest stands still when this returns.
    pub(super) fn launch(&mut self, hardware: &Hardware, memory: Option<File>) -> Result<()> {
        let (mut command, folder) =
            (hardware.command(&self.image()?, self.settings.network)?, self.folder.path.clone());
        stored::write(&hardware_file(&folder, RUNNING), hardware)?;
        command
            .args(memory.iter().flat_map(|_| ["-incoming", "fd:0"]))
            .stdin(memory.map_or(Stdio::null(), Stdio::from));
        command.stdout(Stdio::null()).stderr(File::create(folder.join(LOG)).doing("cannot create QEMU's log")?);
        let (mut child, began) =
            (command.current_dir(&folder).process_group(0).spawn().doing("cannot start QEMU")?, Instant::now());
        while self.monitor().is_none() && matches!(child.try_wait(), Ok(None)) && began.elapsed() < USUAL_TIMEOUT {
            std::thread::sleep(Duration::from_millis(2));
        }
        let ready = self.running().and_then(|qmp| {
            qmp.poll("query-status", |Status { status }| (status != RunState::Inmigrate).then_some(()))
        });
        if let Err(error) = ready {
            let _ = child.kill().and_then(|()| child.wait());
            let log = String::from_utf8_lossy(&std::fs::read(folder.join(LOG)).unwrap_or_default())
                .trim()
                .replace('\n', "; ");
            let cause = if log.is_empty() { &error.reason } else { text::suffix(&log, QUOTED_LOG_CHARS) };
            return Err(Error::failed(format!("QEMU did not start: {cause}")));
        }
        debug!(pid = child.id(), hardware.kvm, ms = began.elapsed().as_millis(), "started QEMU");
        std::thread::spawn(move || child.wait());
        Ok(())
    }

    /// Ends QEMU, and returns once it has let go of its disk.
    pub(super) fn quit(&mut self) -> Result<()> {
        let process = self.monitor().and_then(|qmp| pidfd_open(qmp.pid()?, PidfdFlags::empty()).ok());
        self.qmp = None;
        let Some(process) = process else { return Ok(()) };
        // SIGTERM comes first, since it lets QEMU write out its disk's tables.
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = pidfd_send_signal(&process, signal);
            if poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&EXIT_TIMEOUT)) == Ok(1) {
                debug!("QEMU has ended");
                return Ok(());
            }
            warn!(signal = signal.as_raw(), "QEMU has not ended {} s after a signal", EXIT_TIMEOUT.tv_sec);
        }
        Err(Error::failed("QEMU does not end"))
    }
}
