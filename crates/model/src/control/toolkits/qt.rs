//! Qt.

use super::quirks::{AutomationIds, Quirks, ScrollMethod, TrustedPress};
use std::time::Duration;

pub const QUIRKS: Quirks = Quirks {
    label: "qt",
    event_lag: Some(Duration::ZERO),
    announces_false_focus: true,
    scroll_areas_have_no_role: true,
    lists_hide_scroll_position: true,
    scrolled_rows_claim_to_be_hidden: true,
    closed_list_claims_to_show: true,
    // Seen in Qt 5.
    message_boxes_look_modeless: true,
    context_menus_hang_nowhere: true,
    menus_open_unannounced: false,
    combo_lists_open_unannounced: false,
    // Seen in Qt 5.
    current_tab_is_only_focused: true,
    automation_ids: AutomationIds::DottedPath,
    trusted_press: TrustedPress::OnButtons,
    set_text_is_unreliable: false,
    menu_items_refuse_focus: true,
    scroll_method: ScrollMethod::ScrollBars,
    cannot_scroll_to_items: true,
    ..Quirks::DEFAULT
};
