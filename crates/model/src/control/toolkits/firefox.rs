//! Firefox, and what is built on it, such as Thunderbird.

use super::quirks::{ComboValue, Quirks, ScrollMethod};

pub const QUIRKS: Quirks = Quirks {
    label: "gecko",
    cannot_list_page_nodes: false,
    guesses_hits_at_first: false,
    sizeless_boxes_claim_offscreen: true,
    combo_lists_hang_elsewhere: true,
    popups_hang_in_window: true,
    read_only_looks_disabled: true,
    pads_wide_characters: true,
    date_parts_have_no_number: true,
    combo_value: ComboValue::SelectedOption,
    scroll_method: ScrollMethod::CenterInPage,
    dialog_buttons_ignore_early_clicks: true,
    documents_are_pages: true,
    set_value_skips_key_handlers: true,
    button_patterns_skip_handlers: true,
    commits_text_on_blur: false,
    makes_items_on_open: false,
    ..Quirks::DEFAULT
};
