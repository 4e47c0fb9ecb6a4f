//! What the installer tells the user.

use std::io::{Write, stdout};

/// Prints a line. A closed output is no failure, since the work that the line reports is done.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(stdout(), "{line}");
}
