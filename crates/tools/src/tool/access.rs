//! What a tool does, from which follow its annotations and the checks that it must pass.

/// The annotations that MCP clients are sent. They decide by them whether to ask their user first.
#[derive(Debug, Clone, Copy)]
pub struct Hints {
    pub read_only: bool,
    pub destructive: bool,
    pub idempotent: bool,
    pub open_world: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Sees the user interface, or the server's own state.
    Looks,
    /// Sees the user interface, for which it may load a helper into the app or start a plugin.
    Inspects,
    /// Sees files, processes or the clipboard.
    Reads,
    Fetches,
    /// Reads files, and writes them on the host, where it may replace some.
    Pulls,
    /// Writes the server's own records on the host, where it may replace an earlier export.
    Exports,
    /// Brings the desktop into a state, and loses nothing.
    Starts,
    /// Brings the desktop into a state, and may lose work.
    TurnsOff,
    /// Each call does something new, and loses nothing.
    Adds,
    /// Each call loses something.
    Removes,
    /// Shows something to the person at the desktop.
    Notifies,
    /// Changes or ends what is on the desktop, such as files and processes, and reaches no further.
    Alters,
    /// Sends input or runs programs, which can do anything that a user can, on the network too.
    Operates,
    /// Does what other tools may do.
    Delegates,
    /// Undoes the caller's own work.
    Ends,
}

use Access::*;

impl Access {
    pub(crate) fn changes_the_desktop(self) -> bool {
        matches!(self, Starts | TurnsOff | Adds | Removes | Notifies | Alters | Operates)
    }

    pub(crate) fn writes_the_host(self) -> bool {
        matches!(self, Pulls | Exports)
    }

    /// A read-only server does not offer the tools that can write.
    pub(crate) fn can_write(self) -> bool {
        self.changes_the_desktop() || self.writes_the_host()
    }

    /// Whether a call leaves all as it was that a task or a person would miss.
    pub(crate) fn only_reads(self) -> bool {
        matches!(self, Looks | Inspects | Reads | Fetches)
    }

    /// On the user's own desktop, such tools need --allow-input.
    pub(crate) fn goes_beyond_looking(self) -> bool {
        matches!(self, Reads | Fetches | Pulls | Notifies | Alters | Operates)
    }

    pub(crate) fn hints(self) -> Hints {
        Hints {
            read_only: self.only_reads() && self != Inspects,
            destructive: matches!(self, Pulls | Exports | TurnsOff | Removes | Alters | Operates | Delegates | Ends),
            idempotent: self.only_reads() || matches!(self, Pulls | Starts | TurnsOff | Ends),
            open_world: matches!(self, Fetches | Operates | Delegates),
        }
    }
}
