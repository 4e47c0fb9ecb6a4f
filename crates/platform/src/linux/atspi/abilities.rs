//! A node's state, the actions that it offers, and which of those its toolkit performs well.

use super::reader::Accessible;
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::{Quirks, ScrollMethod, TrustedSetText};
use deskglove_model::control::{self, ExpandCollapse, Toggle, ValueInput};
use deskglove_model::{ControlAction, ControlType, Rect};

/// The side of the square that holds a row's expander or check box.
const INDENT: i32 = 20;
const CELL_EDGE: i32 = 4;

pub struct Abilities<'a> {
    pub node: &'a Accessible,
    pub control_type: ControlType,
    pub quirks: &'a Quirks,
}

impl Abilities<'_> {
    fn has(&self, state: State) -> bool {
        self.node.has(state)
    }

    /// The node that says whether this one is expanded. A row may leave that to a part of itself.
    fn expanding_part(&self) -> Option<&Accessible> {
        let inner =
            self.node.children.first().filter(|_| self.node.basics.role == Role::ListItem && !self.node.place.in_page);
        let inner = inner
            .filter(|inner| matches!(inner.basics.role, Role::Panel | Role::Button) && self.quirks.labels_lie_in_parts);
        [self.node].into_iter().chain(inner).find(|part| part.has(State::Expandable))
    }

    fn opens_a_menu(&self) -> bool {
        let (node, place) = (self.node, &self.node.place);
        match self.control_type {
            ControlType::ComboBox => true,
            ControlType::MenuItem if self.quirks.plain_menu_items_have_children => {
                self.has(State::HasPopup) || place.parent_role == Role::MenuBar
            }
            ControlType::MenuItem => {
                node.basics.role == Role::Menu || self.has(State::HasPopup) || (node.child_count > 0 && !place.in_page)
            }
            _ => false,
        }
    }

    fn expansion(&self) -> Option<ExpandCollapse> {
        // A list that lies outside its box in the tree is tied to it only by its place.
        let drops_a_popup = self.node.place.drops_a_popup && self.quirks.combo_lists_hang_elsewhere;
        let shows_a_popup =
            || drops_a_popup || self.node.find(&|part| part.place.in_popup && part.place.on_screen).is_some();
        let is_in_a_popover =
            self.control_type == ControlType::MenuItem && self.node.place.in_popup && self.quirks.menus_are_popovers;
        let is_open = match self.expanding_part() {
            // Such an item stays marked as expanded after its submenu has closed, and may be marked without having one.
            _ if is_in_a_popover => {
                let submenu = || self.node.find(&|part| part.basics.is_popover(self.quirks) && part.place.on_screen);
                // A submenu may also take the place of the item's own menu, and then the item cannot tell.
                (self.opens_a_menu() && !self.node.place.hidden).then(|| submenu().is_some())?
            }
            Some(part) => part.has(State::Expanded) || (self.opens_a_menu() && shows_a_popup()),
            // A page's menu may lie anywhere, so only its opener can tell whether it is open.
            None if self.opens_a_menu() && !self.node.place.in_page => self.has(State::Expanded) || shows_a_popup(),
            None => return None,
        };
        Some(if is_open { ExpandCollapse::Expanded } else { ExpandCollapse::Collapsed })
    }

    /// Whether the node is a cell in which any click ticks a box.
    fn is_box_cell(&self) -> bool {
        let Accessible { basics, details, .. } = self.node;
        basics.role == Role::TableCell && (details.first_action == "toggle" || basics.given_role == Role::CheckBox)
    }

    fn toggle(&self, expands: bool) -> Option<Toggle> {
        use Role::*;
        let role = self.node.basics.role;
        let is_on = self.has(State::Checked) || self.has(State::Pressed);
        let is_radio = matches!(role, RadioButton | RadioMenuItem);
        let toggles = (matches!(role, CheckBox | ToggleButton | CheckMenuItem) && !expands)
            || (!is_radio
                && (!expands || role == TableCell)
                && (self.has(State::Checkable) || self.has(State::Checked)))
            || self.is_box_cell()
            || (role == Button && self.quirks.toggle_buttons_look_plain && is_on);
        toggles.then(|| match is_on {
            _ if self.has(State::Indeterminate) => Toggle::Indeterminate,
            true => Toggle::On,
            false => Toggle::Off,
        })
    }

    fn selection(&self) -> Option<bool> {
        use Role::*;
        match self.node.basics.role {
            RadioButton | RadioMenuItem => Some(self.has(State::Checked) || self.has(State::Pressed)),
            PageTab if self.quirks.current_tab_is_only_focused => {
                Some(self.has(State::Selected) || self.has(State::Focused))
            }
            TreeItem if self.quirks.rows_have_role_of_renderer => Some(self.has(State::Selected)),
            // A tree of links marks the one that was followed as current.
            TreeItem if self.node.details.is_current => Some(true),
            ListItem | TreeItem | TableCell | TableRow | PageTab => {
                (self.has(State::Selectable) || self.has(State::Selected)).then(|| self.has(State::Selected))
            }
            _ => None,
        }
    }

    pub fn state(&self) -> control::State {
        let (node, expand_collapse) = (self.node, self.expansion());
        let percent = |axis| {
            node.scroll_bar(axis).map(|(_, n)| (1000.0 * (n.value - n.least) / (n.greatest - n.least)).round() / 10.0)
        };
        let is_editable_part =
            matches!(node.basics.role, Role::ComboBox | Role::Paragraph) && self.has(State::Editable);
        let is_in_a_field = node.basics.role == Role::Paragraph && node.place.in_page;
        control::State {
            toggle: self.toggle(expand_collapse.is_some()),
            expand_collapse,
            selected: self.selection(),
            read_only: (self.control_type == ControlType::Edit || (is_editable_part && !is_in_a_field))
                .then(|| !self.has(State::Editable) || self.has(State::ReadOnly)),
            offscreen: Some(!node.place.on_screen),
            horizontal_scroll_percent: percent(State::Horizontal),
            vertical_scroll_percent: percent(State::Vertical),
        }
    }

    /// Whether something without a role of its own, such as an icon or a drawing area, is there to be clicked.
    fn is_plain_click_target(&self) -> bool {
        let is_focusable_leaf =
            self.has(State::Focusable) && self.node.child_count == 0 && !self.quirks.everything_claims_focus;
        let is_toolkit_layout = !self.node.place.in_page && self.control_type == ControlType::Pane;
        self.node.details.first_action == "click"
            || (is_focusable_leaf && !is_toolkit_layout && self.node.children.is_empty() && !self.has(State::Editable))
    }

    pub fn actions(&self, state: &control::State) -> Vec<ControlAction> {
        use {ControlAction::*, ControlType as Type};
        let (node, place, quirks) = (self.node, &self.node.place, self.quirks);
        let is_stateful = state.toggle.is_some() || state.selected.is_some() || state.expand_collapse.is_some();
        let opens_unseen = self.opens_a_menu() && state.expand_collapse.is_none();
        let is_pressable = match self.control_type {
            Type::Button | Type::Hyperlink => true,
            Type::MenuItem => !opens_unseen,
            Type::TabItem => !place.in_page,
            // A browser's own interface is made of the same elements as a page.
            Type::HeaderItem | Type::ListItem if !place.in_page && !quirks.documents_are_pages => true,
            Type::ListItem if !place.in_page => self.has(State::Focusable),
            Type::DataItem if place.in_page => self.has(State::Focusable),
            Type::Text => node.details.first_action == "click",
            Type::Group | Type::Pane | Type::Image | Type::Custom | Type::HeaderItem => self.is_plain_click_target(),
            _ => false,
        };
        // A page need not mark an option as selectable before it has selected it.
        let is_option = match self.control_type {
            Type::TreeItem | Type::TabItem => place.in_page,
            Type::ListItem => place.in_page && place.in_list_box,
            _ => false,
        };
        let settable = match self.control_type {
            Type::Edit => state.read_only == Some(false),
            Type::ComboBox | Type::Slider | Type::Spinner => !self.has(State::ReadOnly),
            Type::Document => self.has(State::Editable) && !place.in_sheet,
            Type::DataItem => !place.in_page && self.has(State::Editable),
            _ => false,
        };
        // These controls scroll, but do not say how far.
        let scrolls_blind = node.basics.role == Role::DocumentWeb
            || (quirks.lists_hide_scroll_position
                && matches!(self.control_type, Type::List | Type::Tree | Type::Table));
        let scrolls_vertically = state.vertical_scroll_percent.is_some() || scrolls_blind;
        // Such a button shows a state only while it is pressed, so its action must not depend on that state.
        let may_hide_toggle =
            node.basics.role == Role::Button && quirks.toggle_buttons_look_plain && state.expand_collapse.is_none();
        let closes_only_with_others =
            self.control_type == Type::MenuItem && place.in_popup && quirks.escape_closes_all_menus;
        let offered = [
            (Invoke, is_pressable && (!is_stateful || may_hide_toggle)),
            (Toggle, state.toggle.is_some() && !may_hide_toggle),
            (Expand, state.expand_collapse == Some(ExpandCollapse::Collapsed) || opens_unseen),
            (Collapse, state.expand_collapse == Some(ExpandCollapse::Expanded) && !closes_only_with_others),
            (Select, (state.selected.is_some() || is_option) && !self.is_box_cell()),
            (SetValue, settable),
            (ScrollIntoView, !place.on_screen && !place.hidden),
            (ScrollUp, scrolls_vertically),
            (ScrollDown, scrolls_vertically),
            (ScrollLeft, state.horizontal_scroll_percent.is_some()),
            (ScrollRight, state.horizontal_scroll_percent.is_some()),
        ];
        offered.into_iter().filter_map(|(action, has)| has.then_some(action)).collect()
    }

    /// Whether the toolkit has the action, and runs the same handlers for it as for a person's input.
    pub fn is_native(&self, action: ControlAction) -> bool {
        use {ControlAction::*, ControlType as Type};
        let (node, quirks) = (self.node, self.quirks);
        // A widget that a page has built by itself knows only the mouse and the keyboard.
        let is_built_in = !node.place.in_page || node.details.is_form_element;
        match action {
            SetValue => match self.control_type {
                Type::Slider => !quirks.set_number_is_unreliable && is_built_in,
                Type::Edit | Type::Spinner => match quirks.trusted_set_text {
                    TrustedSetText::Nowhere => false,
                    TrustedSetText::InLongTexts => self.has(State::MultiLine),
                    TrustedSetText::Everywhere => true,
                },
                Type::ComboBox => !quirks.pick_is_unreliable && is_built_in,
                _ => false,
            },
            ScrollIntoView => {
                let is_item =
                    matches!(self.control_type, Type::ListItem | Type::DataItem | Type::TreeItem | Type::MenuItem);
                !(is_item && quirks.cannot_scroll_to_items) && quirks.scroll_method != ScrollMethod::Wheel
            }
            ScrollUp | ScrollDown | ScrollLeft | ScrollRight => {
                quirks.scroll_method == ScrollMethod::ScrollBars
                    && [State::Vertical, State::Horizontal].into_iter().any(|axis| node.scroll_bar(axis).is_some())
            }
            // No click reaches a tab that has scrolled out of its strip.
            Select if self.control_type == Type::TabItem => quirks.row_action_does_not_select && !node.place.on_screen,
            // A click might go to a widget or a box in the cell, whose place is not known.
            Select if node.basics.role == Role::TableCell => {
                let is_unplaced_box =
                    |part: &Accessible| part.details.first_action == "toggle" && part.place.rect.is_none();
                (quirks.cells_hide_their_widgets && node.basics.name.is_empty())
                    || node.children.iter().any(is_unplaced_box)
            }
            // In no toolkit does the action run the same handlers as a click, and at the same time.
            Invoke | Toggle | Select => false,
            Expand | Collapse => {
                let is_row_or_expander =
                    matches!(node.basics.role, Role::TableCell | Role::TreeItem | Role::ToggleButton);
                !quirks.expand_is_unreliable && is_row_or_expander
            }
        }
    }

    pub fn can_be_given_focus(&self) -> bool {
        let only_claims_it = self.quirks.everything_claims_focus && self.control_type == ControlType::Text;
        // The focus only selects a shape, and a click starts to edit its text.
        let refuses = self.quirks.cannot_give_focus || only_claims_it || self.node.holds_paragraphs();
        self.has(State::Focusable) && !refuses
    }

    pub fn value_input(&self) -> ValueInput {
        let place = &self.node.place;
        let has_no_range = self.node.details.number.is_none_or(|number| number.least == number.greatest);
        match self.control_type {
            ControlType::Spinner | ControlType::Edit if place.in_date => ValueInput::Overtype,
            ControlType::DataItem if place.in_sheet => ValueInput::Overtype,
            ControlType::Spinner if place.in_page && !self.has(State::Editable) => ValueInput::Arrows,
            ControlType::Spinner if self.quirks.dates_take_only_parts && has_no_range => ValueInput::Parts,
            ControlType::Slider => ValueInput::Arrows,
            _ => ValueInput::Text,
        }
    }

    /// The part of the node that takes a click for it, if the rest does not.
    pub fn face(&self) -> Option<Rect> {
        let node = self.node;
        if node.holds_paragraphs() {
            let paragraph = node.children.last()?;
            return paragraph.details.first_character.or(paragraph.place.rect);
        }
        // A widget may fill a cell, and misstate its place by the cell's padding. Only the cell's edge is surely free.
        if node.basics.role == Role::TableCell
            && self.quirks.labels_lie_in_parts
            && node.find(&|part| part.has(State::Focusable)).is_some()
        {
            return node
                .place
                .rect
                .map(|cell| Rect { right: cell.left + CELL_EDGE, ..cell })
                .filter(|_| self.has(State::Selectable));
        }
        // The rectangle of an expander or a group box also spans the room beside its title, and its content.
        let is_expander =
            self.control_type == ControlType::Button && self.has(State::Expandable) && !self.has(State::HasPopup);
        let is_group_box =
            self.quirks.check_boxes_hold_their_group && node.basics.role == Role::CheckBox && node.child_count > 0;
        let holds_content = is_group_box || (is_expander && self.quirks.expanders_hold_their_content);
        let whole = node.place.rect.filter(|_| holds_content)?;
        Rect::at(whole.left, whole.top, INDENT, INDENT).intersect(&whole)
    }

    /// Where a click expands or collapses a row, and does nothing else.
    pub fn expander(&self) -> Option<Rect> {
        let (part, place) = (self.expanding_part()?, &self.node.place);
        if !std::ptr::eq(part, self.node) {
            // The arrow comes just before the row's content, and may have no node of its own.
            let arrow = part.children.iter().find(|arrow| arrow.basics.role == Role::Button);
            let content = part.children.last()?.place.rect?;
            let before = Rect { left: content.left - INDENT, right: content.left, ..content };
            return arrow.and_then(|arrow| arrow.place.rect).or(Some(before));
        }
        let row = place
            .rect
            .filter(|_| self.quirks.expanders_lie_before_rows && self.control_type == ControlType::DataItem)?;
        // A tree may draw no expanders for its top rows, and then leaves no room for them.
        Some(Rect { left: row.left - INDENT, right: row.left, ..row }).filter(|rect| rect.left >= place.viewport.left)
    }
}
