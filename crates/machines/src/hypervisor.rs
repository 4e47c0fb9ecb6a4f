//! What each hypervisor offers. The rules above it are written once, for all of them.

pub use crate::wire::Wire;

use crate::State;
use crate::checkpoints::Checkpoints;
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::Button;
use deskglove_model::{Advice, Code, Error, Point, Rect, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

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
    /// The one that this program runs on.
    pub const OWN: Self = if cfg!(windows) { Self::Windows } else { Self::Linux };
}

/// Whether a hypervisor can take a running machine's disk without its memory.
#[derive(Clone, Copy, PartialEq)]
pub enum LiveDisks {
    Never,
    /// Once that has flushed it.
    WithTheAgent,
    /// It knows the checkpoint type, and decides.
    ByItself,
}

/// On the VM's own keyboard, which has the US layout, and its tablet.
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
    /// One notch.
    Wheel {
        x: i32,
        y: i32,
    },
    Pause {
        ms: u64,
    },
}

/// Every method blocks for a bounded time.
pub trait Hypervisor: Checkpoints + Send {
    fn state(&mut self) -> Result<State>;
    /// From any state but running.
    fn start(&mut self) -> Result<()>;
    /// Only from a state that allows it.
    fn stop(&mut self, how: Stop) -> Result<()>;
    /// A PNG or PPM.
    fn screenshot(&mut self) -> Result<Vec<u8>>;
    fn send_input(&mut self, inputs: &[Input]) -> Result<()>;
    fn open_port(&mut self) -> Result<Wire>;
    fn live_disks(&self) -> LiveDisks;

    /// A socket, unlike a device, may be dead with no sign of it once the guest's memory was replaced.
    fn port_is_a_socket(&self) -> bool {
        false
    }

    /// Returns its path in the guest, or `None` if this hypervisor copies no files.
    fn copy_to_guest(&mut self, _system: GuestSystem, _name: &str, _content: &[u8]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Gives the VM the agent's port, unless it has it.
    fn add_port(&mut self) -> Result<()> {
        Ok(())
    }

    fn copy_into(&mut self, _folder: &Path) -> Result<()> {
        Err(Error::new(Code::Unsupported, "a VM of this kind cannot be copied; a sandbox or a qemu VM can")
            .next(Advice::ListDesktops))
    }
}
