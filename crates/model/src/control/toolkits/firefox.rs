//! Firefox, as UI Automation shows it.

use super::quirks::Quirks;

pub const QUIRKS: Quirks = Quirks {
    documents_are_pages: true,
    set_value_skips_key_handlers: true,
    commits_text_on_blur: false,
    makes_items_on_open: false,
    ..Quirks::DEFAULT
};
