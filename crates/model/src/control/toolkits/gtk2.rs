//! GTK 2, with its accessibility module GAIL. GTK 3's accessibility grew out of that module.

use super::gtk3;
use super::quirks::Quirks;

pub const QUIRKS: Quirks = Quirks {
    label: "gtk2",
    event_lag: None,
    open_menu_items_claim_offscreen: true,
    only_tab_lists_know_selection: true,
    ..gtk3::QUIRKS
};
