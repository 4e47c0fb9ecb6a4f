//! What each hypervisor offers. The rules that use it are in `vm/controller.rs`, and hold for all hypervisors.

pub use crate::duplex::Duplex;

use crate::checkpoints::Checkpoints;
use crate::state::State;
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Advice, Code, Error, Point, Rect, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The reason in [`State::no_agent`] when the VM has the agent's port, and no program in the guest has opened it.
pub const PORT_IS_CLOSED: &str = "no agent runs in the guest";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// Presses the power button, and does not wait.
    AskToShutDown,
    TurnOff,
    Save,
    Pause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GuestSystem {
    Linux,
    Windows,
}

impl GuestSystem {
    /// The system that this program runs on.
    pub const OWN: Self = if cfg!(windows) { Self::Windows } else { Self::Linux };
}

/// Whether a hypervisor can take a running machine's disk without its memory.
#[derive(Clone, Copy, PartialEq)]
pub enum LiveDisks {
    Never,
    /// It can once the agent has flushed the disk.
    WithTheAgent,
    /// The hypervisor knows the checkpoint type, and decides by itself.
    ByItself,
}

/// Input for the VM's own tablet and keyboard. The keyboard has the US layout.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Input {
    Press(Chord),
    Hold {
        modifiers: Vec<Modifier>,
        down: bool,
    },
    Move {
        to: Point,
        screen: Rect,
    },
    Button {
        button: Button,
        down: bool,
    },
    /// Turns the wheel by one notch.
    Wheel {
        x: i32,
        y: i32,
    },
    Pause {
        ms: u64,
    },
}

pub fn no_side_buttons() -> Error {
    Error::invalid("button", "needs an agent, since a console's mouse has no back or forward button")
}

/// Every method blocks for a bounded time.
pub trait Hypervisor: Checkpoints + Send {
    fn state(&mut self) -> Result<State>;
    /// Starts or resumes a VM that is not running.
    fn start(&mut self) -> Result<()>;
    /// The caller has checked that the VM's state allows this way of stopping.
    fn stop(&mut self, how: Stop) -> Result<()>;
    /// Captures the console as a PNG or PPM file.
    fn screenshot(&mut self) -> Result<Vec<u8>>;
    fn send_input(&mut self, inputs: &[Input]) -> Result<()>;
    fn open_port(&mut self) -> Result<Duplex>;
    fn live_disks(&self) -> LiveDisks;

    /// Whether the agent's port is a socket. A socket, unlike a device, may die silently when the guest's memory is replaced.
    fn port_is_a_socket(&self) -> bool {
        false
    }

    /// Copies a file into the guest and returns its path there, or `None` if this hypervisor cannot copy files.
    fn copy_to_guest(&mut self, _system: GuestSystem, _name: &str, _content: &[u8]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Adds the agent's port to the VM, unless the VM already has one.
    fn add_port(&mut self) -> Result<()> {
        Ok(())
    }

    fn copy_into(&mut self, _folder: &Path) -> Result<()> {
        Err(Error::new(Code::Unsupported, "a VM of this kind cannot be copied; a sandbox or a qemu VM can")
            .next(Advice::ListDesktops))
    }
}
