//! Finds rows and cells through a table's own interface, which also reaches those that no tree lists.

use super::app::{App, Object, TABLE};
use super::reader::WHOLE_SUBTREE;
use super::roots::Roots;
use super::table::{cell, cell_text, size};
use super::tree::read_tree;
use crate::{Budget, Crossing, TreeOptions, View};
use atspi_common::Role;
use deskglove_model::Result;
use deskglove_model::cells::{MAX_CELLS, parse_cell};
use deskglove_model::grid::{Cells, Line};
use deskglove_model::text::looks_the_same;
use futures_util::future::join_all;

const MAX_COLUMNS: i32 = 200;
const MAX_FOUND_ROWS: usize = 20;
/// A sheet has no end, so a text is looked for only in so many of its first rows and columns.
const SEARCHED_IN_A_SHEET: (i32, i32) = (300, 10);
const HEADERS_IN_A_SHEET: (i32, i32) = (5, 52);

struct Table<'a> {
    app: &'a App,
    object: &'a Object,
    is_sheet: bool,
    rows: i32,
    /// The row of a sheet in which the column was found by its text.
    header_row: Option<i32>,
    /// The app's numbers of the columns that show, from left to right.
    columns: Vec<i32>,
}

impl Table<'_> {
    async fn header(&self, method: &str, number: i32) -> Option<Object> {
        self.app.related(self.object, TABLE, method, (number,)).await
    }

    async fn header_text(&self, method: &str, number: i32) -> String {
        match self.header(method, number).await {
            Some(header) => self.app.name(&header).await,
            None => String::new(),
        }
    }

    /// A toolkit may go on counting the rows and columns that its app has hidden, whose cells then have no size.
    async fn place(&self, position: (i32, i32)) -> Option<i32> {
        if !self.app.quirks.scrolled_rows_claim_to_be_hidden {
            return Some(position.1);
        }
        let extents = self.app.extents(&cell(self.app, self.object, position).await?).await?;
        (!extents.is_empty()).then_some(extents.left)
    }

    /// Keeps the columns that show, in the order into which a person may have dragged them.
    async fn arrange_columns(&mut self) {
        for row in 0..self.rows.min(MAX_COLUMNS) {
            let places = join_all(self.columns.iter().map(|column| self.place((row, *column)))).await;
            let mut placed: Vec<_> =
                places.into_iter().zip(&self.columns).filter_map(|(left, own)| Some((left?, *own))).collect();
            if !placed.is_empty() {
                placed.sort_unstable();
                self.columns = placed.into_iter().map(|(_, column)| column).collect();
                return;
            }
        }
    }

    /// Returns the app's numbers of those among the first `count` rows that show.
    async fn shown_rows(&self, count: i32) -> Vec<i32> {
        let shows = async |row| self.place((row, *self.columns.first()?)).await.map(|_| row);
        join_all((0..count).map(shows)).await.into_iter().flatten().collect()
    }

    async fn has_text(&self, row: i32, text: &str) -> bool {
        let columns =
            self.columns.iter().take(if self.is_sheet { SEARCHED_IN_A_SHEET.1 } else { MAX_COLUMNS } as usize);
        let read =
            async |column: &i32| Some(cell_text(self.app, &cell(self.app, self.object, (row, *column)).await?).await);
        // Many tables number their rows in their headers, which would make each number in a cell a second match.
        let header = match self.is_sheet || text.trim().parse::<u64>().is_ok() {
            true => None,
            false => Some(self.header_text("GetRowHeader", row).await),
        };
        join_all(columns.map(read)).await.into_iter().flatten().chain(header).any(|own| looks_the_same(&own, text))
    }

    /// Returns the first of a sheet's top rows that has `name` in a cell, with its texts.
    async fn row_of_headers(&self, name: &str) -> Option<(i32, Vec<String>)> {
        let (rows, columns) = HEADERS_IN_A_SHEET;
        let text = async |place| match cell(self.app, self.object, place).await {
            Some(cell) => cell_text(self.app, &cell).await,
            None => String::new(),
        };
        for row in 0..rows {
            let texts = join_all((0..columns).map(|column| text((row, column)))).await;
            if texts.iter().any(|own| looks_the_same(own, name)) {
                return Some((row, texts));
            }
        }
        None
    }

    /// Returns the app's numbers of the rows that are meant, and the reason why that may not be known.
    async fn rows_named(&self, Crossing { row, column }: &Crossing) -> (Vec<i32>, Option<String>) {
        let as_headed = |number: usize| Vec::from_iter(i32::try_from(number).ok().and_then(|own| own.checked_sub(1)));
        let affordable = match self.is_sheet {
            true => SEARCHED_IN_A_SHEET.0,
            false => MAX_CELLS as i32 / self.columns.len().max(1) as i32,
        };
        let (found, searched) = match row {
            Line::Number(number) if self.header_row.is_some() => {
                let below = |header: i32| i32::try_from(*number).ok()?.checked_add(header + 1);
                (Vec::from_iter(self.header_row.and_then(below)), self.rows)
            }
            // Beside a column's letter, a number is the one that heads the row, as in B2.
            Line::Number(number) if self.is_sheet && matches!(column, Some(Line::Text(_))) => {
                (as_headed(*number), self.rows)
            }
            Line::Text(text) if self.is_sheet && text.parse::<usize>().is_ok() => {
                (as_headed(text.parse().unwrap_or_default()), self.rows)
            }
            Line::Number(number) if !self.app.quirks.scrolled_rows_claim_to_be_hidden => {
                (Vec::from_iter(i32::try_from(*number).ok()), self.rows)
            }
            Line::Number(number) => {
                let (mut shown, mut searched) = (Vec::new(), 0);
                while shown.len() <= *number && searched < self.rows.min(MAX_CELLS as i32) {
                    searched = (searched * 2).max((*number).min(MAX_CELLS as usize) as i32 + 1).min(self.rows);
                    shown = self.shown_rows(searched).await;
                }
                (Vec::from_iter(shown.get(*number).copied()), searched)
            }
            Line::Text(text) => {
                let shown = self.shown_rows(self.rows.min(affordable)).await;
                let has_it = join_all(shown.iter().map(|row| self.has_text(*row, text))).await;
                (shown.into_iter().zip(has_it).filter_map(|(row, has_it)| has_it.then_some(row)).collect(), affordable)
            }
        };
        // A row further down may have the same text, so a text that was found is no proof either.
        let is_open = searched < self.rows && (found.is_empty() || (matches!(row, Line::Text(_)) && !self.is_sheet));
        let found = found.into_iter().filter(|row| *row < self.rows).take(MAX_FOUND_ROWS).collect();
        (found, is_open.then(|| format!("only the first {searched} rows of the table were searched")))
    }
}

/// Returns `None` for a list or a page's table, whose rows are found in its tree.
pub async fn read(
    roots: &Roots,
    view: &View,
    object: &Object,
    at: &Crossing,
    options: TreeOptions,
    budget: &Budget,
) -> Result<Option<Cells>> {
    let (app, path) = (&*roots.app, roots.path_to(object.clone(), view).await?);
    let lies_in = |role| path.iter().any(|(node, _)| node.role == role);
    let Some((rows, columns)) = size(app, object).await.filter(|_| !lies_in(Role::DocumentWeb)) else {
        return Ok(None);
    };
    if rows == 0 {
        return Ok(Some(Cells::default()));
    }
    let is_sheet = lies_in(Role::DocumentSpreadsheet);
    let mut table =
        Table { app, object, is_sheet, rows, header_row: None, columns: (0..columns.min(MAX_COLUMNS)).collect() };
    table.arrange_columns().await;
    // Swing describes all headers with one object, so each is read before the next is asked for.
    let mut headers = Vec::new();
    for column in table.columns.iter().filter(|_| !is_sheet) {
        headers.push(table.header_text("GetColumnHeader", *column).await);
    }
    // A single letter always means the column that it heads, whereas "ID" or "Qty" is more likely a cell's text.
    if let (Some(Line::Text(name)), true) = (&at.column, is_sheet)
        && name.len() > 1
        && let Some((row, texts)) = table.row_of_headers(name).await
    {
        (table.header_row, headers) = (Some(row), texts);
    }
    let chosen: Vec<i32> = match (&at.column, is_sheet && table.header_row.is_none()) {
        (None, true) => (0..SEARCHED_IN_A_SHEET.1).collect(),
        (None, false) => table.columns.clone(),
        (Some(Line::Number(number)), true) => Vec::from_iter(i32::try_from(*number).ok()),
        (Some(Line::Text(letters)), true) => {
            let is_letters = letters.chars().all(|letter| letter.is_ascii_alphabetic());
            Vec::from_iter(parse_cell(&format!("{letters}1")).filter(|_| is_letters).map(|(_, column)| column))
        }
        (Some(column), false) => column.among(&headers).into_iter().map(|position| table.columns[position]).collect(),
    };
    let ((named, incomplete), mut found) = (table.rows_named(at).await, Vec::new());
    for row in named {
        let mut trees = Vec::new();
        for column in chosen.iter().filter(|column| **column < columns) {
            if let Some(cell) = cell(app, object, (row, *column)).await {
                trees.push(read_tree(roots, view, Some(cell), options, WHOLE_SUBTREE, budget).await?.controls);
            }
        }
        found.extend(if at.column.is_some() { trees } else { vec![trees.concat()] });
    }
    app.ensure_connected().map(|()| Some(Cells { found, headers, incomplete }))
}
