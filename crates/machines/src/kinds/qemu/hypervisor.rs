//! The power, the console and the agent's port of a VM in QEMU.

use super::disk::Disk;
use super::hardware::{Hardware, PORT_LABEL, PORT_SOCKET};
use super::qmp::{Qmp, RunState};
use super::settings::QemuSettings;
use crate::checkpoints::ledger;
use crate::folder::Folder;
use crate::hypervisor::{Duplex, Hypervisor, Input, LiveDisks, PORT_IS_CLOSED, Stop};
use crate::vm::qmp_input;
use crate::{Power, State, transient};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::frame::MAX_FRAME_BYTES;
use deskglove_model::{Advice, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use tracing::warn;

pub struct Qemu {
    pub(super) settings: QemuSettings,
    pub(super) folder: Folder,
    pub(super) qmp: Option<Qmp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct CharacterDevice {
    label: String,
    /// Whether a program in the guest has the device open.
    frontend_open: bool,
}

impl Qemu {
    pub fn new(settings: QemuSettings, folder: &Path) -> Result<Self> {
        let mut qemu = Self { settings, folder: Folder::open(folder).doing("cannot open the VM's folder")?, qmp: None };
        qemu.discard_partly_saved();
        // A VM whose definition cannot be read has no image here, and is opened only to be turned off.
        if ledger::is_restoring(folder) && !qemu.settings.image.as_os_str().is_empty() {
            let _ = qemu.await_jobs();
            // If this fails, the VM's state and its tree of checkpoints show it, and the next start tries again.
            let _ = ledger::finish_interrupted_restore(&mut qemu);
        }
        Ok(qemu)
    }

    fn boot(&mut self) -> Result<()> {
        let mut hardware = Hardware::for_a_boot(&self.settings)?;
        match self.launch(&hardware, None) {
            // /dev/kvm can be there and still not work, as in some containers.
            Err(_) if hardware.kvm && self.settings.kvm.is_none() => {
                warn!("QEMU does not start with KVM, so the guest is emulated");
                hardware.kvm = false;
                self.launch(&hardware, None)
            }
            launched => launched,
        }
    }

    fn ask(&mut self, command: &str) -> Result<()> {
        self.running()?.run(command, json!({}))
    }
}

impl Hypervisor for Qemu {
    fn state(&mut self) -> Result<State> {
        let stopped = |cause: &str| State { cause: Some(cause.into()), ..Power::Paused.into() };
        Ok(match self.status()? {
            None => if self.is_saved() { Power::Saved } else { Power::Off }.into(),
            Some(RunState::Running) => {
                let devices: Vec<CharacterDevice> =
                    self.running()?.query("query-chardev", json!({})).unwrap_or_default();
                let is_open = devices.iter().any(|device| device.label == PORT_LABEL && device.frontend_open);
                State { no_agent: (!is_open).then(|| PORT_IS_CLOSED.into()), ..Power::Running.into() }
            }
            Some(RunState::IoError) => stopped("its disk cannot be written; the host's disk may be full"),
            Some(RunState::Suspended) => stopped("the guest went to sleep"),
            Some(RunState::InternalError | RunState::GuestPanicked) => stopped("the guest has crashed"),
            Some(_) => Power::Paused.into(),
        })
    }

    fn start(&mut self) -> Result<()> {
        ledger::finish_interrupted_restore(self)?;
        match self.status()? {
            Some(RunState::Suspended) => return self.ask("system_wakeup"),
            Some(_) => {}
            None if self.is_saved() => {
                self.launch_from_saved().map_err(|error| error.next(Advice::DiscardSavedMemory))?
            }
            None => self.boot()?,
        }
        self.discard_saved().and_then(|()| self.ask("cont"))
    }

    fn stop(&mut self, how: Stop) -> Result<()> {
        match how {
            Stop::AskToShutDown => self.ask("system_powerdown"),
            Stop::Pause => self.ask("stop"),
            Stop::TurnOff => self.quit().and_then(|()| self.discard_saved()),
            Stop::Save => {
                let was_running = self.state()?.power == Power::Running;
                self.save_into(&self.folder.path.clone()).inspect_err(|_| _ = was_running.then(|| self.ask("cont")))?;
                self.quit()
            }
        }
    }

    fn screenshot(&mut self) -> Result<Vec<u8>> {
        // QEMU writes to a file in memory, so that a screenshot works even when the host's disk is full.
        let file = File::from(
            rustix::fs::memfd_create("screen", rustix::fs::MemfdFlags::CLOEXEC).doing("cannot make a buffer")?,
        );
        self.running()?.run(
            "screendump",
            json!({ "filename": format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()) }),
        )?;
        deskglove_files::read_up_to(file, MAX_FRAME_BYTES).doing("cannot read the screenshot")
    }

    fn send_input(&mut self, inputs: &[Input]) -> Result<()> {
        let qmp = self.running()?;
        qmp_input::play(inputs, |commands| {
            commands
                .into_iter()
                .map(|(command, arguments)| Ok(qmp.query::<Value>(command, arguments)?.to_string()))
                .collect()
        })
    }

    fn open_port(&mut self) -> Result<Duplex> {
        UnixStream::connect(self.folder.socket_path(PORT_SOCKET))
            .map(Duplex::over_unix)
            .doing("cannot open the agent's port")
    }

    fn live_disks(&self) -> LiveDisks {
        LiveDisks::WithTheAgent
    }

    fn copy_into(&mut self, folder: &Path) -> Result<()> {
        let _in_use = transient::join(folder).doing("cannot use the folder for the copy")?;
        let power = self.state()?.power;
        if matches!(power, Power::Off | Power::Saved) {
            self.image()?;
        }
        let memory = match power {
            Power::Off => Ok(()),
            Power::Saved => self.share_saved(folder),
            Power::Running | Power::Paused => self.save_into(folder),
        };
        let copied = memory.and_then(|()| Disk::of(&self.folder.path).copy_into(folder));
        copied.and(if power == Power::Running { self.ask("cont") } else { Ok(()) })
    }
}
