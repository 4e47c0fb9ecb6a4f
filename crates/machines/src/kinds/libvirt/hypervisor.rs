//! The power, the console and the agent's port of a libvirt domain.

use super::channel;
use super::settings::LibvirtSettings;
use super::virsh::{USUAL_TIMEOUT, Virsh, parse};
use crate::hypervisor::{Duplex, Hypervisor, Input, LiveDisks, PORT_IS_CLOSED, Stop};
use crate::programs::{check_packages, is_installed, require};
use crate::vm::qmp_input;
use crate::{Power, State};
use deskglove_model::error::IoContext;
use deskglove_model::health::Check;
use deskglove_model::protocol::frame::MAX_FRAME_BYTES;
use deskglove_model::protocol::port;
use deskglove_model::{Error, Result};
use serde_json::json;
use std::path::{Path, PathBuf};

const NO_PORT: &str = "the domain has no channel for the agent";

pub struct Libvirt {
    pub(super) virsh: Virsh,
    pub(super) folder: PathBuf,
}

pub fn requirements() -> Vec<Check> {
    vec![check_packages(&[(is_installed("virsh"), ["libvirt-clients", "libvirt-client", "libvirt"])], "a libvirt VM")]
}

impl Libvirt {
    pub fn new(settings: &LibvirtSettings, folder: &Path) -> Result<Self> {
        require(requirements(), "libvirt cannot be reached")?;
        Ok(Self { virsh: Virsh::new(settings)?, folder: folder.into() })
    }
}

fn why_no_agent(domain: &str) -> Result<Option<String>> {
    let domain = parse(domain)?;
    let target =
        domain.descendants().find(|node| node.has_tag_name("target") && node.attribute("name") == Some(port::NAME));
    Ok(match target.map(|target| target.attribute("state")) {
        None => Some(NO_PORT.into()),
        Some(Some("disconnected")) => Some(PORT_IS_CLOSED.into()),
        Some(_) => None,
    })
}

impl Hypervisor for Libvirt {
    fn state(&mut self) -> Result<State> {
        let answer =
            self.virsh.run_all(&[vec!["dominfo"], vec!["domstate", "--reason"], vec!["dumpxml"]], USUAL_TIMEOUT)?;
        let (facts, domain) = answer.split_at(answer.find("<domain").unwrap_or(0));
        let status = facts.trim().lines().last().unwrap_or_default();
        let is_saved = facts.lines().any(|line| line.starts_with("Managed save:") && line.ends_with("yes"));
        let power = match status.split(" (").next().unwrap_or_default() {
            "running" | "idle" | "in shutdown" => {
                return Ok(State { no_agent: why_no_agent(domain)?, ..Power::Running.into() });
            }
            "paused" | "pmsuspended" | "crashed" => Power::Paused,
            "shut off" if is_saved => Power::Saved,
            "shut off" => Power::Off,
            _ => return Err(Error::failed(format!("libvirt reports the unknown state {status:?}"))),
        };
        let is_unasked = ["crashed", "I/O error", "pmsuspended", "failed"].iter().any(|sign| status.contains(sign));
        Ok(State { cause: is_unasked.then(|| format!("libvirt says {status}")), ..power.into() })
    }

    fn start(&mut self) -> Result<()> {
        if matches!(self.state()?.power, Power::Off | Power::Saved) {
            self.virsh.run_long(&["start"])?;
        }
        // A domain that was saved while it was paused comes back paused.
        match self.state()? {
            State { power: Power::Paused, cause: Some(cause), .. } if cause.contains("pmsuspended") => {
                self.virsh.run_long(&["dompmwakeup"])
            }
            State { power: Power::Paused, .. } => self.virsh.run_long(&["resume"]),
            _ => Ok(()),
        }
    }

    fn stop(&mut self, how: Stop) -> Result<()> {
        let verb = match how {
            Stop::AskToShutDown => "shutdown",
            Stop::TurnOff if self.state()?.power == Power::Saved => "managedsave-remove",
            Stop::TurnOff => "destroy",
            Stop::Save => "managedsave",
            Stop::Pause => "suspend",
        };
        self.virsh.run_long(&[verb])
    }

    fn screenshot(&mut self) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().doing("cannot make a folder for the screenshot")?;
        let path = folder.path().join("screen");
        self.virsh.run(&["screenshot", "--file", &path.to_string_lossy()])?;
        deskglove_files::read_up_to(deskglove_files::open_regular(&path)?, MAX_FRAME_BYTES)
            .doing("cannot read the screenshot")
    }

    /// Input goes through QEMU's monitor, since libvirt has no call for the mouse or for a key that stays down.
    fn send_input(&mut self, inputs: &[Input]) -> Result<()> {
        qmp_input::play(inputs, |commands| {
            let texts: Vec<_> = commands
                .iter()
                .map(|(command, arguments)| json!({ "execute": command, "arguments": arguments }).to_string())
                .collect();
            let replies = self.virsh.run_all(
                &texts.iter().map(|text| vec!["qemu-monitor-command", text]).collect::<Vec<_>>(),
                USUAL_TIMEOUT,
            )?;
            if replies.matches(r#""return""#).count() == texts.len() {
                Ok(replies)
            } else {
                Err(Error::failed(format!("QEMU refused the input: {}", replies.trim())))
            }
        })
    }

    fn open_port(&mut self) -> Result<Duplex> {
        channel::open(&self.virsh.uri, &self.virsh.domain, self.virsh.run(&["domuuid"])?.trim())
    }

    /// libvirt can take a snapshot of a running domain's disk, but can restore it only from version 9.9 on.
    fn live_disks(&self) -> LiveDisks {
        LiveDisks::Never
    }

    fn add_port(&mut self) -> Result<()> {
        if self.state()?.no_agent.as_deref() != Some(NO_PORT) {
            return Ok(());
        }
        tracing::debug!("adding the agent's channel to the domain");
        let channel = format!("<channel type='unix'><target type='virtio' name='{}'/></channel>", port::NAME);
        self.virsh.run_with_xml(&["attach-device", "--persistent", "--file"], &channel)
    }
}
