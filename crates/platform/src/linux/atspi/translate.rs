//! Translates AT-SPI's roles and states into controls. Nothing here talks to an app.

use super::details::{Number, is_type_name};
use super::reader::Accessible;
use super::table;
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::{ComboValue, Quirks, ScrollMethod, TrustedPress};
use deskglove_model::control::{self, ExpandCollapse, Internal, Markup, SourceId, Toggle};
use deskglove_model::{Control, ControlAction, ControlType, text};

pub const MAX_NAME_CHARS: usize = 512;

pub struct Translator {
    pub quirks: &'static Quirks,
    pub offscreen: bool,
    pub value_chars: usize,
}

impl Accessible {
    /// Returns the first descendant that `wanted` accepts, in document order.
    fn find(&self, wanted: &dyn Fn(&Accessible) -> bool) -> Option<&Accessible> {
        self.children.iter().find_map(|child| if wanted(child) { Some(child) } else { child.find(wanted) })
    }

    fn has(&self, state: State) -> bool {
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
        let bars = self.children.iter().chain(wrapped).filter(|child| child.basics.role == Role::ScrollBar);
        let mut parts = bars.flat_map(|bar| std::iter::once(bar).chain(&bar.children).map(move |part| (bar, part)));
        parts.find_map(|(bar, part)| {
            let number = part.details.number.filter(|number| number.greatest > number.least)?;
            let is_tall = bar.basics.extents.filter(|rect| !rect.is_empty()).map(|rect| rect.height() > rect.width());
            let tells = [State::Vertical, State::Horizontal].into_iter().any(|axis| bar.has(axis) || part.has(axis));
            let fits = if tells { bar.has(axis) || part.has(axis) } else { is_tall? == (axis == State::Vertical) };
            fits.then_some((part, number))
        })
    }

    /// Whether any descendant is more than a nameless container.
    pub fn has_content(&self) -> bool {
        self.find(&|node| {
            !matches!(node.basics.role, Role::Menu | Role::Filler | Role::Panel) || !node.basics.name.is_empty()
        })
        .is_some()
    }
}

fn control_type(node: &Accessible, quirks: &Quirks) -> ControlType {
    use {ControlType as Type, Role::*};
    let is_roleless_item = || quirks.roleless_item_name == Some(&node.basics.name) && node.has(State::Focusable);
    match node.basics.role {
        Button | ToggleButton | PushButtonMenu => Type::Button,
        CheckBox => Type::CheckBox,
        RadioButton => Type::RadioButton,
        ComboBox => Type::ComboBox,
        Text | Entry | PasswordText | Editbar | Autocomplete => Type::Edit,
        SpinButton => Type::Spinner,
        Slider | Dial => Type::Slider,
        ProgressBar | LevelBar => Type::ProgressBar,
        ScrollBar => Type::ScrollBar,
        Label | Static | AcceleratorLabel | Caption | Heading => Type::Text,
        Paragraph if node.details.text.is_some() => Type::Text,
        Link => Type::Hyperlink,
        Image | Icon | Animation | Arrow | ImageMap => Type::Image,
        List | ListBox | DescriptionList => Type::List,
        ListItem => Type::ListItem,
        Tree => Type::Tree,
        TreeItem => Type::TreeItem,
        Table | TreeTable => Type::Table,
        TableCell => Type::DataItem,
        ColumnHeader | RowHeader | TableColumnHeader | TableRowHeader => Type::HeaderItem,
        MenuBar => Type::MenuBar,
        // The entry that opens a menu may have the menu's role, as it has in GTK 3.
        Menu if matches!(node.place.parent_role, MenuBar | Menu) => Type::MenuItem,
        Menu | PopupMenu => Type::Menu,
        MenuItem | CheckMenuItem | RadioMenuItem | TearoffMenuItem => Type::MenuItem,
        Filler if node.place.in_popup && is_roleless_item() => Type::MenuItem,
        PageTabList => Type::Tab,
        PageTab => Type::TabItem,
        ToolBar => Type::ToolBar,
        ToolTip => Type::ToolTip,
        StatusBar => Type::StatusBar,
        TitleBar => Type::TitleBar,
        Separator => Type::Separator,
        Calendar => Type::Calendar,
        _ if node.place.depth == 1 => Type::Window,
        Frame | Dialog | Window | FileChooser | InternalFrame => Type::Window,
        DocumentWeb | DocumentText | DocumentFrame | DocumentSpreadsheet | DocumentPresentation | DocumentEmail
        | Terminal => Type::Document,
        Panel | Filler | ScrollPane | Viewport | SplitPane | LayeredPane | RootPane | OptionPane | GlassPane
        | DirectoryPane => Type::Pane,
        Grouping | Section | Paragraph | Form | TableRow | Landmark | Article | BlockQuote | Alert | InfoBar
        | DateEditor | Notification | Header | Footer | DescriptionTerm | DescriptionValue => Type::Group,
        _ => Type::Custom,
    }
}

fn markup(node: &Accessible) -> Option<Markup> {
    use Role::*;
    match node.basics.role {
        DocumentWeb => Some(Markup::Page),
        Heading => Some(Markup::Heading(node.details.heading_level.unwrap_or(1))),
        Link => node.details.link.clone().map(Markup::Link),
        TableRow => Some(Markup::Row),
        Static => Some(Markup::Inline),
        Paragraph | Section | BlockQuote | Article | Landmark | Form | DescriptionTerm | DescriptionValue => {
            Some(Markup::Block)
        }
        _ => None,
    }
}

/// Rounds away the noise that binary fractions add.
fn tidy(number: f64) -> f64 {
    format!("{number:.6}").parse().unwrap_or(number)
}

impl Translator {
    /// Appends `node` and what lies below it.
    pub fn flatten(&self, node: &Accessible, depth: u32, out: &mut Vec<Control>) {
        out.push(Control { depth, ..self.control(node) });
        // A node without geometry, such as a page of a GTK 4 stack, shows only if its content does.
        let shows = |child: &Accessible| {
            child.place.on_screen && (child.basics.extents.is_some() || !child.children.is_empty())
        };
        for child in node.children.iter().filter(|child| self.offscreen || shows(child)) {
            self.flatten(child, depth + 1, out);
        }
    }

    pub fn control(&self, node: &Accessible) -> Control {
        let (place, details, control_type) = (&node.place, &node.details, control_type(node, self.quirks));
        let mut name = self.name(node, control_type);
        text::truncate(&mut name, MAX_NAME_CHARS.max(self.value_chars));
        let (value, value_truncated) = self.value(node, control_type).filter(|_| !details.password).unzip();
        let state = self.state(node, control_type);
        let actions = self.actions(node, control_type, &state);
        let native_actions = (actions.iter().copied().chain([ControlAction::ScrollIntoView]))
            .filter(|action| self.is_native(node, control_type, *action))
            .collect();
        let is_range = matches!(control_type, ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar);
        Control {
            source: SourceId::Accessibility,
            id: table::cell_id(node).unwrap_or_else(|| node.basics.object.id()),
            depth: 0,
            control_type,
            name,
            automation_id: text::prefix(&details.automation_id, MAX_NAME_CHARS).to_owned(),
            class_name: node.basics.role.name().to_owned(),
            rect: place.rect.filter(|_| !place.unplaced),
            enabled: place.enabled,
            focused: node.has(State::Focused) && control_type != ControlType::Window,
            password: details.password,

            value,
            value_truncated: value_truncated == Some(true),
            range: details
                .number
                .filter(|number| is_range && number.greatest > number.least)
                .map(|n| (tidy(n.least), tidy(n.greatest))),

            actions,
            state,
            omitted: node.omitted.clone(),
            internal: Internal {
                native_actions,
                quirks: self.quirks,
                password_chars: details.password_chars,
                viewport: place.viewport,
                hidden: place.hidden,
                in_popup: place.in_popup,
                unplaced: place.unplaced,
                in_page: place.in_page && !place.in_popup,
                focusable: node.has(State::Focusable) && !self.quirks.cannot_give_focus,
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

    fn own_name<'a>(&self, node: &'a Accessible) -> &'a str {
        let name = node.basics.name.as_str();
        let halves = name.split_at_checked(name.len() / 2).filter(|_| self.quirks.doubles_button_labels);
        let is_caption = |text: &str| node.find(&|part| part.basics.name == text).is_some();
        match halves {
            _ if is_type_name(self.quirks, name) => "",
            Some((first, second)) if second.strip_prefix(' ') == Some(first) && is_caption(first) => first,
            _ => name,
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
            "" => label.clone(),
            own => own.to_owned(),
        };
        // In a run of text, spaces separate it from its neighbours. Anywhere else they are padding.
        if node.basics.role == Role::Static { name } else { name.trim().to_owned() }
    }

    fn value(&self, node: &Accessible, control_type: ControlType) -> Option<(String, bool)> {
        if let Some(text) = &node.details.text {
            return Some(text.clone());
        }
        let text = match control_type {
            ControlType::ComboBox => match node.find(&|part| matches!(part.basics.role, Role::Text | Role::Entry)) {
                Some(field) => return field.details.text.clone(),
                None => match self.quirks.combo_value {
                    ComboValue::Name => node.basics.name.clone(),
                    ComboValue::Caption => self.caption(node)?,
                    ComboValue::SelectedOption => return None,
                },
            },
            ControlType::Spinner if node.details.number.is_some_and(|number| number.value < number.least) => {
                String::new()
            }
            ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar => {
                tidy(node.details.number?.value).to_string()
            }
            _ => return None,
        };
        Some((text, false))
    }

    fn state(&self, node: &Accessible, control_type: ControlType) -> control::State {
        use Role::*;
        let role = node.basics.role;
        let is_on = node.has(State::Checked) || node.has(State::Pressed);
        let is_radio = matches!(role, RadioButton | RadioMenuItem);
        let opens_a_menu = match control_type {
            ControlType::ComboBox => true,
            ControlType::MenuItem if self.quirks.plain_menu_items_have_children => {
                node.has(State::HasPopup) || node.place.parent_role == MenuBar
            }
            ControlType::MenuItem => {
                role == Menu || node.has(State::HasPopup) || (node.has_children && !node.place.in_page)
            }
            _ => false,
        };
        let expands = opens_a_menu || node.has(State::Expandable);
        let toggles = (matches!(role, CheckBox | ToggleButton | CheckMenuItem) && !expands)
            || (!is_radio && !expands && (node.has(State::Checkable) || node.has(State::Checked)))
            || (role == Button && self.quirks.toggle_buttons_look_plain && is_on);
        let is_open = || {
            node.has(State::Expanded)
                || (opens_a_menu && node.find(&|part| part.place.in_popup && part.place.on_screen).is_some())
        };
        let is_item = matches!(role, ListItem | TreeItem | TableCell | PageTab);
        let percent = |axis| {
            node.scroll_bar(axis).map(|(_, n)| (1000.0 * (n.value - n.least) / (n.greatest - n.least)).round() / 10.0)
        };
        control::State {
            toggle: toggles.then(|| match is_on {
                _ if node.has(State::Indeterminate) => Toggle::Indeterminate,
                true => Toggle::On,
                false => Toggle::Off,
            }),
            expand_collapse: expands
                .then(|| if is_open() { ExpandCollapse::Expanded } else { ExpandCollapse::Collapsed }),
            selected: match is_radio {
                true => Some(is_on),
                false if role == PageTab && self.quirks.current_tab_is_only_focused => {
                    Some(node.has(State::Selected) || node.has(State::Focused))
                }
                false => (is_item && (node.has(State::Selectable) || node.has(State::Selected)))
                    .then(|| node.has(State::Selected)),
            },
            read_only: (control_type == ControlType::Edit || (role == ComboBox && node.has(State::Editable)))
                .then(|| !node.has(State::Editable) || node.has(State::ReadOnly)),
            offscreen: Some(!node.place.on_screen),
            horizontal_scroll_percent: percent(State::Horizontal),
            vertical_scroll_percent: percent(State::Vertical),
        }
    }

    fn actions(&self, node: &Accessible, control_type: ControlType, state: &control::State) -> Vec<ControlAction> {
        use {ControlAction::*, ControlType as Type};
        let is_stateful = state.toggle.is_some() || state.selected.is_some() || state.expand_collapse.is_some();
        let is_pressable = match control_type {
            Type::Button | Type::MenuItem | Type::Hyperlink | Type::TabItem => true,
            Type::HeaderItem | Type::ListItem => !node.place.in_page,
            _ => false,
        };
        let settable = match control_type {
            Type::Edit => state.read_only == Some(false),
            Type::ComboBox | Type::Slider | Type::Spinner => !node.has(State::ReadOnly),
            Type::Document => node.has(State::Editable) && !node.place.in_sheet,
            Type::DataItem => node.place.in_sheet && node.has(State::Editable),
            _ => false,
        };
        // These controls scroll, but do not say how far.
        let scrolls_blind = node.basics.role == Role::DocumentWeb
            || (self.quirks.lists_hide_scroll_position
                && matches!(control_type, Type::List | Type::Tree | Type::Table));
        let scrolls_vertically = state.vertical_scroll_percent.is_some() || scrolls_blind;
        // Such a button shows a state only while it is pressed, so its action must not depend on that state.
        let may_hide_toggle = node.basics.role == Role::Button && self.quirks.toggle_buttons_look_plain;
        let offered = [
            (Invoke, is_pressable && (!is_stateful || may_hide_toggle)),
            (Toggle, state.toggle.is_some() && !may_hide_toggle),
            (Expand, state.expand_collapse == Some(ExpandCollapse::Collapsed)),
            (Collapse, state.expand_collapse == Some(ExpandCollapse::Expanded)),
            (Select, state.selected.is_some()),
            (SetValue, settable),
            (ScrollIntoView, !node.place.on_screen && !node.place.hidden),
            (ScrollUp, scrolls_vertically),
            (ScrollDown, scrolls_vertically),
            (ScrollLeft, state.horizontal_scroll_percent.is_some()),
            (ScrollRight, state.horizontal_scroll_percent.is_some()),
        ];
        offered.into_iter().filter_map(|(action, has)| has.then_some(action)).collect()
    }

    /// Whether the toolkit has the action, and handles it well.
    fn is_native(&self, node: &Accessible, control_type: ControlType, action: ControlAction) -> bool {
        use {ControlAction::*, ControlType as Type};
        let quirks = self.quirks;
        match action {
            SetValue => match control_type {
                Type::Slider => true,
                Type::Edit | Type::Spinner => !quirks.set_text_is_unreliable,
                Type::ComboBox => !quirks.pick_is_unreliable,
                _ => false,
            },
            ScrollIntoView => {
                let is_item = matches!(control_type, Type::ListItem | Type::DataItem | Type::TreeItem | Type::MenuItem);
                !(is_item && quirks.cannot_scroll_to_items)
            }
            ScrollUp | ScrollDown | ScrollLeft | ScrollRight => {
                quirks.scroll_method == ScrollMethod::ScrollBars
                    && [State::Vertical, State::Horizontal].into_iter().any(|axis| node.scroll_bar(axis).is_some())
            }
            Invoke | Toggle | Select => match quirks.trusted_press {
                TrustedPress::Nowhere => false,
                TrustedPress::InPages => node.place.in_page,
                TrustedPress::OnButtons => matches!(control_type, Type::Button | Type::CheckBox | Type::RadioButton),
            },
            Expand | Collapse => {
                !quirks.expand_is_unreliable && matches!(node.basics.role, Role::TableCell | Role::ToggleButton)
            }
        }
    }
}
