//! From AT-SPI's roles and states to our controls. Nothing here talks to an app.

use super::app::Toolkit;
use super::details::{Number, STOCK_MENU_NAME, is_type_name};
use super::reader::Node;
use super::table;
use atspi_common::{Role, State};
use deskglove_model::control::{self, ExpandCollapse, Markup, Toggle};
use deskglove_model::{Control, ControlAction, ControlType, text};

pub const MAX_NAME_CHARS: usize = 512;

pub struct Translator {
    pub toolkit: Toolkit,
    pub offscreen: bool,
    pub value_chars: usize,
}

impl Node {
    /// The first node below that `wanted` accepts, in document order.
    fn find(&self, wanted: &dyn Fn(&Node) -> bool) -> Option<&Node> {
        self.children.iter().find_map(|child| if wanted(child) { Some(child) } else { child.find(wanted) })
    }

    fn has(&self, state: State) -> bool {
        self.basics.states.has(state)
    }

    /// A scroll pane's bar on one axis, if there is anything to scroll. GTK 4 keeps the number one level down.
    pub fn scroll_bar(&self, axis: State) -> Option<(&Node, Number)> {
        // Qt wraps each bar in a box of the same size.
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

    /// Whether anything below is more than an empty shell.
    pub fn has_content(&self) -> bool {
        self.find(&|node| {
            !matches!(node.basics.role, Role::Menu | Role::Filler | Role::Panel) || !node.basics.name.is_empty()
        })
        .is_some()
    }
}

fn control_type(node: &Node) -> ControlType {
    use {ControlType as Type, Role::*};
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
        // In GTK 3 the entry that opens a menu has the menu's role.
        Menu if matches!(node.place.parent_role, MenuBar | Menu) => Type::MenuItem,
        Menu | PopupMenu => Type::Menu,
        MenuItem | CheckMenuItem | RadioMenuItem | TearoffMenuItem => Type::MenuItem,
        // GTK 4 gives the items of its older combo box no role and no text.
        Filler if node.place.in_popup && node.basics.name == "GtkGizmo" && node.has(State::Focusable) => Type::MenuItem,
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

fn markup(node: &Node) -> Option<Markup> {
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

/// Without the noise that binary fractions add.
fn tidy(number: f64) -> f64 {
    format!("{number:.6}").parse().unwrap_or(number)
}

impl Translator {
    /// Appends `node` and what lies below it.
    pub fn flatten(&self, node: &Node, depth: u32, out: &mut Vec<Control>) {
        out.push(Control { depth, ..self.control(node) });
        // A page of a GTK 4 stack has no geometry, and shows only if its content does.
        let shows =
            |child: &Node| child.place.on_screen && (child.basics.extents.is_some() || !child.children.is_empty());
        for child in node.children.iter().filter(|child| self.offscreen || shows(child)) {
            self.flatten(child, depth + 1, out);
        }
    }

    pub fn control(&self, node: &Node) -> Control {
        let (place, details, control_type) = (&node.place, &node.details, control_type(node));
        let mut name = self.name(node, control_type);
        text::truncate(&mut name, MAX_NAME_CHARS.max(self.value_chars));
        let (value, value_truncated) = self.value(node, control_type).filter(|_| !details.password).unzip();
        let state = self.state(node, control_type);
        let actions = self.actions(node, control_type, &state);
        let is_range = matches!(control_type, ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar);
        Control {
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
            password_chars: details.password_chars,
            value,
            value_truncated: value_truncated == Some(true),
            range: details
                .number
                .filter(|number| is_range && number.greatest > number.least)
                .map(|n| (tidy(n.least), tidy(n.greatest))),
            native_actions: (actions.iter().copied().chain([ControlAction::ScrollIntoView]))
                .filter(|action| self.is_native(node, control_type, *action))
                .collect(),
            actions,
            state,
            omitted: node.omitted.clone(),
            viewport: place.viewport,
            hidden: place.hidden,
            in_popup: place.in_popup,
            unplaced: place.unplaced,
            in_page: place.in_page && !place.in_popup,
            focusable: node.has(State::Focusable) && self.toolkit != Toolkit::Gtk4,
            arms_late: self.toolkit == Toolkit::Chromium
                && place.in_dialog
                && !place.in_page
                && control_type == ControlType::Button,
            multiline: node.has(State::MultiLine) || control_type == ControlType::Document,
            grid: false,
            markup: markup(node),
            framework: match self.toolkit {
                Toolkit::Gtk3 => "gtk3",
                Toolkit::Gtk4 => "gtk4",
                Toolkit::Qt => "qt",
                Toolkit::Chromium | Toolkit::LibreOffice | Toolkit::Other => "atspi",
            },
            attributes: details.attributes.clone().into_iter().collect(),
        }
    }

    fn own_name<'a>(&self, node: &'a Node) -> &'a str {
        let name = node.basics.name.as_str();
        // GTK 4.8 joins a button's label to the same text from its caption.
        let halves = name.split_at_checked(name.len() / 2).filter(|_| self.toolkit == Toolkit::Gtk4);
        let is_caption = |text: &str| node.find(&|part| part.basics.name == text).is_some();
        match halves {
            _ if is_type_name(self.toolkit, name) => "",
            Some((first, second)) if second.strip_prefix(' ') == Some(first) && is_caption(first) => first,
            _ => name,
        }
    }

    fn caption(&self, node: &Node) -> Option<String> {
        let is_caption = |part: &Node| {
            let is_text = matches!(part.basics.role, Role::Label | Role::Static | Role::TableCell);
            let shows_with_it =
                part.place.on_screen == node.place.on_screen && part.place.in_popup == node.place.in_popup;
            is_text && shows_with_it && !self.own_name(part).is_empty()
        };
        node.find(&is_caption).map(|caption| caption.basics.name.clone())
    }

    fn name(&self, node: &Node, control_type: ControlType) -> String {
        use ControlType::*;
        let (own, label) = (self.own_name(node), &node.details.label);
        // Not a tab, since what lies below it may be its page.
        let named_by_content = matches!(control_type, Button | ListItem | DataItem | MenuItem) && !node.place.in_page;
        let name = match own {
            // Toolkits name a combo box after its current item, which is its value.
            _ if control_type == ComboBox && !label.is_empty() => label.clone(),
            STOCK_MENU_NAME if !label.is_empty() => label.clone(),
            // GTK 4 calls every tab "Tab".
            own if control_type == TabItem && self.toolkit == Toolkit::Gtk4 => self.caption(node).unwrap_or(own.into()),
            "" if named_by_content => self.caption(node).unwrap_or_else(|| label.clone()),
            "" => label.clone(),
            own => own.to_owned(),
        };
        // Spaces separate runs of text; on anything else they are padding.
        if node.basics.role == Role::Static { name } else { name.trim().to_owned() }
    }

    fn value(&self, node: &Node, control_type: ControlType) -> Option<(String, bool)> {
        if let Some(text) = &node.details.text {
            return Some(text.clone());
        }
        let text = match (control_type, self.toolkit) {
            (ControlType::ComboBox, toolkit) => {
                match node.find(&|part| matches!(part.basics.role, Role::Text | Role::Entry)) {
                    Some(field) => return field.details.text.clone(),
                    None if toolkit == Toolkit::Gtk4 => self.caption(node)?,
                    None if toolkit == Toolkit::Chromium => return None,
                    None => node.basics.name.clone(),
                }
            }
            (ControlType::Spinner, _) if node.details.number.is_some_and(|number| number.value < number.least) => {
                String::new()
            }
            (ControlType::Slider | ControlType::Spinner | ControlType::ProgressBar, _) => {
                tidy(node.details.number?.value).to_string()
            }
            _ => return None,
        };
        Some((text, false))
    }

    fn state(&self, node: &Node, control_type: ControlType) -> control::State {
        use Role::*;
        let role = node.basics.role;
        let is_on = node.has(State::Checked) || node.has(State::Pressed);
        let is_radio = matches!(role, RadioButton | RadioMenuItem);
        let opens_a_menu = match control_type {
            ControlType::ComboBox => true,
            ControlType::MenuItem if self.toolkit == Toolkit::Gtk4 => {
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
            || (role == Button && self.toolkit == Toolkit::Gtk4 && is_on);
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
                // Qt 5 marks the current tab as focused, and none as selected.
                false if role == PageTab && self.toolkit == Toolkit::Qt => {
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

    fn actions(&self, node: &Node, control_type: ControlType, state: &control::State) -> Vec<ControlAction> {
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
        // These scroll, but do not say how far.
        let scrolls_blind = node.basics.role == Role::DocumentWeb
            || (self.toolkit == Toolkit::Qt && matches!(control_type, Type::List | Type::Tree | Type::Table));
        let scrolls_vertically = state.vertical_scroll_percent.is_some() || scrolls_blind;
        let offered = [
            (
                Invoke,
                is_pressable && (!is_stateful || (node.basics.role == Role::Button && self.toolkit == Toolkit::Gtk4)),
            ),
            (Toggle, state.toggle.is_some() && (node.basics.role != Role::Button || self.toolkit != Toolkit::Gtk4)),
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
    fn is_native(&self, node: &Node, control_type: ControlType, action: ControlAction) -> bool {
        use {ControlAction::*, ControlType as Type, Toolkit::*};
        match (action, self.toolkit) {
            (SetValue, toolkit) => match control_type {
                Type::Slider => true,
                Type::Edit | Type::Spinner => matches!(toolkit, Gtk3 | Gtk4 | Qt),
                Type::ComboBox => matches!(toolkit, Gtk3 | Chromium),
                _ => false,
            },
            (ScrollIntoView, Qt) => {
                !matches!(control_type, Type::ListItem | Type::DataItem | Type::TreeItem | Type::MenuItem)
            }
            (ScrollIntoView, _) => true,
            (ScrollUp | ScrollDown | ScrollLeft | ScrollRight, Gtk3 | Gtk4 | Qt) => {
                [State::Vertical, State::Horizontal].into_iter().any(|axis| node.scroll_bar(axis).is_some())
            }
            (Invoke | Toggle | Select, Chromium) => node.place.in_page,
            (Invoke | Toggle | Select, Qt) => matches!(control_type, Type::Button | Type::CheckBox | Type::RadioButton),
            // Other GTK 3 actions run the app's handler inside the call. One that opens a modal dialog
            // would block every further call to that app until the dialog closed.
            (Expand | Collapse, Gtk3) => matches!(node.basics.role, Role::TableCell | Role::ToggleButton),
            _ => false,
        }
    }
}
