//! Windows Presentation Foundation.

use super::quirks::Quirks;

pub const QUIRKS: Quirks = Quirks { button_patterns_skip_handlers: true, ..Quirks::DEFAULT };
