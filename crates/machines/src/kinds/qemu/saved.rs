//! A guest's memory in a file, from which the VM or a copy of it goes on.

use super::hypervisor::Qemu;
use super::process::{RUNNING, hardware_file};
use super::qmp::{RunState, SNAPSHOT_TIMEOUT};
use crate::folder::check_room;
use crate::stored;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use serde::Deserialize;
use serde_json::json;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::Path;

const MEMORY_FILE: &str = "saved.memory";
const PARTIAL_FILE: &str = "saved.part";
const SAVED: &str = "saved";
const TRANSFER_SOCKET: &str = "save.sock";

/// The result of `query-migrate`, which is empty until a migration has begun.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Migration {
    status: Option<String>,
    error_desc: Option<String>,
}

impl Qemu {
    pub(super) fn is_saved(&self) -> bool {
        self.folder.path.join(MEMORY_FILE).exists()
    }

    /// This must come before any change to the disk, since the saved memory fits only the disk as it was.
    pub(super) fn discard_saved(&self) -> Result<()> {
        if self.is_saved() { fs::remove_file(self.folder.path.join(MEMORY_FILE)) } else { Ok(()) }
            .doing("cannot discard the saved memory")
    }

    /// A keeper that was killed in the middle of a save leaves half a file behind.
    pub(super) fn discard_partly_saved(&self) {
        let _ = fs::remove_file(self.folder.path.join(PARTIAL_FILE));
    }

    pub(super) fn launch_from_saved(&mut self) -> Result<()> {
        let memory = File::open(self.folder.path.join(MEMORY_FILE)).doing("cannot read the saved memory")?;
        self.launch(&self.hardware(SAVED)?, Some(memory))
    }

    /// Writes the guest's memory into `folder`. The guest stands still afterwards, whether or not that has worked.
    pub(super) fn save_into(&mut self, folder: &Path) -> Result<()> {
        let hardware = self.hardware(RUNNING)?;
        check_room(folder, hardware.memory_mb.into())?;
        stored::write(&hardware_file(folder, SAVED), &hardware)?;
        self.wake_disk()?;
        let (listener, socket) =
            (self.folder.listen(TRANSFER_SOCKET).doing("cannot listen")?, self.folder.socket_path(TRANSFER_SOCKET));
        let (part, qmp) = (folder.join(PARTIAL_FILE), self.running()?);
        let receive = || {
            let (source, mut file) = (listener.accept()?.0, File::create(&part)?);
            source.set_read_timeout(Some(SNAPSHOT_TIMEOUT))?;
            io::copy(&mut BufReader::with_capacity(1 << 20, source), &mut file).and_then(|_| file.sync_data())
        };
        let mut send = || {
            qmp.run("stop", json!({}))?;
            qmp.run("migrate-set-parameters", json!({ "max-bandwidth": 1u64 << 40 }))?;
            qmp.run("migrate", json!({ "uri": format!("unix:{TRANSFER_SOCKET}") }))?;
            qmp.poll("query-migrate", |migration: Migration| match migration.status.as_deref()? {
                "completed" => Some(Ok(())),
                "failed" | "cancelled" => {
                    Some(Err(Error::failed(format!("QEMU cannot save the memory: {}", json!(migration.error_desc)))))
                }
                _ => None,
            })?
        };
        let outcome = std::thread::scope(|threads| {
            let (receiving, sent) = (threads.spawn(receive), send());
            // If QEMU never connected, this connection ends the other thread's wait.
            let _ = UnixStream::connect(socket);
            receiving.join().unwrap_or(Err(io::ErrorKind::Other.into())).doing("cannot write the memory").and(sent)
        });
        tracing::debug!(hardware.memory_mb, is_saved = outcome.is_ok(), "saved the guest's memory");
        outcome
            .and_then(|()| fs::rename(&part, folder.join(MEMORY_FILE)).doing("cannot keep the memory"))
            .inspect_err(|_| _ = fs::remove_file(&part))
    }

    /// QEMU lets go of its disk after it has sent its memory, and takes it back only to run. So the guest runs for a moment.
    pub(super) fn wake_disk(&mut self) -> Result<()> {
        if self.status()? == Some(RunState::Postmigrate) {
            self.discard_saved()?;
            self.running()?.run("cont", json!({}))?;
            self.running()?.run("stop", json!({}))?;
        }
        Ok(())
    }

    /// The file of saved memory is never changed, so a copy of the VM gets a hard link to it.
    pub(super) fn share_saved(&self, folder: &Path) -> Result<()> {
        stored::write(&hardware_file(folder, SAVED), &self.hardware(SAVED)?)?;
        let (from, to) = (self.folder.path.join(MEMORY_FILE), folder.join(MEMORY_FILE));
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)).doing("cannot copy the saved memory")
    }
}
