//! What AT-SPI's roles mean to us, and which role a node should have had.

use super::app::{App, Object};
use super::place::{Basics, Place};
use super::reader::Accessible;
use atspi_common::{Role, State};
use deskglove_model::ControlType;
use deskglove_model::control::Markup;
use deskglove_model::control::toolkits::Quirks;

const MAX_COMBO_HEIGHT: i32 = 100;
const MAX_PARTS_OF_A_COMBO: usize = 4;

/// Returns the hidden combo box for which the other children of `holder` stand in.
pub async fn hidden_combo_in(app: &App, holder: &Object) -> Option<Object> {
    let parts = app.children(holder).await;
    for part in parts.iter().filter(|_| (2..=MAX_PARTS_OF_A_COMBO).contains(&parts.len())) {
        if app.role(part).await == Role::ComboBox && !app.states(part).await?.has(State::Visible) {
            return (app.role(parts.last()?).await == Role::ToggleButton).then(|| part.clone());
        }
    }
    None
}

/// Returns the role that fits what `node` is in `parent`, where its toolkit gives another.
pub async fn true_role(app: &App, node: &Basics, parent: &Place) -> Role {
    use Role::*;
    let quirks = app.quirks;
    let is_one_line = node.extents.is_some_and(|extents| extents.height() <= MAX_COMBO_HEIGHT);
    let has = |state| node.states.has(state);
    let starts_editing = parent.in_page && has(State::Editable) && !parent.states.has(State::Editable);
    match (parent.role, node.role) {
        (List, _) if quirks.rows_have_role_of_renderer => ListItem,
        (Table, _) if quirks.rows_have_role_of_renderer => TableCell,
        (Tree | TreeItem, _) if quirks.rows_have_role_of_renderer => TreeItem,
        (Menu | PopupMenu, CheckBox) if !parent.in_page => CheckMenuItem,
        // Any element of a page can be made a text field.
        (_, Section | Paragraph | Heading | Static | Article | BlockQuote)
            if starts_editing && has(State::Focusable) =>
        {
            Entry
        }
        // A field that cannot be focused itself consists of parts that can.
        (_, Panel) if starts_editing && !has(State::Focusable) => DateEditor,
        (_, Menu) if parent.in_page && has(State::HasPopup) => MenuItem,
        (_, Filler)
            if quirks.combo_boxes_have_stand_ins
                && is_one_line
                && hidden_combo_in(app, &node.object).await.is_some() =>
        {
            ComboBox
        }
        (_, role) => role,
    }
}

/// Whether a click on a node of this role operates that node, and not what holds it.
pub fn takes_clicks(role: Role) -> bool {
    use Role::*;
    matches!(role, Button | ToggleButton | PushButtonMenu | CheckBox | RadioButton | ComboBox | Link | Slider)
        || matches!(role, Text | Entry | PasswordText | SpinButton | ScrollBar | PageTab | TreeItem | ListItem)
        || matches!(role, MenuItem | CheckMenuItem | RadioMenuItem | TableColumnHeader | TableRowHeader)
}

pub fn control_type(node: &Accessible, quirks: &Quirks) -> ControlType {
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
        TableRow
            if node.place.in_page && [State::Focusable, State::Selectable].into_iter().any(|state| node.has(state)) =>
        {
            Type::DataItem
        }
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
        // A shape in a drawing or on a slide is a small document of its own.
        Panel if node.holds_paragraphs() => Type::Document,
        Panel | Filler | ScrollPane | Viewport | SplitPane | LayeredPane | RootPane | OptionPane | GlassPane
        | DirectoryPane => Type::Pane,
        Grouping | Section | Paragraph | Form | TableRow | Landmark | Article | BlockQuote | Alert | InfoBar
        | DateEditor | Notification | Header | Footer | DescriptionTerm | DescriptionValue => Type::Group,
        _ => Type::Custom,
    }
}

pub fn markup(node: &Accessible) -> Option<Markup> {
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
