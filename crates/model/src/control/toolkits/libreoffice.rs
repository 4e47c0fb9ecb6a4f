//! LibreOffice, which draws its own widgets inside GTK's windows and menus.

use super::quirks::Quirks;

pub const QUIRKS: Quirks = Quirks {
    root_pane_may_be_orphaned: true,
    misplaces_popups_on_wayland: true,
    ignores_menu_bar_height: true,
    replaced_menu_bar_claims_to_show: true,
    menu_items_hang_under_opener: true,
    // It may be built on GTK 4.
    roleless_item_name: Some("GtkGizmo"),
    combo_lists_hang_elsewhere: true,
    borrows_widgets_with_pixel_bars: true,
    headers_lie_over_rows: true,
    list_items_misplace_themselves: true,
    combo_boxes_have_stand_ins: true,
    set_number_is_unreliable: false,
    row_action_does_not_select: true,
    escape_closes_all_menus: true,
    menu_focus_follows_selection: true,
    ..Quirks::DEFAULT
};
