//! What is read only of the nodes whose role calls for it: text, numbers, labels and ids.

use super::app::{ACCESSIBLE, App, HYPERLINK, Object, Reference, SELECTION, TEXT, VALUE};
use super::hit;
use super::place::{Basics, Place};
use super::reader::Reader;
use super::reply_cache::{self, CallKey};
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::{AutomationIds, ComboValue, Quirks};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use std::collections::HashMap;

const EMBEDDED: char = '\u{fffc}';
const MAX_EMBEDDED: usize = 2000;
const MAX_EMBEDDING_DEPTH: u32 = 6;
const LABELLED_BY: u32 = 2;
const LINE_GRANULARITY: u32 = 3;
const MAX_PARTS_OF_A_BOX: usize = 4;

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
        Some(Self { value: finite(value)?, least: finite(least)?, greatest: finite(greatest)? })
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
    pub link: Option<String>,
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
                // A part of a date has a number and no text.
                SpinButton if place.in_date => Ok(None),
                Text | Entry | SpinButton | Terminal | Editbar => field_text(reader, node).await,
                TableCell if place.in_sheet => Ok(app.text(object, reader.options.value_chars).await),
                ComboBox if app.quirks.combo_value == ComboValue::SelectedOption => {
                    Ok(chosen_option(reader, node).await)
                }
                PasswordText => Err(Concealed),
                _ => Ok(None),
            }
        };
        let number = async {
            let is_numeric = matches!(role, Slider | SpinButton | ProgressBar | LevelBar | ScrollBar | Dial);
            if is_numeric || place.parent_role == ScrollBar { Number::read(app, object).await } else { None }
        };
        let label = async {
            let mut label = String::new();
            if (is_field && nameless) || role == ComboBox {
                label = related_label(app, object).await;
            }
            if label.is_empty() && nameless && role == Text && app.quirks.combo_label_is_on_hidden_twin {
                label = label_of_its_box(app, object).await.unwrap_or_default();
            }
            let is_stock = role == ToggleButton && app.quirks.stock_menu_button_name == Some(&node.name);
            let is_icon = role == ListItem && app.quirks.icons_have_only_descriptions;
            if is_stock || (label.is_empty() && nameless && (is_field || is_button || is_icon)) {
                label = hint(reader, node).await;
            }
            label
        };
        let identity = async {
            let is_mere_layout = role == Filler && nameless && !place.in_page && !reader.options.attributes;
            let has_id = !matches!(role, Static | Separator | TableCell | ScrollBar) && !is_mere_layout;
            if !has_id {
                Default::default()
            } else if place.in_page {
                let mut attributes = app.attributes(object).await;
                (
                    attributes.remove("id").unwrap_or_default(),
                    attributes.get("level").and_then(|level| level.parse().ok()),
                )
            } else if app.quirks.automation_ids == AutomationIds::Absent {
                Default::default()
            } else {
                let id: String = app.property(object, ACCESSIBLE, "AccessibleId").await.unwrap_or_default();
                let is_path = app.quirks.automation_ids == AutomationIds::DottedPath;
                (if is_path { id.rsplit('.').next().unwrap_or_default().into() } else { id }, None)
            }
        };
        let link = async {
            if role == Link && reader.options.markup { app.call(object, HYPERLINK, "GetURI", (0,)).await } else { None }
        };
        let attributes =
            async { if reader.options.attributes { app.attributes(object).await } else { HashMap::new() } };
        let (text, number, label, (automation_id, heading_level), link, attributes) =
            tokio::join!(text, number, label, identity, link, attributes);
        let length = if text.is_err() { app.property::<i32>(object, TEXT, "CharacterCount").await } else { None };
        Self {
            password: text.is_err(),
            password_chars: length.and_then(|length| length.try_into().ok()),
            text: text.unwrap_or_default(),
            number,
            label,
            automation_id,
            heading_level,
            link,
            attributes,
        }
    }

    /// Word processors and some browsers keep a paragraph's text in the paragraph itself.
    pub async fn read_leaf_text(&mut self, reader: &Reader<'_>, node: &Basics, place: &Place) {
        let is_prose = matches!(node.role, Role::Paragraph | Role::Heading | Role::DocumentText);
        if is_prose || (node.role == Role::Section && place.in_page && reader.app.quirks.sections_hold_own_text) {
            self.text = reader.app.text(&node.object, reader.options.value_chars).await;
        }
    }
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

async fn chosen_option(reader: &Reader<'_>, node: &Basics) -> Option<(String, bool)> {
    let app = reader.app;
    if node.states.has(State::Editable) {
        return app.text(&node.object, reader.options.value_chars).await;
    }
    let list = app.child(&node.object, 0).await?;
    Some((app.name(&app.related(&list, SELECTION, "GetSelectedChild", (0,)).await?).await, false))
}

pub async fn labels_of(app: &App, object: &Object) -> Vec<Object> {
    let relations: Vec<(u32, Vec<Reference>)> =
        app.call(object, ACCESSIBLE, "GetRelationSet", ()).await.unwrap_or_default();
    relations
        .into_iter()
        .filter(|(kind, _)| *kind == LABELLED_BY)
        .flat_map(|(_, labels)| labels)
        .map(Into::into)
        .collect()
}

async fn related_label(app: &App, object: &Object) -> String {
    match labels_of(app, object).await.first() {
        Some(label) => app.name(label).await,
        None => String::new(),
    }
}

/// Returns the label of the hidden combo box that lies beside `field`.
async fn label_of_its_box(app: &App, field: &Object) -> Option<String> {
    let parts = app.children(&app.parent(field).await?).await;
    for part in parts.iter().filter(|_| parts.len() <= MAX_PARTS_OF_A_BOX) {
        if app.role(part).await == Role::ComboBox {
            return Some(related_label(app, part).await);
        }
    }
    None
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
