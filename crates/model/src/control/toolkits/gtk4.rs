//! GTK 4 and libadwaita.

use super::quirks::{ComboValue, Quirks, ScrollMethod, Stacking, TrustedSetText};
use std::time::Duration;

pub const QUIRKS: Quirks = Quirks {
    label: "gtk4",
    event_lag: Some(Duration::ZERO),
    makes_rows_on_demand: false,
    keeps_only_nearby_rows: true,
    stacking: Stacking::LastOnTop,
    knows_no_screen_position: true,
    misplaces_popups_on_wayland: true,
    only_frames_are_showing: true,
    stack_pages_claim_to_show: true,
    scrolled_rows_claim_to_show: true,
    children_of_disabled_look_enabled: true,
    menus_are_popovers: true,
    popups_hang_in_window: true,
    plain_menu_items_have_children: true,
    roleless_item_name: Some("GtkGizmo"),
    // Seen before GTK 4.12.
    type_name_prefixes: &["Gtk", "Adw"],
    labels_lie_in_parts: true,
    // Seen in GTK 4.8.
    doubles_button_labels: true,
    tabs_have_stock_name: true,
    reveals_masked_text: true,
    toggle_buttons_look_plain: true,
    combo_value: ComboValue::Caption,
    trusted_set_text: TrustedSetText::Everywhere,
    set_number_is_unreliable: false,
    expanders_hold_their_content: true,
    row_action_does_not_select: true,
    cannot_select_in_long_texts: true,
    focus_may_lie_in_unlisted_part: true,
    cannot_give_focus: true,
    escape_closes_all_menus: true,
    menu_items_refuse_focus: true,
    menu_items_have_no_action: true,
    scroll_method: ScrollMethod::ScrollBars,
    ..Quirks::DEFAULT
};
