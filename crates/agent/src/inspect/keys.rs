//! The keys by which callers name the nodes of live trees.

use deskglove_model::live::digest;
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::{Control, Handle};

/// The first letter of the key of a listed control, in either view.
pub const LISTED_MARK: char = 'a';

/// What a key stands for.
#[derive(Clone)]
pub struct Origin {
    pub control: KnownControl,
    /// Whether the control comes from a source whose controls observations list, such as accessibility.
    pub is_listed: bool,
    pub is_password: bool,
}

impl Origin {
    pub fn new(window: Handle, control: &Control, is_listed: bool) -> Self {
        Self { control: KnownControl::new(window, control), is_listed, is_password: control.password }
    }

    /// A key is a digest of the window's handle and the control's id. Neither is ever reused, so no key is.
    pub fn key(&self) -> String {
        let known @ KnownControl { window, source, id, control_type, name } = &self.control;
        // A list recycles its rows, so a row with another name gets another key.
        let identity = self.is_listed.then(|| (*control_type as u8, known.is_row().then_some(name)));
        let mark = if self.is_listed { LISTED_MARK } else { 'v' };
        format!("{mark}{:012x}", digest((window, source, id, identity)) >> 16)
    }
}
