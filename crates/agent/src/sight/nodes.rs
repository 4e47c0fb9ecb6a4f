//! Turns the phrases of a page into controls, and finds each again by its id.
//!
//! Pixels have no identity. So an id is made of a text's hash and its place, and it names whatever reads the same there.

use super::field::{self, Field};
use super::page::{Layer, Page};
use deskglove_model::control::{SourceId, Tree};
use deskglove_model::live::digest;
use deskglove_model::ocr::{Phrase, lookalike};
use deskglove_model::text::{as_it_looks, likeness};
use deskglove_model::{Advice, Code, Control, ControlAction, ControlType, Error, Point, Rect, Result};
use deskglove_platform::View;
use std::collections::HashMap;

const FIELD_PREFIX: &str = "field of ";
/// A pressed button or a highlight may shift its text by this much.
const JITTER: i32 = 2;
/// A text that is this like the name of the control that it lies in is that name, slightly misread.
const SAME_NAME: f64 = 0.7;

fn folded(text: &str) -> String {
    as_it_looks(text).chars().filter(|c| !" .".contains(*c)).map(lookalike).flat_map(char::to_lowercase).collect()
}

/// A text stays the same control through what fonts leave open: its spaces, I or l, and the length of an ellipsis.
fn identity(text: &str) -> u64 {
    digest(as_it_looks(text).trim_end_matches('.').replace(' ', "").replace('I', "l"))
}

fn node(id: String, control_type: ControlType, name: String) -> Control {
    let mut control = Control { source: SourceId::Pixels, id, control_type, name, enabled: true, ..Control::default() };
    (control.depth, control.internal.framework) = (1, SourceId::Pixels.name().to_owned().into());
    control
}

fn root(view: &View, page: &Page) -> Control {
    let window = &view.window;
    let omitted = match &page.cover {
        Some(cover) => format!("what lies under {}, and any text that was not recognised", cover.describe()),
        None => "all that is no text, and any text that was not recognised".into(),
    };
    let own = node(window.handle.to_string(), ControlType::Window, window.title.clone());
    let mut root = Control { depth: 0, rect: Some(window.content), omitted: Some(omitted), ..own };
    view.place(&mut root);
    root
}

/// `row` tells the phrase from others that read the same, such as the button that each row of a list has.
pub fn text_node(view: &View, phrase: &Phrase, row: u64) -> Control {
    let (rect, name) = (phrase.rect(), phrase.text());
    let Point { x, y } = rect.center();
    let id = format!("{} {} {row} {x} {y}", view.window.handle, identity(&name));
    let mut control = Control { rect: Some(rect), ..node(id, ControlType::Text, name) };
    control.doubtful = !phrase.0.iter().all(|word| word.is_sure());
    (control.internal.viewport, control.internal.phrase) = (view.screen, Some(phrase.clone()));
    control
}

fn row_of(line: &[Phrase]) -> u64 {
    digest(line.iter().map(|phrase| identity(&phrase.text())).collect::<Vec<_>>())
}

pub fn tree(page: &Page, view: &View) -> Tree {
    let mut controls = vec![root(view, page)];
    for Layer { lines, is_popup, .. } in &page.layers {
        let mut counts = HashMap::<u64, usize>::new();
        lines.iter().flatten().for_each(|phrase| *counts.entry(identity(&phrase.text())).or_default() += 1);
        for line in lines {
            let row = row_of(line);
            for phrase in line {
                let mut text = text_node(view, phrase, if counts[&identity(&phrase.text())] > 1 { row } else { 0 });
                text.internal.in_popup = *is_popup;
                controls.push(text);
            }
        }
    }
    Tree { controls, incomplete: page.incomplete.clone() }
}

fn find_text<'a>(page: &'a Page, id: &str) -> Option<(&'a Layer, &'a Phrase)> {
    let [_, hash, row, x, y] = id.split(' ').collect::<Vec<_>>()[..] else { return None };
    let (hash, row, middle): (u64, u64, _) =
        (hash.parse().ok()?, row.parse().ok()?, Point { x: x.parse().ok()?, y: y.parse().ok()? });
    let is_it = |phrase: &&Phrase| {
        Rect::around(middle, JITTER + phrase.rect().height() / 4).contains(phrase.rect().center())
            && identity(&phrase.text()) == hash
    };
    page.layers.iter().rev().find_map(|layer| {
        let mut lines = layer.lines.iter();
        lines.find_map(|line| line.iter().find(is_it).filter(|_| row == 0 || row_of(line) == row)).map(|at| (layer, at))
    })
}

pub fn find_again(page: &Page, view: &View, id: &str) -> Result<Control> {
    if id == view.window.handle.to_string() {
        return Ok(root(view, page));
    }
    let gone = || Error::new(Code::StaleElement, "that text is no longer seen at its place").next(Advice::ObserveAgain);
    let label_id = id.strip_prefix(FIELD_PREFIX);
    let (layer, phrase) = find_text(page, label_id.unwrap_or(id)).ok_or_else(gone)?;
    let mut control = Control { id: id.into(), ..text_node(view, phrase, 0) };
    control.internal.in_popup = layer.is_popup;
    if label_id.is_none() {
        return Ok(control);
    }
    let Field { rect, face } = field::of(layer, phrase).ok_or_else(|| no_field(&control))?;
    (control.control_type, control.rect, control.internal.face) = (ControlType::Edit, Some(rect), Some(face));
    Ok(Control { actions: vec![ControlAction::SetValue], ..control })
}

fn no_field(text: &Control) -> Error {
    let reason = format!("no field that is sure to take typing is seen at, beside or below {}", text.describe());
    Error::new(Code::UnsupportedPattern, reason).next(Advice::TypeIntoWindow)
}

/// The id of the field that the text with this id labels, or lies in.
pub fn field_for(id: &str) -> String {
    if id.starts_with(FIELD_PREFIX) { id.into() } else { format!("{FIELD_PREFIX}{id}") }
}

/// Whether no control of `tree` tells of the text, and none keeps it secret.
pub fn lacking_in(tree: &[Control], text: &Control) -> bool {
    let (Some(rect), own) = (text.rect, folded(&text.name)) else { return false };
    let holds_it = |control: &&Control| {
        control.control_type != ControlType::Window
            && control.on_screen()
            && control.internal.in_popup == text.internal.in_popup
            && control.rect.is_some_and(|outer| outer.contains(rect.center()))
    };
    let tells_of_it = |control: &Control| {
        let is_its_icon = own.chars().count() <= 2
            && !control.name.is_empty()
            && control.rect.is_some_and(|outer| outer.height() <= 4 * rect.height() + 16);
        let mut texts = [&control.name].into_iter().chain(&control.value).map(|text| folded(text));
        control.password
            || control.value_truncated
            || is_its_icon
            || texts.any(|text| text.contains(&own) || (!text.is_empty() && likeness(&own, &text) > SAME_NAME))
    };
    !tree.iter().filter(holds_it).any(tells_of_it)
}
