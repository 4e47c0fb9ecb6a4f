//! Reads whole documents, pages and cell ranges.

use crate::Agent;
use crate::look::{MAX_VISITED, WHOLE_VALUE_CHARS, tree_options};
use deskglove_model::cells::CellRange;
use deskglove_model::control::{Markup, SourceId, Tree, descendants};
use deskglove_model::grid::is_table;
use deskglove_model::ocr::{in_reading_order, page_text};
use deskglove_model::protocol::act::USUAL_PATIENCE_MS;
use deskglove_model::protocol::observe::{Content, KnownControl, Read, Source};
use deskglove_model::{Advice, Code, Control, ControlType, Error, Result, document, text};
use deskglove_platform::{Budget, TreeOptions, View};

impl Agent {
    pub(crate) fn read(&self, request: &Read, budget: &Budget) -> Result<Content> {
        if let Some(elements) = &request.elements {
            return self.read_elements(
                request.source.window(),
                elements,
                request.timeout_ms.unwrap_or(USUAL_PATIENCE_MS),
                budget,
            );
        }
        let suits =
            |control: &Control| if request.range.is_some() { is_table(control) } else { control.value.is_some() };
        let (list, known);
        let window = match &request.source {
            Source::Window(wanted) => {
                (list, known) = (self.desktop.windows.list()?, None);
                list.resolve(*wanted)?
            }
            Source::Control(wanted) => {
                let found =
                    self.patiently(wanted, request.timeout_ms, budget, || self.identify(wanted, suits, budget))?;
                list = self.desktop.windows.list()?;
                let window = self.window_holding(&list, &found)?;
                known = Some(found);
                window
            }
        };
        self.check_responding(window, budget)?;
        let view = self.view(&list, window)?;
        match &request.range {
            Some(range) => self.read_cells(&view, known.as_ref(), range, budget),
            None if known.as_ref().is_some_and(|known| known.source == SourceId::Pixels) => {
                self.read_pixels(&view, known.as_ref(), None, budget)
            }
            None => {
                let described = self.with_ocr(Some(false));
                let page = known.is_none().then(|| described.read_page(&view, budget)).flatten();
                match (page.map_or_else(|| described.read_text(&view, known.as_ref(), budget), Ok), self.sources.ocr) {
                    (Ok(Content::Text { text, .. }), Some(true)) => {
                        self.read_pixels(&view, known.as_ref(), Some(text), budget)
                    }
                    (Err(error), None | Some(true)) if error.code == Code::Unsupported && known.is_none() => {
                        self.read_pixels(&view, None, None, budget)
                    }
                    (content, _) => content,
                }
            }
        }
    }

    /// Reads the text in the pixels of a window or of one control. `described` is what its tree says, which comes first.
    fn read_pixels(
        &self,
        view: &View,
        known: Option<&KnownControl>,
        described: Option<String>,
        budget: &Budget,
    ) -> Result<Content> {
        let area = known.map(|known| self.relocate(view, known, 0, budget)).transpose()?.map(|control| control.rect);
        let Tree { controls, incomplete } = self.with_ocr(Some(true)).tree(view, None, tree_options(false), budget)?;
        let is_meant = |text: &&Control| {
            area.is_none_or(|area| area.zip(text.rect).is_some_and(|(area, text)| area.contains(text.center())))
        };
        // An open menu's lines are not those of the window behind it.
        let seen = [false, true].map(|in_popup| {
            let texts = controls.iter().filter(is_meant).filter(|text| text.internal.in_popup == in_popup);
            page_text(&in_reading_order(texts.filter_map(|text| text.internal.phrase.clone()).collect()))
        });
        let parts: Vec<_> = described.into_iter().chain(seen).filter(|part| !part.is_empty()).collect();
        let omitted = controls.first().filter(|top| top.is_seen()).and_then(|top| top.omitted.as_deref());
        let why = || {
            format!("text in pixels may be misread; left out is {}", omitted.unwrap_or("any that was not recognised"))
        };
        Ok(Content::Seen { text: parts.join("\n\n"), incomplete: incomplete.unwrap_or_else(why) })
    }

    fn read_cells(
        &self,
        view: &View,
        known: Option<&KnownControl>,
        range: &CellRange,
        budget: &Budget,
    ) -> Result<Content> {
        let table = match known {
            Some(known) if matches!(known.control_type, ControlType::Table | ControlType::DataGrid) => {
                self.relocate(view, known, 0, budget)?
            }
            _ => {
                let tree = self.tree(view, known.map(KnownControl::address), tree_options(false), budget)?;
                only_table(tree.controls)?
            }
        };
        Ok(Content::Cells { range: range.clone(), rows: self.sources.cells(view, &table, range, budget)? })
    }

    fn read_text(&self, view: &View, known: Option<&KnownControl>, budget: &Budget) -> Result<Content> {
        let root = match known {
            Some(known) => Some(self.relocate(view, known, 0, budget)?),
            None => main_document(view, &self.tree(view, None, tree_options(false), budget)?.controls).cloned(),
        };
        let options = TreeOptions {
            offscreen: root.is_some(),
            max_visited: 5 * MAX_VISITED,
            value_chars: WHOLE_VALUE_CHARS,
            markup: true,
            ..Default::default()
        };
        let tree = self.tree(view, root.as_ref().map(Control::address), options, budget)?;
        let Some(top) = tree.controls.first() else {
            return Err(Error::new(Code::StaleElement, "the control vanished while it was read"));
        };
        if top.password {
            return Err(Error::new(
                Code::NotAllowed,
                format!("{} holds a secret, which is never read out", top.describe()),
            )
            .next(Advice::JudgePasswordByOutcome));
        }
        let mut text = top.value.clone().unwrap_or_else(|| document::render(&tree.controls));
        let was_cut =
            text::truncate(&mut text, WHOLE_VALUE_CHARS) || tree.controls.iter().any(|control| control.value_truncated);
        let incomplete = was_cut.then(|| format!("only the first {WHOLE_VALUE_CHARS} characters were read"));
        let omitted = tree.controls.iter().find_map(|control| control.omitted.clone());
        Ok(Content::Text {
            text,
            source: top.describe(),
            incomplete: incomplete.or(omitted).or(tree.incomplete.clone()),
        })
    }
}

/// Returns the page or editor that fills most of a window. A sheet does not count, since it is read only as far as it
/// shows.
fn main_document<'a>(view: &View, controls: &'a [Control]) -> Option<&'a Control> {
    let area = |control: &Control| match control.internal.unplaced && control.on_screen() {
        true => control.internal.viewport.area(),
        false => control.visible_rect().map_or(0, |rect| rect.area()),
    };
    let is_document = |(position, control): &(usize, &Control)| {
        control.internal.markup == Some(Markup::Page)
            || (control.internal.multiline && !descendants(controls, *position).iter().any(is_table))
    };
    let documents = controls.iter().enumerate().filter(is_document).map(|(_, control)| control);
    documents
        .rev()
        .max_by_key(|control| area(control))
        .filter(|control| area(control) * 5 >= view.window.content.area() * 2)
}

fn only_table(mut controls: Vec<Control>) -> Result<Control> {
    controls.retain(is_table);
    match (controls.pop(), controls.len()) {
        (Some(table), 0) => Ok(table),
        (Some(_), others) => {
            Err(Error::new(Code::AmbiguousTarget, format!("{} tables are on screen there", others + 1))
                .next(Advice::ChooseOneTable))
        }
        (None, _) => {
            Err(Error::new(Code::NoControl, "no table or sheet is on screen there").next(Advice::ReadWithoutRange))
        }
    }
}
