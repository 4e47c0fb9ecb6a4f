//! Chromium, and what is built on it: Chrome, Edge and Electron apps.

use super::quirks::{AutomationIds, ComboValue, Quirks, ScrollMethod};
use std::time::Duration;

pub const QUIRKS: Quirks = Quirks {
    builds_tree_on_demand: true,
    // It gathers its renderer's changes for up to half a second, and sends no event for new positions.
    event_lag: Some(Duration::from_millis(600)),
    cannot_list_page_nodes: false,
    only_stop_button_tells_loading: Some(("Reload", "Stop loading")),
    extends_window_title: true,
    drops_quick_value_changes: true,
    page_counts_buffer_pixels: true,
    closed_bubbles_claim_to_show: true,
    read_only_looks_disabled: true,
    menus_open_unannounced: false,
    text_lies_in_parents: false,
    combo_value: ComboValue::SelectedOption,
    automation_ids: AutomationIds::Absent,
    set_number_is_unreliable: false,
    pick_is_unreliable: false,
    combo_ignores_selection: true,
    scroll_method: ScrollMethod::CenterInPage,
    dialog_buttons_ignore_early_clicks: true,
    cuts_characters_on_wayland: true,
    documents_are_pages: true,
    set_value_skips_key_handlers: true,
    button_patterns_skip_handlers: true,
    commits_text_on_blur: false,
    makes_items_on_open: false,
    ..Quirks::DEFAULT
};
