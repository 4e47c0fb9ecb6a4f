//! What is read only of the nodes whose role calls for it: text, numbers, labels and ids.

use super::app::{ACCESSIBLE, ACTION, App, HYPERLINK, Object, SELECTION, TABLE, TEXT, VALUE};
use super::hit;
use super::place::{Basics, Place};
use super::reader::Reader;
use super::relations::{label_of, label_text_of};
use super::reply_cache::{self, CallKey};
use super::roles::hidden_combo_in;
use super::translate::MAX_NAME_CHARS;
use atspi_common::{Role, State};
use deskglove_model::Rect;
use deskglove_model::control::toolkits::{AutomationIds, ComboValue, Quirks};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use std::collections::HashMap;

/// The mark that a text has in the place of a child.
pub const EMBEDDED: char = '\u{fffc}';
const MAX_EMBEDDED: usize = 2000;
const MAX_EMBEDDING_DEPTH: u32 = 6;
const LINE_GRANULARITY: u32 = 3;

/// Fields and buttons that have no name take that of their label or hint.
pub const FIELDS: [Role; 8] = {
    use Role::*;
    [Text, Entry, PasswordText, SpinButton, Slider, ComboBox, CheckBox, ProgressBar]
};
pub const BUTTONS: [Role; 4] = [Role::Button, Role::ToggleButton, Role::PushButtonMenu, Role::RadioButton];

#[derive(Debug, Clone, Copy)]
pub struct Number {
    pub value: f64,
    pub least: f64,
    pub greatest: f64,
}

impl Number {
    pub async fn read(app: &App, object: &Object) -> Option<Self> {
        let get = |name| app.property::<f64>(object, VALUE, name);
        let (value, least, greatest) = tokio::join!(get("CurrentValue"), get("MinimumValue"), get("MaximumValue"));
        let finite = |number: Option<f64>| number.filter(|number| number.is_finite());
        // A number that is unbounded on either side gets an empty range.
        let (least, greatest) = finite(least).zip(finite(greatest)).unwrap_or_default();
        Some(Self { value: finite(value)?, least, greatest })
    }
}

#[derive(Default)]
pub struct Details {
    /// The node's text, and whether it was cut.
    pub text: Option<(String, bool)>,
    pub password: bool,
    pub password_chars: Option<usize>,
    pub number: Option<Number>,
    /// The name of the node's label, or else its tooltip or placeholder.
    pub label: String,
    pub automation_id: String,
    pub heading_level: Option<u8>,
    /// How many items a page says there are in the node's list, including those that it has not made.
    pub set_size: Option<usize>,
    pub link: Option<String>,
    /// How far its content has moved up, where no scroll bar tells.
    pub content_offset: Option<f64>,
    /// Where a paragraph of a shape starts on the screen. Its own rectangle ignores how it is aligned.
    pub first_character: Option<Rect>,
    /// The name of its default action, where only that tells what the node is for.
    pub first_action: String,
    /// The name of a picture's file, without its folder and its extension.
    pub icon: String,
    /// How a page shows the node's number.
    pub value_text: String,
    /// The node is one of the browser's own controls, and not one that the page has built.
    pub is_form_element: bool,
    /// A page marks the node as the current one of its kind.
    pub is_current: bool,
    pub stops_loading: bool,
    pub attributes: HashMap<String, String>,
}

/// Whether `name` is only the name of a widget's type.
pub fn is_type_name(quirks: &Quirks, name: &str) -> bool {
    let rest = quirks.type_name_prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or_default();
    rest.starts_with(char::is_uppercase) && rest.chars().all(char::is_alphanumeric)
}

impl Details {
    pub async fn read(reader: &Reader<'_>, node: &Basics, place: &Place) -> Self {
        use Role::*;
        let (app, object, role) = (reader.app, &node.object, node.role);
        let nameless = node.name.is_empty() || is_type_name(app.quirks, &node.name);
        let (is_field, is_button) = (FIELDS.contains(&role), BUTTONS.contains(&role));

        let may_lag = app.quirks.drops_quick_value_changes && place.in_page && matches!(role, Slider | SpinButton);
        if may_lag && place.on_screen && !reply_cache::knows::<f64>(object, CallKey::new("CurrentValue", ())) {
            hit::refresh(app, node).await;
        }

        let text = async {
            match role {
                // Such a spin box has a number, and any text in it is only decoration.
                SpinButton if place.in_page && !node.states.has(State::Editable) => Ok(None),
                Text | Entry | SpinButton | Terminal | Editbar => field_text(reader, node).await,
                DocumentWeb if node.states.has(State::Editable) => field_text(reader, node).await,
                ComboBox if app.quirks.combo_value == ComboValue::OwnSelection => Ok(own_selection(app, object).await),
                TableCell if place.in_sheet => Ok(app.text(object, reader.options.value_chars).await),
                ComboBox if app.quirks.combo_value == ComboValue::SelectedOption => {
                    Ok(chosen_option(reader, node).await)
                }
                // An app may name a label after its purpose, such as "Status". Then only its text tells what it shows.
                Label if reader.options.markup && !place.in_page => {
                    let text = app.text(object, reader.options.value_chars).await;
                    Ok(text.filter(|(text, _)| text.trim() != node.name.trim() && !text.contains(EMBEDDED)))
                }
                PasswordText => Err(Concealed),
                _ => Ok(None),
            }
        };
        let number = async {
            let is_numeric = matches!(role, Slider | SpinButton | ProgressBar | LevelBar | ScrollBar | Dial);
            let is_numeric = is_numeric && !(place.in_date && app.quirks.date_parts_have_no_number);
            if is_numeric || place.parent_role == ScrollBar { Number::read(app, object).await } else { None }
        };
        let label = async {
            let mut label = String::new();
            if ((is_field || is_button) && nameless) || role == ComboBox {
                label = label_of(app, object).await;
            } else if nameless
                && app.quirks.menus_are_popovers
                && matches!(role, MenuItem | CheckMenuItem | RadioMenuItem)
            {
                label = label_text_of(app, object).await;
            }
            if label.is_empty()
                && role == ComboBox
                && node.given_role == Filler
                && let Some(hidden) = hidden_combo_in(app, object).await
            {
                label = label_of(app, &hidden).await;
                if label.is_empty() && nameless {
                    label = app.property(&hidden, ACCESSIBLE, "Description").await.unwrap_or_default();
                }
            }
            let is_stock = role == ToggleButton && app.quirks.stock_menu_button_name == Some(&node.name);
            let is_icon = role == ListItem && app.quirks.icons_have_only_descriptions;
            let is_picture = matches!(role, Image | Icon | DrawingArea | Canvas | Link);
            if is_stock || (label.is_empty() && nameless && (is_field || is_button || is_icon || is_picture)) {
                label = hint(reader, node).await;
            }
            label
        };
        let is_in_page =
            place.in_page && !matches!(role, Separator | ScrollBar | TableCell) && (role != Static || nameless);
        let attributes = async {
            if reader.options.attributes || is_in_page { app.attributes(object).await } else { HashMap::new() }
        };
        let first_action = async {
            let may_take_clicks = place.in_page
                && (matches!(role, Section | Image | Panel | ColumnHeader) || (role == Static && nameless));
            let may_be_a_box = role == TableCell && nameless && !place.in_page && !place.in_sheet;
            let asks = may_take_clicks || may_be_a_box;
            if asks { app.call(object, ACTION, "GetName", (0,)).await.unwrap_or_default() } else { String::new() }
        };
        let link = async {
            if role == Link && reader.options.markup { app.call(object, HYPERLINK, "GetURI", (0,)).await } else { None }
        };
        let (text, number, mut label, own_id, link, attributes, first_action) =
            tokio::join!(text, number, label, own_id(reader, node, place, nameless), link, attributes, first_action);
        let length = if text.is_err() { app.property::<i32>(object, TEXT, "CharacterCount").await } else { None };
        let of_page = |name: &str| attributes.get(name).filter(|_| place.in_page).cloned().unwrap_or_default();
        let icon = icon_name(&of_page("src"));
        if nameless
            && label.is_empty()
            && (first_action == "click" || (is_in_page && node.states.has(State::Focusable)))
        {
            label = Some(hint(reader, node).await).filter(|hint| !hint.is_empty()).unwrap_or(icon.clone());
        }
        // An editable element keeps a line break once it is emptied, or it would have no height.
        let is_rich_text = !["", "textarea"].contains(&&*of_page("tag"));
        let without_filler =
            |(text, was_cut)| (if is_rich_text && text == "\n" { String::new() } else { text }, was_cut);
        let stops_loading = match app.quirks.only_stop_button_tells_loading {
            Some((name, words)) if is_button && !place.in_page && node.name == name => {
                hint(reader, node).await.starts_with(words)
            }
            _ => false,
        };
        Self {
            stops_loading,
            password: text.is_err(),
            password_chars: length.and_then(|length| length.try_into().ok()),
            text: text.unwrap_or_default().map(without_filler),
            number,
            label,
            automation_id: if place.in_page { of_page("id") } else { own_id },
            heading_level: of_page("level").parse().ok(),
            set_size: of_page("setsize").parse().ok(),
            link,
            content_offset: content_offset(app, node).await,
            first_character: None,
            first_action,
            icon,
            value_text: of_page("valuetext"),
            is_form_element: ["input", "select"].contains(&&*of_page("tag")),
            is_current: !["", "false"].contains(&&*of_page("current")),
            attributes: if reader.options.attributes { attributes } else { HashMap::new() },
        }
    }

    /// Word processors keep a paragraph's text in the paragraph itself.
    pub async fn read_leaf_text(&mut self, reader: &Reader<'_>, node: &Basics, place: &Place) {
        let app = reader.app;
        if matches!(node.role, Role::Paragraph | Role::Heading | Role::DocumentText) {
            self.text = app.text(&node.object, reader.options.value_chars).await;
        }
        if (place.parent_role, node.role) == (Role::Panel, Role::Paragraph) {
            let extents = app.call(&node.object, TEXT, "GetCharacterExtents", (0, app.coordinate_type())).await;
            let extents = extents.map(|(x, y, width, height)| Rect::at(x, y, width, height));
            self.first_character =
                extents.filter(|extents| !extents.is_empty()).map(|extents| place.to_screen(extents));
        }
    }
}

/// Returns the id that an app has given to a widget outside any page.
async fn own_id(reader: &Reader<'_>, node: &Basics, place: &Place, nameless: bool) -> String {
    use Role::*;
    let ids = reader.app.quirks.automation_ids;
    let is_mere_layout = node.role == Filler && nameless && !reader.options.attributes;
    // What is no object of its own has the path of the widget that draws it.
    let is_drawn_part =
        matches!(node.role, ListItem | PageTab | ColumnHeader | RowHeader | TableColumnHeader | TableRowHeader);
    let has_none = matches!(node.role, Static | Separator | TableCell | ScrollBar)
        || (is_drawn_part && ids == AutomationIds::DottedPath);
    if has_none || is_mere_layout || place.in_page || ids == AutomationIds::Absent {
        return String::new();
    }
    let id: String = reader.app.property(&node.object, ACCESSIBLE, "AccessibleId").await.unwrap_or_default();
    if ids == AutomationIds::DottedPath { id.rsplit('.').next().unwrap_or_default().into() } else { id }
}

async fn content_offset(app: &App, node: &Basics) -> Option<f64> {
    let first = match node.role {
        Role::List | Role::Tree | Role::Table if app.quirks.lists_hide_scroll_position => {
            super::table::has_rows(app, &node.object).await.then_some(())?;
            app.related(&node.object, TABLE, "GetAccessibleAt", (0, 0)).await?
        }
        Role::DocumentWeb => app.child(&node.object, 0).await?,
        _ => return None,
    };
    Some(f64::from(node.extents?.top) - f64::from(app.extents(&first).await?.top))
}

fn icon_name(address: &str) -> String {
    let path = address.split(['?', '#']).next().filter(|path| !path.starts_with("data:")).unwrap_or_default();
    std::path::Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into()
}

struct Concealed;

async fn field_text(reader: &Reader<'_>, node: &Basics) -> Result<Option<(String, bool)>, Concealed> {
    let (app, object) = (reader.app, &node.object);
    let room = reader.options.value_chars.max(1);
    let text = app.text(object, room).await;
    if let Some((content, _)) =
        text.as_ref().filter(|_| app.quirks.reveals_masked_text && !node.states.has(State::MultiLine))
    {
        // The field's line is what is drawn, so it consists of dots if the text is masked.
        let drawn: Option<(String, i32, i32)> =
            app.call(object, TEXT, "GetStringAtOffset", (0, LINE_GRANULARITY)).await;
        let drawn = drawn.map(|(line, ..)| line).unwrap_or_default();
        let is_masked =
            drawn.chars().next().is_none_or(|mask| !mask.is_alphanumeric() && drawn.chars().all(|c| c == mask));
        if is_masked && !drawn.starts_with(content.as_str()) {
            return Err(Concealed);
        }
    }
    let Some((text, was_cut)) = text else { return Ok(None) };
    let mut text = with_children(app, object, text, room, MAX_EMBEDDING_DEPTH).await;
    let was_cut = deskglove_model::text::truncate(&mut text, room) || was_cut;
    Ok(Some((text, was_cut)))
}

/// Returns the name of the item that a combo box has selected, unless that item has none or is a whole submenu.
async fn own_selection(app: &App, combo: &Object) -> Option<(String, bool)> {
    let Some(item) = app.related(combo, SELECTION, "GetSelectedChild", (0,)).await else {
        return Some(Default::default());
    };
    let (name, parts) = tokio::join!(app.name(&item), app.child_count(&item));
    (!name.is_empty() && parts == 0).then_some((name, false))
}

async fn chosen_option(reader: &Reader<'_>, node: &Basics) -> Option<(String, bool)> {
    let app = reader.app;
    if node.states.has(State::Editable) {
        return app.text(&node.object, reader.options.value_chars).await;
    }
    if let Some(list) = app.child(&node.object, 0).await
        && app.role(&list).await == Role::Menu
    {
        let Some(option) = app.related(&list, SELECTION, "GetSelectedChild", (0,)).await else {
            return Some(Default::default());
        };
        return Some((app.name(&option).await, false));
    }
    // A box that a page has built shows its value as its content.
    let (text, was_cut) = app.text(&node.object, reader.options.value_chars).await?;
    let text = with_children(app, &node.object, text, MAX_NAME_CHARS, MAX_EMBEDDING_DEPTH).await;
    Some((text.replace(EMBEDDED, "").trim().into(), was_cut))
}

/// Fills in the text of children. A rich text field has U+FFFC in place of each child that is more than text.
fn with_children<'a>(app: &'a App, object: &'a Object, text: String, room: usize, depth: u32) -> BoxFuture<'a, String> {
    async move {
        if !text.contains(EMBEDDED) || depth == 0 {
            return text;
        }
        let children = app.children(object).await;
        let parts = children.iter().take(MAX_EMBEDDED).map(|child| async move {
            let role = Some(app.role(child).await).filter(|role| *role != Role::Static)?;
            let (own, _) = app.text(child, room).await.unwrap_or_default();
            let is_block =
                matches!(role, Role::Paragraph | Role::Section | Role::Heading | Role::List | Role::ListItem);
            Some((with_children(app, child, own, room, depth - 1).await, is_block))
        });
        let mut parts = join_all(parts).await.into_iter().flatten();
        let mut runs = text.split(EMBEDDED);
        let mut whole = runs.next().unwrap_or_default().to_owned();
        let mut line_is_open = !whole.is_empty();
        for run in runs {
            let (part, is_block) = parts.next().unwrap_or((EMBEDDED.into(), false));
            whole.extend((is_block && line_is_open).then_some('\n'));
            whole.push_str(if is_block { part.strip_suffix('\n').unwrap_or(&part) } else { &part });
            whole.extend((is_block && !run.is_empty()).then_some('\n'));
            whole.push_str(run);
            line_is_open = true;
        }
        whole
    }
    .boxed()
}

async fn hint(reader: &Reader<'_>, node: &Basics) -> String {
    let description: String = reader.app.property(&node.object, ACCESSIBLE, "Description").await.unwrap_or_default();
    if description.is_empty() && matches!(node.role, Role::Text | Role::Entry | Role::PasswordText) {
        return reader.app.attributes(&node.object).await.remove("placeholder-text").unwrap_or_default();
    }
    description
}
