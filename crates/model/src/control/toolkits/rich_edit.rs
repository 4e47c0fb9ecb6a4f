//! The Direct2D RichEdit control, in which Windows 11's Notepad shows its text.

use super::quirks::Quirks;
use std::time::Duration;

pub const QUIRKS: Quirks = Quirks { pause_after_unicode_key: Duration::from_millis(30), ..Quirks::DEFAULT };
