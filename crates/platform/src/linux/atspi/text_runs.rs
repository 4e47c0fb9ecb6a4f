//! Makes a node of each run of text in a page, where the browser keeps that text in its parent.

use super::app::States;
use super::app::TEXT;
use super::details::{Details, EMBEDDED};
use super::place::{Basics, Place};
use super::reader::{Accessible, Reader};
use atspi_common::{Role, State};
use deskglove_model::Rect;
use deskglove_model::control::toolkits::Quirks;
use futures_util::future::join_all;

/// Text beyond this many characters of one element is not listed, unless the read asks for longer values.
const MAX_CHARS: usize = 100_000;

/// Returns the id of the node that holds a run, or `None` for the id of anything else.
pub fn holder_of(id: &str) -> Option<&str> {
    Some(id.split_once('@')?.0)
}

/// Whether `node` may hold text that neither its name nor its value shows.
pub fn lie_in(quirks: &Quirks, node: &Basics, place: &Place, child_count: usize) -> bool {
    use Role::*;
    let has_value = matches!(node.role, Text | Entry | PasswordText | SpinButton | Slider | ComboBox | ProgressBar);
    let is_named_by_content =
        matches!(node.role, Link | Heading | Label | TableCell | ColumnHeader | RowHeader | ListItem);
    let is_control = super::roles::takes_clicks(node.role) && !is_named_by_content;
    let name_says_all = is_named_by_content && child_count == 0 && !node.name.is_empty();
    // A browser's own interface is made of the same elements as a page.
    let is_element = place.in_page || (quirks.documents_are_pages && node.role == Section);
    let has_value = has_value || (node.role == DocumentWeb && node.states.has(State::Editable));
    quirks.text_lies_in_parents && is_element && !has_value && !is_control && !name_says_all
}

/// Returns the children of `holder` with its runs of text between them. Its text has a mark in the place of each child,
/// so `children` must also have a place for those that were not read.
pub async fn among(
    reader: &Reader<'_>,
    holder: &Basics,
    place: &Place,
    children: Vec<Option<Accessible>>,
) -> Vec<Accessible> {
    let room = reader.options.value_chars.max(MAX_CHARS);
    let (text, _) = reader.app.text(&holder.object, room).await.unwrap_or_default();
    let mut next_start = 0;
    let runs = text.split(EMBEDDED).map(|run| {
        let start = next_start;
        next_start += length_of(reader.app.quirks, run) + 1;
        read_run(reader, holder, place, start, run)
    });
    let (runs, mut children) = (join_all(runs).await, children.into_iter());
    let mut nodes: Vec<_> = runs.into_iter().flat_map(|run| [run, children.next().flatten()]).flatten().collect();
    nodes.extend(children.flatten());
    nodes
}

fn length_of(quirks: &Quirks, run: &str) -> usize {
    if quirks.pads_wide_characters { run.encode_utf16().count() } else { run.chars().count() }
}

async fn read_run(reader: &Reader<'_>, holder: &Basics, above: &Place, start: usize, run: &str) -> Option<Accessible> {
    let app = reader.app;
    let (from, length) =
        (i32::try_from(start).ok()?, i32::try_from(length_of(app.quirks, run)).ok().filter(|length| *length > 0)?);
    let range = (from, from.checked_add(length)?, app.coordinate_type());
    let extents = app.call(&holder.object, TEXT, "GetRangeExtents", range).await;
    let basics = Basics {
        object: holder.object.clone(),
        role: Role::Static,
        given_role: Role::Static,
        name: run.into(),
        states: States::of(&[State::Enabled, State::Visible, State::Showing]),
        extents: extents.map(|(x, y, width, height)| Rect::at(x, y, width, height)),
    };
    let mut place = above.enter(app, &basics, reader.view).await;
    place.id = Some(format!("{}@{start}", holder.object.id()));
    place.on_screen &= place.rect.is_some();
    Some(Accessible { basics, place, details: Details::default(), child_count: 0, children: Vec::new(), omitted: None })
}
