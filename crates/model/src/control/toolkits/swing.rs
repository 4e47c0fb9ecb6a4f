//! Java's Swing, as its ATK wrapper shows it.

use super::quirks::{ComboValue, Quirks, ScrollMethod, Stacking, TrustedSetText};

pub const QUIRKS: Quirks = Quirks {
    label: "swing",
    is_slow_at_first: true,
    passing_rows_in: &["list", "table", "tree", "tree item"],
    stacking: Stacking::FirstOnTop,
    scrolled_rows_claim_to_be_hidden: true,
    popups_hang_in_window: true,
    draws_popups_in_window: true,
    items_count_from_opener: true,
    menu_items_hang_under_opener: true,
    rows_have_role_of_renderer: true,
    only_labels_know_their_field: true,
    everything_claims_focus: true,
    combo_value: ComboValue::OwnSelection,
    trusted_set_text: TrustedSetText::InLongTexts,
    cuts_wide_characters: true,
    expand_is_unreliable: false,
    cells_hide_editability: true,
    scroll_method: ScrollMethod::Wheel,
    ..Quirks::DEFAULT
};
