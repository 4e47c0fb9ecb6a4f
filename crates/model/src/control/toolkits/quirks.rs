//! Every known quirk, and what is assumed of an unknown toolkit.

use std::time::Duration;

/// The quirks of one toolkit. In the description of each, "it" is the toolkit.
#[derive(Debug, PartialEq)]
pub struct Quirks {
    /// What live trees show as the framework of a control that was read through AT-SPI. No rule may depend on it.
    pub label: &'static str,

    // Reading a tree
    /// It builds a page's tree only after the first questions of the kind that a screen reader asks.
    pub builds_tree_on_demand: bool,
    /// Soon after the first request, it falls silent while it wraps all its widgets.
    pub is_slow_at_first: bool,
    /// How long after drawing a change it may take to report it. `None` means that its events and its drawing are not
    /// known to reveal every change, so none of its replies are cached.
    pub event_lag: Option<Duration>,
    /// Its reply to `Cache.GetItems` holds few nodes or none, and is not worth asking for.
    pub bulk_read_is_sparse: bool,
    /// It lacks `Collection.GetMatches`, or hangs in it.
    pub cannot_list_page_nodes: bool,
    /// The old page does not count as busy while the server of the next has not answered. Only the button with this
    /// name tells, by a tooltip that starts with these words.
    pub only_stop_button_tells_loading: Option<(&'static str, &'static str)>,
    /// Its lists and tables make their children when asked, and may claim to have billions.
    pub makes_rows_on_demand: bool,
    /// Its lists have children only for the rows near those that show, and do not say how many more there are.
    pub keeps_only_nearby_rows: bool,
    /// The roles of the containers whose children are new objects at each read.
    pub passing_rows_in: &'static [&'static str],
    /// The name of a window's root is the title followed by more words, such as a profile's name.
    pub extends_window_title: bool,
    /// If an event names a root pane before anyone has walked to it, its parent is a frame that is in no tree.
    pub root_pane_may_be_orphaned: bool,
    /// It announces its current row, tab or pane as focused even while a text field has the keyboard.
    pub announces_false_focus: bool,
    /// It does not report a change of a slider's or spin box's value that directly follows another.
    pub drops_quick_value_changes: bool,

    // Positions
    /// It knows positions only within the window, and not on the screen.
    pub knows_no_screen_position: bool,
    /// On Wayland, it counts a popup's position from some part of the window, and does not say which.
    pub misplaces_popups_on_wayland: bool,
    /// On Wayland, it measures a page in the pixels of its buffer, but the window around it in logical ones.
    pub page_counts_buffer_pixels: bool,
    /// Its own widgets ignore the height of the menu bar above them, while the native widgets inside those do not.
    pub ignores_menu_bar_height: bool,
    /// An item that it draws in a list knows its place in that list, but may be wrong about its place on the screen.
    pub list_items_misplace_themselves: bool,
    /// A scroll area looks like any other panel, so every panel has to be taken to clip its children and to scroll.
    pub scroll_areas_have_no_role: bool,
    /// Its lists, trees and tables scroll, but do not say how far.
    pub lists_hide_scroll_position: bool,
    /// A row that has scrolled under its table's header still claims to show there.
    pub headers_lie_over_rows: bool,
    /// Which of two widgets that overlap is drawn on top.
    pub stacking: Stacking,
    /// Its first answer to what lies at a point of a page is a guess, and a later one is exact.
    pub guesses_hits_at_first: bool,

    // What is shown and enabled
    /// It gives the state `Showing` only to frames, so `Visible` has to stand in.
    pub only_frames_are_showing: bool,
    /// The page of a tab that lies behind another still claims to be visible.
    pub back_tabs_claim_to_show: bool,
    /// All pages of a stack claim to be visible. Only the one that shows contains a point.
    pub stack_pages_claim_to_show: bool,
    /// A row that is scrolled away claims to show, and so do its parts. It only loses its size.
    pub scrolled_rows_claim_to_show: bool,
    /// It calls a row invisible when the row is merely scrolled away.
    pub scrolled_rows_claim_to_be_hidden: bool,
    /// The items of an open menu do not claim to show. Only their having a place tells that they do.
    pub open_menu_items_claim_offscreen: bool,
    /// A viewport that has scrolled far claims to be off screen itself.
    pub scrolled_viewport_claims_offscreen: bool,
    /// A menu bar that a native one has replaced claims to show, though it has no size.
    pub replaced_menu_bar_claims_to_show: bool,
    /// The list of a closed combo box claims to show, though it has no size.
    pub closed_list_claims_to_show: bool,
    /// The nameless frames of its bubbles keep the state `Showing` after they have closed.
    pub closed_bubbles_claim_to_show: bool,
    /// It calls a read-only field disabled. Only being focusable tells such a field from a disabled one.
    pub read_only_looks_disabled: bool,
    /// The children of a disabled widget claim to be enabled.
    pub children_of_disabled_look_enabled: bool,
    /// It calls no window modal, although its message boxes are, unless an app asks otherwise.
    pub message_boxes_look_modeless: bool,

    // Menus
    /// A menu is a popover: a node inside its window's tree, whose position ignores the popup window that shows it.
    pub menus_are_popovers: bool,
    /// A box without a size of its own does not claim to show, even if its content does.
    pub sizeless_boxes_claim_offscreen: bool,
    /// The content of a popup is a node of any role inside its window's tree.
    pub popups_hang_in_window: bool,
    /// A popup that fits into its window is drawn there, and has no window of its own.
    pub draws_popups_in_window: bool,
    /// It counts the place of a menu's item from the entry that opened the menu, and not from the menu.
    pub items_count_from_opener: bool,
    /// A drop-down has no node of its own. Its items are children of the entry that opens it, and are `Visible` even
    /// while it is closed.
    pub menu_items_hang_under_opener: bool,
    /// The open list of a combo box is not among its parts, and the box does not say that it is open.
    pub combo_lists_hang_elsewhere: bool,
    /// A context menu is in no tree, and is known only by the event that says it is showing.
    pub context_menus_hang_nowhere: bool,
    /// No event is known to name a menu node as it opens.
    pub menus_open_unannounced: bool,
    /// No event is known to name a combo box's list as it opens.
    pub combo_lists_open_unannounced: bool,
    /// A menu item has children even without a submenu, so only its state and its place tell whether it opens one.
    pub plain_menu_items_have_children: bool,
    /// The name of the nodes that are the items of its older combo box, which have no role and no text.
    pub roleless_item_name: Option<&'static str>,

    // Names, values and states
    /// It names a nameless widget after its type, and the names of its types start with one of these.
    pub type_name_prefixes: &'static [&'static str],
    /// The name that it gives to every menu button without a label.
    pub stock_menu_button_name: Option<&'static str>,
    /// The true label of a button, row, menu item or tab lies in a descendant, even if the node itself has a name.
    pub labels_lie_in_parts: bool,
    /// It joins a button's label to the same text from its caption, as in "Save Save".
    pub doubles_button_labels: bool,
    /// It gives all tabs the same name.
    pub tabs_have_stock_name: bool,
    /// The items of an icon view have no name, only a description.
    pub icons_have_only_descriptions: bool,
    /// It shows a box with a field and a button in place of a combo box, which stays hidden there and has the label.
    pub combo_boxes_have_stand_ins: bool,
    /// It counts a text in UTF-16 units, and puts U+FEFF behind each character that takes two of them.
    pub pads_wide_characters: bool,
    /// A page's text has no nodes of its own, and lies in the elements around it.
    pub text_lies_in_parents: bool,
    /// A row or cell has the role of the widget that draws it, which mostly is a label.
    pub rows_have_role_of_renderer: bool,
    /// A label says which field it names, but the field does not say so.
    pub only_labels_know_their_field: bool,
    /// It calls a widget the controller of every widget that one of its signals is connected to.
    pub signals_count_as_control: bool,
    /// It calls every widget focusable, even a label or a box.
    pub everything_claims_focus: bool,
    /// The number of each part of a date is zero, whatever the part shows.
    pub date_parts_have_no_number: bool,
    /// It hands out the text of a field that masks it, and does not call that field a password's.
    pub reveals_masked_text: bool,
    /// A toggle button has the role of a plain button, and shows itself only by being pressed.
    pub toggle_buttons_look_plain: bool,
    /// It marks the current tab as focused, and none as selected.
    pub current_tab_is_only_focused: bool,
    /// Its tabs do not say whether they are selected, but their list does.
    pub only_tab_lists_know_selection: bool,
    /// Where a combo box without a text field keeps its value.
    pub combo_value: ComboValue,
    /// What it gives as `AccessibleId` outside a page.
    pub automation_ids: AutomationIds,

    // Actions
    /// An action runs the app's handler inside the call. A handler that opens a modal dialog then blocks every further
    /// call until the dialog closes.
    pub actions_block_in_dialogs: bool,
    /// Asked to select a part of a text of several lines, it never answers.
    pub cannot_select_in_long_texts: bool,
    /// A row is ticked only by a click on its box, which lies at its start.
    pub rows_toggle_at_their_box: bool,
    /// An expander is a button that includes what it reveals, but takes clicks only on its title.
    pub expanders_hold_their_content: bool,
    /// A tree's row does not include its expander, which is drawn just before it.
    pub expanders_lie_before_rows: bool,
    /// It does not say which cells can be edited or ticked, so only the attempt tells.
    pub cells_hide_editability: bool,
    /// A widget that lies in a cell is in no tree, so a cell without a text may hold one.
    pub cells_hide_their_widgets: bool,
    /// A group box that can be ticked is a check box that includes the group's controls.
    pub check_boxes_hold_their_group: bool,
    /// A date refuses any text that is not yet a whole date, so it is typed one part at a time.
    pub dates_take_only_parts: bool,
    /// It does not say which button Enter would press.
    pub hides_default_button: bool,
    /// A cell's editor is opened by a click on the cell of a selected row, and not by F2.
    pub cells_edit_at_second_click: bool,
    /// A cell's row is selected by giving the cell the focus, and not through its table.
    pub focus_selects_cells: bool,
    /// A part of a cell may be drawn although it claims to have no size.
    pub cell_parts_may_lack_size: bool,
    /// Where setting a field's text through AT-SPI is known to do what typing does.
    pub trusted_set_text: TrustedSetText,
    /// Setting a slider through AT-SPI is not known to tell the app.
    pub set_number_is_unreliable: bool,
    /// Choosing an item of a combo box through AT-SPI is not known to do what a click does.
    pub pick_is_unreliable: bool,
    /// Expanding a row or an expander through AT-SPI is not known to do what a click does.
    pub expand_is_unreliable: bool,
    /// A combo box is set by the action of one of its items, and not through its `Selection` interface.
    pub combo_ignores_selection: bool,
    /// The first action of a row opens or edits it, and a tab has none. They are selected through their parent.
    pub row_action_does_not_select: bool,
    /// It does not implement `GrabFocus`.
    pub cannot_give_focus: bool,
    /// A field may give the focus to a part of itself that is in no tree, and then does not claim it.
    pub focus_may_lie_in_unlisted_part: bool,
    /// In a menu, keys go to the selected item, so an item is focused by selecting it.
    pub menu_focus_follows_selection: bool,
    /// In a submenu, Escape also closes the menus above it.
    pub escape_closes_all_menus: bool,
    /// A menu item cannot be handed the focus, and has to be reached with keys.
    pub menu_items_refuse_focus: bool,
    /// Its menu items have no action.
    pub menu_items_have_no_action: bool,
    /// How a control is scrolled into view.
    pub scroll_method: ScrollMethod,
    /// Some of its widgets are those of another toolkit, which lack `ScrollTo` but have bars that count in pixels.
    pub borrows_widgets_with_pixel_bars: bool,
    /// Its rows, cells and menu items can be scrolled into view only with the wheel.
    pub cannot_scroll_to_items: bool,
    /// A button of its own dialogs ignores a click that comes just after the dialog has appeared.
    pub dialog_buttons_ignore_early_clicks: bool,
    /// It keeps only the low 16 bits of a key's character, and its bridge mangles wider ones too.
    pub cuts_wide_characters: bool,
    /// On Wayland, it keeps only the low 16 bits of a key's character.
    pub cuts_characters_on_wayland: bool,
    /// How long to wait after each character on Windows, because it looks up a Unicode key's character late, and gets
    /// that of a later key if one has come.
    pub pause_after_unicode_key: Duration,

    // UI Automation
    /// It gives a web page the type of any other document.
    pub documents_are_pages: bool,
    /// The Value pattern sends no keys, and its pages listen for them.
    pub set_value_skips_key_handlers: bool,
    /// The Toggle and Select patterns change a button without running its click handler or its command.
    pub button_patterns_skip_handlers: bool,
    /// A radio button is chosen as soon as it gets the focus.
    pub focus_chooses_radio_buttons: bool,
    /// A field may hand its text to the app only as it loses the keyboard.
    pub commits_text_on_blur: bool,
    /// A combo box may make its items only once it has been opened.
    pub makes_items_on_open: bool,
}

impl Quirks {
    /// What is assumed of an unknown toolkit, and of a known one where its file says nothing else.
    ///
    /// No position or state is corrected, since a correction that is not needed does harm. No shortcut and no AT-SPI
    /// action is trusted, so trees are read afresh and real input is used. UI Automation's patterns are trusted.
    pub const DEFAULT: Self = Self {
        label: "atspi",
        builds_tree_on_demand: false,
        is_slow_at_first: false,
        event_lag: None,
        bulk_read_is_sparse: true,
        only_stop_button_tells_loading: None,
        cannot_list_page_nodes: true,
        makes_rows_on_demand: true,
        keeps_only_nearby_rows: false,
        passing_rows_in: &[],
        extends_window_title: false,
        root_pane_may_be_orphaned: false,
        announces_false_focus: false,
        drops_quick_value_changes: false,
        knows_no_screen_position: false,
        misplaces_popups_on_wayland: false,
        page_counts_buffer_pixels: false,
        ignores_menu_bar_height: false,
        list_items_misplace_themselves: false,
        scroll_areas_have_no_role: false,
        lists_hide_scroll_position: false,
        headers_lie_over_rows: false,
        stacking: Stacking::Unknown,
        guesses_hits_at_first: true,
        only_frames_are_showing: false,
        back_tabs_claim_to_show: false,
        stack_pages_claim_to_show: false,
        scrolled_rows_claim_to_show: false,
        scrolled_rows_claim_to_be_hidden: false,
        open_menu_items_claim_offscreen: false,
        scrolled_viewport_claims_offscreen: false,
        replaced_menu_bar_claims_to_show: false,
        closed_list_claims_to_show: false,
        closed_bubbles_claim_to_show: false,
        read_only_looks_disabled: false,
        children_of_disabled_look_enabled: false,
        message_boxes_look_modeless: false,
        menus_are_popovers: false,
        sizeless_boxes_claim_offscreen: false,
        popups_hang_in_window: false,
        draws_popups_in_window: false,
        items_count_from_opener: false,
        menu_items_hang_under_opener: false,
        combo_lists_hang_elsewhere: false,
        context_menus_hang_nowhere: false,
        menus_open_unannounced: true,
        combo_lists_open_unannounced: true,
        plain_menu_items_have_children: false,
        roleless_item_name: None,
        type_name_prefixes: &[],
        stock_menu_button_name: None,
        labels_lie_in_parts: false,
        doubles_button_labels: false,
        tabs_have_stock_name: false,
        icons_have_only_descriptions: false,
        combo_boxes_have_stand_ins: false,
        pads_wide_characters: false,
        text_lies_in_parents: true,
        rows_have_role_of_renderer: false,
        only_labels_know_their_field: false,
        signals_count_as_control: false,
        everything_claims_focus: false,
        date_parts_have_no_number: false,
        reveals_masked_text: false,
        toggle_buttons_look_plain: false,
        current_tab_is_only_focused: false,
        only_tab_lists_know_selection: false,
        combo_value: ComboValue::Name,
        automation_ids: AutomationIds::Plain,
        actions_block_in_dialogs: false,
        cannot_select_in_long_texts: false,
        rows_toggle_at_their_box: false,
        expanders_hold_their_content: false,
        expanders_lie_before_rows: false,
        cells_hide_editability: false,
        cells_hide_their_widgets: false,
        check_boxes_hold_their_group: false,
        dates_take_only_parts: false,
        hides_default_button: true,
        cells_edit_at_second_click: false,
        focus_selects_cells: false,
        cell_parts_may_lack_size: false,
        trusted_set_text: TrustedSetText::Nowhere,
        set_number_is_unreliable: true,
        pick_is_unreliable: true,
        expand_is_unreliable: true,
        combo_ignores_selection: false,
        row_action_does_not_select: false,
        cannot_give_focus: false,
        focus_may_lie_in_unlisted_part: false,
        menu_focus_follows_selection: false,
        escape_closes_all_menus: false,
        menu_items_refuse_focus: false,
        menu_items_have_no_action: false,
        scroll_method: ScrollMethod::ScrollTo,
        borrows_widgets_with_pixel_bars: false,
        cannot_scroll_to_items: false,
        dialog_buttons_ignore_early_clicks: false,
        cuts_wide_characters: false,
        cuts_characters_on_wayland: false,
        pause_after_unicode_key: Duration::ZERO,
        documents_are_pages: false,
        set_value_skips_key_handlers: false,
        button_patterns_skip_handlers: false,
        focus_chooses_radio_buttons: false,
        commits_text_on_blur: true,
        makes_items_on_open: true,
    };
}

impl Default for &Quirks {
    fn default() -> Self {
        &Quirks::DEFAULT
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ComboValue {
    /// The box is named after its current item.
    Name,
    /// A label inside the box shows the current item.
    Caption,
    /// The box's own `Selection` has the current item. Its name may be that item's id, and is only the last resort.
    OwnSelection,
    /// The box holds a list, whose selected child is the current item.
    SelectedOption,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AutomationIds {
    Plain,
    /// The id is the whole path of object names, of which only the last is the control's own.
    DottedPath,
    /// There are no ids, so they are not asked for.
    Absent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stacking {
    /// No overlap can be judged, so each control is taken to lie where it says.
    Unknown,
    FirstOnTop,
    LastOnTop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TrustedSetText {
    Nowhere,
    /// Only in a text of several lines. A field of one line tells a person's edit from a program's.
    InLongTexts,
    Everywhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScrollMethod {
    /// The standard call `ScrollTo` is used.
    ScrollTo,
    /// `ScrollTo` is missing, but scroll bars count in pixels and can be set.
    ScrollBars,
    /// Nothing but the mouse wheel scrolls.
    Wheel,
    /// In a page, `ScrollToPoint` moves the control to the middle, since the edges often lie under a fixed header.
    CenterInPage,
}
