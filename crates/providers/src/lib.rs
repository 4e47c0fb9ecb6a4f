//! Frameworks' own trees: Chromium's DOM, those of .NET and XAML, and whatever plugins read.
//!
//! A provider keeps its connection between calls, and makes a new one after that has broken.

pub mod chromium;
#[cfg(windows)]
pub mod in_app;
mod peer;
pub mod plugin;
mod remote;

use deskglove_model::error::Cause;
use deskglove_model::live::{Edit, Entry, Property};
use deskglove_model::{Code, Error, Rect, Result, Window};
use deskglove_platform::Budget;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// A window, as it is at this call.
pub struct Scene<'a> {
    pub window: &'a Window,
    /// The system's numbers for it, and for the native windows in it.
    pub natives: &'a [u64],
    /// Where its accessibility tree says that a web page lies. It is slow.
    pub page_area: &'a dyn Fn() -> Option<Rect>,
    /// The titles of its process's other main windows.
    pub other_titles: &'a dyn Fn() -> Result<Vec<String>>,
}

/// A tree that hangs under a native window, or else under the top one.
pub struct Graft {
    pub host: Option<u64>,
    pub entries: Vec<Entry>,
}

pub trait Provider: Send {
    /// Empty where its framework is not in use. A fast read leaves out attributes.
    fn tree(&mut self, scene: &Scene, fast: bool, budget: &Budget) -> Result<Vec<Graft>>;
    /// Only for a node of the tree that was just read. `wanted` may name one that is not listed otherwise.
    fn properties(&mut self, scene: &Scene, id: &str, wanted: Option<&str>, budget: &Budget) -> Result<Vec<Property>>;
    /// Says whether it took effect, if comparing the values would not tell.
    fn edit(&mut self, scene: &Scene, id: &str, property: &str, edit: &Edit, budget: &Budget) -> Result<Option<bool>>;
}

/// Waits for a message, and returns `None` once the sender is gone. `who` names the sender in the error for a timeout.
fn receive<T>(from: &Receiver<T>, who: &str, time: Duration, budget: &Budget) -> Result<Option<T>> {
    let patience = budget.within(time);
    loop {
        match from.recv_timeout(patience.remaining().min(Budget::SLICE)) {
            Ok(message) => return Ok(Some(message)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) if patience.expired() => {
                return Err(Error::new(Code::TargetNotResponding, format!("{who} gave no answer within {time:?}"))
                    .because(Cause::Timeout));
            }
            Err(RecvTimeoutError::Timeout) => patience.check()?,
        }
    }
}
