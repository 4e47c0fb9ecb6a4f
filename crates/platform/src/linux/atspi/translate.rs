//! Translates AT-SPI's nodes into controls. Nothing here talks to an app.

use super::abilities::Abilities;
use super::app::Object;
use super::details::{Number, is_type_name};
use super::reader::Accessible;
use super::roles::{control_type, markup};
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::{ComboValue, Quirks};
use deskglove_model::control::{Internal, SourceId};
use deskglove_model::quantity::Quantity;
use deskglove_model::{Control, ControlAction, ControlType, text};

pub const MAX_NAME_CHARS: usize = 512;
/// A number that is shown may differ from its exact value by this much.
const ROUNDING: f64 = 0.5;

pub struct Translator {
    pub quirks: &'static Quirks,
    pub offscreen: bool,
    pub value_chars: usize,
}

impl Accessible {
    /// Returns the first descendant that `wanted` accepts, in document order.
    pub fn find(&self, wanted: &dyn Fn(&Accessible) -> bool) -> Option<&Accessible> {
        self.children.iter().find_map(|child| if wanted(child) { Some(child) } else { child.find(wanted) })
    }

    pub fn has(&self, state: State) -> bool {
        self.basics.states.has(state)
    }

    /// Returns a scroll pane's bar on one axis, if there is anything to scroll. The number may lie one level below the
    /// bar, as it does in GTK 4.
    pub fn scroll_bar(&self, axis: State) -> Option<(&Accessible, Number)> {
        // A bar may be wrapped in a box of the same size, as it is in Qt.
        let wrapped = self.children.iter().flat_map(|child| {
            let is_wrapper = child.basics.role == Role::Filler;
            child.children.iter().filter(move |inner| is_wrapper && inner.basics.extents == child.basics.extents)
        });
        let bars = self
            .children
            .iter()
            .chain(wrapped)
            .filter(|child| child.basics.role == Role::ScrollBar && child.has(State::Visible));
        let mut parts = bars.flat_map(|bar| std::iter::once(bar).chain(&bar.children).map(move |part| (bar, part)));
        parts.find_map(|(bar, part)| {
            let number = part.details.number.filter(|number| number.greatest > number.least)?;
            let is_tall = bar.basics.extents.filter(|rect| !rect.is_empty()).map(|rect| rect.height() > rect.width());
            let tells = [State::Vertical, State::Horizontal].into_iter().any(|axis| bar.has(axis) || part.has(axis));
            let fits = if tells { bar.has(axis) || part.has(axis) } else { is_tall? == (axis == State::Vertical) };
            fits.then_some((part, number))
        })
    }

    /// Whether the node is a shape whose text can be edited.
    pub fn holds_paragraphs(&self) -> bool {
        let is_shape = self.basics.role == Role::Panel && self.has(State::Editable) && !self.place.in_page;
        is_shape && self.children.iter().any(|child| child.basics.role == Role::Paragraph)
    }

    /// Whether the node is a tooltip, or any descendant is more than a nameless container.
    pub fn has_content(&self) -> bool {
        use Role::*;
        let is_box = |role| matches!(role, Menu | PopupMenu | Filler | Panel | RootPane | LayeredPane);
        self.basics.role == ToolTip
            || self.find(&|node| !is_box(node.basics.role) || !node.basics.name.is_empty()).is_some()
    }
}

/// Rounds away the noise that binary fractions add.
fn tidy(number: f64) -> f64 {
    format!("{number:.6}").parse().unwrap_or(number)
}

/// Returns a note if a page says that a list has more items than it has made.
fn unmade_items(list: &Accessible) -> Option<String> {
    let item = list.children.iter().find(|item| matches!(item.basics.role, Role::ListItem | Role::TreeItem))?;
    // The size counts the items of all groups of a list.
    let is_group = matches!(list.basics.role, Role::Panel | Role::Grouping);
    let size = item.details.set_size.filter(|size| *size > list.child_count && list.child_count > 1 && !is_group)?;
    Some(format!("of {size} items, the page makes only those that are scrolled near"))
}

impl Translator {
    /// Appends `node` and what lies below it.
    pub fn flatten(&self, node: &Accessible, depth: u32, out: &mut Vec<Control>) {
        // A row offers what its expander does, and has its name.
        let is_expander =
            self.quirks.labels_lie_in_parts && node.place.parent_role == Role::ListItem && node.has(State::Expandable);
        // The button of a box that stands in for a combo box does what the combo box offers.
        let is_arrow = self.quirks.combo_boxes_have_stand_ins
            && (node.place.parent_role, node.basics.role) == (Role::ComboBox, Role::ToggleButton);
        let is_listed = !(is_expander || is_arrow) || out.is_empty();
        out.extend(is_listed.then(|| Control { depth, ..self.control(node) }));
        // The arrows of a scroll bar have no names, and its pane offers what they do.
        if node.basics.role == Role::ScrollBar {
            return;
        }
        // A node without geometry, such as a page of a GTK 4 stack, shows only if its content does.
        let shows = |node: &Accessible| node.place.on_screen && node.basics.extents.is_some();
        let holds_what_shows = |node: &Accessible| !node.place.hidden && node.find(&shows).is_some();
        for child in node.children.iter().filter(|child| self.offscreen || shows(child) || holds_what_shows(child)) {
            self.flatten(child, depth + u32::from(is_listed), out);
        }
    }

    pub fn control(&self, node: &Accessible) -> Control {
        let (place, details, control_type) = (&node.place, &node.details, control_type(node, self.quirks));
        let mut name = self.name(node, control_type);
        text::truncate(&mut name, MAX_NAME_CHARS.max(self.value_chars));
        let (value, value_truncated) = self.value(node, control_type).filter(|_| !details.password).unzip();
        let abilities = Abilities { node, control_type, quirks: self.quirks };
        let state = abilities.state();
        let actions = abilities.actions(&state);
        let native_actions = (actions.iter().copied().chain([ControlAction::ScrollIntoView]))
            .filter(|action| abilities.is_native(*action))
            .collect();
        let offset = |axis| node.scroll_bar(axis).map(|(_, number)| number.value);
        // A spin box may show its number on another scale, such as a zoom as a percentage. Its range then says nothing.
        let shown = value
            .as_deref()
            .zip(details.number)
            .and_then(|(text, number)| Some((Quantity::parse_like(text, Some(number.value))?, number)));
        let is_rescaled = shown.is_some_and(|(shown, number)| {
            let may_be_half_typed =
                node.has(State::Focused) && (number.least..=number.greatest).contains(&shown.number);
            (shown.number - number.value).abs() > ROUNDING && !may_be_half_typed
        });
        let is_range = matches!(control_type, ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar)
            && !is_rescaled;
        Control {
            source: SourceId::Accessibility,
            id: place.id.clone().unwrap_or_else(|| node.basics.object.id()),
            depth: 0,
            control_type,
            name,
            automation_id: text::prefix(&details.automation_id, MAX_NAME_CHARS).to_owned(),
            class_name: node.basics.role.name().to_owned(),
            rect: place.rect.filter(|_| !place.unplaced),
            enabled: place.enabled,
            focused: self.has_keyboard(node, control_type),
            password: details.password,
            doubtful: false,
            value,
            value_truncated: value_truncated == Some(true),
            range: details
                .number
                .filter(|number| is_range && number.greatest > number.least)
                .map(|n| (tidy(n.least), tidy(n.greatest))),

            actions,
            state,
            omitted: node.omitted.clone().or_else(|| self.unmade_rows(node)).or_else(|| unmade_items(node)),
            internal: Internal {
                native_actions,
                scroll_offsets: [offset(State::Horizontal), offset(State::Vertical).or(details.content_offset)],
                face: abilities.face().filter(|_| !place.unplaced),
                is_default: (!self.quirks.hides_default_button).then(|| node.has(State::IsDefault)),
                value_input: abilities.value_input(),
                expander: abilities.expander().filter(|_| !place.unplaced),
                number: details.number.filter(|_| is_range).map(|number| tidy(number.value)),
                loading: node.basics.role == Role::DocumentWeb && node.has(State::Busy),
                stops_loading: details.stops_loading,
                in_spin_box: place.in_spin_box,
                in_menu_bar: place.parent_role == Role::MenuBar,
                opens_menu: self.opens_menu(node, control_type),
                inner_dialog: place.inner_dialog.as_ref().map(Object::id),
                quirks: self.quirks,
                password_chars: details.password_chars,
                viewport: place.viewport,
                hidden: place.hidden,
                in_popup: place.in_popup,
                unplaced: place.unplaced,
                in_page: place.in_page && !place.in_popup,
                focusable: abilities.can_be_given_focus(),
                ignores_early_clicks: self.quirks.dialog_buttons_ignore_early_clicks
                    && place.in_dialog
                    && !place.in_page
                    && control_type == ControlType::Button,
                multiline: node.has(State::MultiLine) || control_type == ControlType::Document,

                markup: markup(node),
                framework: self.quirks.label.into(),
                attributes: details.attributes.clone().into_iter().collect(),
                ..Internal::default()
            },
        }
    }

    fn opens_menu(&self, node: &Accessible, control_type: ControlType) -> bool {
        match control_type {
            ControlType::Button => {
                node.has(State::HasPopup)
                    || node.basics.role == Role::PushButtonMenu
                    || self.wraps_its_button(node)
                    || self.quirks.stock_menu_button_name == Some(&node.basics.name)
            }
            // GTK 4.8 tells of a submenu only by the arrow that it draws after the item's label.
            ControlType::MenuItem if self.quirks.menus_are_popovers => {
                matches!(&node.children[..], [.., label, arrow] if label.basics.role == Role::Label && arrow.basics.role == Role::Filler)
            }
            _ => false,
        }
    }

    /// A toolkit with popovers builds the button of a menu from two, of which one holds the other.
    fn wraps_its_button(&self, node: &Accessible) -> bool {
        let is_button = |part: &Accessible| matches!(part.basics.role, Role::Button | Role::ToggleButton);
        self.quirks.menus_are_popovers && node.children.first().is_some_and(is_button)
    }

    fn has_keyboard(&self, node: &Accessible, control_type: ControlType) -> bool {
        use ControlType::*;
        let is_only_current = self.quirks.announces_false_focus
            && matches!(control_type, TabItem | ListItem | DataItem | TreeItem)
            && !node.place.parent_states.has(State::Focused);
        node.has(State::Focused) && control_type != Window && !is_only_current && !node.holds_paragraphs()
    }

    /// Returns a note if a pane scrolls over far more rows than its list has made. Only their sizes show that.
    fn unmade_rows(&self, pane: &Accessible) -> Option<String> {
        let (_, bar) = pane.scroll_bar(State::Vertical).filter(|_| self.quirks.keeps_only_nearby_rows)?;
        let inner = || pane.children.iter().flat_map(|child| [child].into_iter().chain(&child.children));
        let list = inner().find(|list| matches!(list.basics.role, Role::List | Role::Table) && list.child_count > 0)?;
        let height = list.basics.extents?.height();
        let shown = list.children.iter().filter(|row| row.place.on_screen).count();
        // The rows at both edges may show only in part.
        let least_rows = shown.saturating_sub(2) as f64 * bar.greatest / f64::from(height.max(1));
        (height <= pane.basics.extents?.height() && least_rows > 1.2 * list.child_count as f64)
            .then(|| "its list makes rows only as they are scrolled near".into())
    }

    fn own_name<'a>(&self, node: &'a Accessible) -> &'a str {
        let name = node.basics.name.as_str();
        // The first half may still have the underscore that marks its mnemonic.
        let second_half = |(space, _): (usize, &str)| {
            let (first, second) = (&name[..space], &name[space + 1..]);
            (first.replace('_', "") == second.replace('_', "")
                && node.find(&|part| part.basics.name == second).is_some())
            .then_some(second)
        };
        match self.quirks.doubles_button_labels.then(|| name.match_indices(' ').find_map(second_half)).flatten() {
            _ if is_type_name(self.quirks, name) => "",
            half => half.unwrap_or(name),
        }
    }

    fn caption(&self, node: &Accessible) -> Option<String> {
        let is_caption = |part: &Accessible| {
            let is_text = matches!(part.basics.role, Role::Label | Role::Static | Role::TableCell);
            let shows_with_it =
                part.place.on_screen == node.place.on_screen && part.place.in_popup == node.place.in_popup;
            is_text && shows_with_it && !self.own_name(part).is_empty()
        };
        node.find(&is_caption).map(|caption| caption.basics.name.clone())
    }

    fn name(&self, node: &Accessible, control_type: ControlType) -> String {
        use ControlType::*;
        let (own, label) = (self.own_name(node), &node.details.label);
        // A tab is not named by its content, since that may be its whole page.
        let named_by_content = matches!(control_type, Button | ListItem | DataItem | MenuItem) && !node.place.in_page;
        let name = match own {
            // Toolkits name a combo box after its current item, which is its value.
            _ if control_type == ComboBox && !label.is_empty() => label.clone(),
            own if self.quirks.stock_menu_button_name == Some(own) && !label.is_empty() => label.clone(),
            own if control_type == TabItem && self.quirks.tabs_have_stock_name => {
                self.caption(node).unwrap_or(own.into())
            }
            "" if named_by_content => self.caption(node).unwrap_or_else(|| label.clone()),
            "" if label.is_empty() && matches!(control_type, Button | Hyperlink) => {
                let icon = node.find(&|part| !part.details.icon.is_empty());
                icon.map(|icon| icon.details.icon.clone()).unwrap_or_default()
            }
            "" => label.clone(),
            // The bullet of a list's element is no part of the name of an option that was made from it.
            own if node.place.in_page && matches!(control_type, ListItem | TreeItem | TabItem | MenuItem) => {
                own.trim_start_matches(['•', '◦', '▪']).to_owned()
            }
            own => own.to_owned(),
        };
        // In a run of text, spaces separate it from its neighbours. Anywhere else they are padding.
        if node.basics.role == Role::Static { name } else { name.trim().to_owned() }
    }

    fn value(&self, node: &Accessible, control_type: ControlType) -> Option<(String, bool)> {
        let is_field = |part: &Accessible| {
            matches!(part.basics.role, Role::Text | Role::Entry)
                && part.has(State::Visible)
                && !part.place.in_popup
                && part.place.hidden == node.place.hidden
        };
        let field = (control_type == ControlType::ComboBox).then(|| node.find(&is_field)).flatten();
        if let Some(text) = &field.unwrap_or(node).details.text {
            return Some(text.clone());
        }
        let text = match control_type {
            ControlType::ComboBox if field.is_some() || node.basics.given_role != Role::ComboBox => return None,
            ControlType::ComboBox => match self.quirks.combo_value {
                ComboValue::Name | ComboValue::OwnSelection => node.basics.name.clone(),
                // A box that also has a title shows its value as the one row of a list.
                ComboValue::Caption => self.caption(
                    node.find(&|row| row.basics.role == Role::ListItem && !row.place.in_popup).unwrap_or(node),
                )?,
                ComboValue::SelectedOption => return None,
            },
            // An empty part of a date has a number below its range, or a zero without the padding of a true one.
            ControlType::Spinner if node.place.in_date && node.details.value_text == "0" => String::new(),
            ControlType::Spinner if !node.details.value_text.is_empty() => node.details.value_text.clone(),
            ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar => {
                tidy(node.details.number?.value).to_string()
            }
            _ => return None,
        };
        Some((text, false))
    }
}
