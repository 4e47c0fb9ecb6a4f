//! Finds rows and cells by their numbers or headers, in a table whose tree holds all of them.

use crate::control::{Markup, descendants};
use crate::text::{looks_the_same, quoted};
use crate::{Control, ControlType};
use serde::{Deserialize, Serialize};
use std::fmt;

/// A row or a column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Line {
    /// It counts from 0, and headers do not count.
    Number(usize),
    /// A column's header. A row is also named by the text of any of its cells.
    Text(String),
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => f.write_str(&quoted(text)),
        }
    }
}

impl Line {
    /// Returns the positions of the columns that this names, among those with these headers.
    pub fn among(&self, headers: &[String]) -> Vec<usize> {
        let is_meant = |position: &usize| match self {
            Self::Number(number) => number == position,
            Self::Text(text) => looks_the_same(text, &headers[*position]),
        };
        (0..headers.len()).filter(is_meant).collect()
    }
}

/// What a table has in a row, or in one column of that row.
#[derive(Default)]
pub struct Cells {
    /// For each row that fits, the trees of the cell or of the whole row.
    pub found: Vec<Vec<Control>>,
    pub headers: Vec<String>,
    /// The reason why another row may be the one that is meant.
    pub incomplete: Option<String>,
}

pub fn is_table(control: &Control) -> bool {
    control.internal.grid || matches!(control.control_type, ControlType::Table | ControlType::DataGrid)
}

/// Whether a control may have rows, with or without columns.
pub fn has_rows(control: &Control) -> bool {
    is_table(control) || matches!(control.control_type, ControlType::List | ControlType::Tree)
}

/// A control, followed by its descendants.
type Branch<'a> = &'a [Control];

fn children(branch: Branch<'_>) -> impl Iterator<Item = Branch<'_>> {
    let mut rest = branch.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        rest.first()?;
        rest.split_off(..=descendants(rest, 0).len())
    })
}

fn is_header(branch: Branch) -> bool {
    branch[0].control_type == ControlType::HeaderItem
}

fn text_of(branch: Branch<'_>) -> &str {
    branch.iter().map(|part| part.name.as_str()).find(|name| !name.trim().is_empty()).unwrap_or_default()
}

/// Whether `text` is shown in the branch. The rows of a table or tree within it do not count.
fn shows(branch: Branch, text: &str) -> bool {
    let own = &branch[0];
    let is_nested = |part: Branch| has_rows(&part[0]) || part[0].control_type == ControlType::TreeItem;
    [Some(own.name.as_str()), own.value.as_deref()].into_iter().flatten().any(|own| looks_the_same(own, text))
        || children(branch).any(|part| !is_nested(part) && shows(part, text))
}

/// Whether the middle of `inner` lies in the columns of `outer`.
fn spans(outer: Branch, inner: Branch) -> bool {
    let rects = outer[0].rect.zip(inner[0].rect);
    rects.is_some_and(|(outer, inner)| (outer.left..outer.right).contains(&inner.center().x))
}

struct Row<'a> {
    /// A table may hold its cells directly, and then a row is only cells that lie side by side.
    whole: Option<Branch<'a>>,
    cells: Vec<Branch<'a>>,
}

#[derive(Default)]
struct Layout<'a> {
    headers: Vec<Branch<'a>>,
    rows: Vec<Row<'a>>,
}

/// The children of a row, without the boxes that only wrap them all.
fn cells_of(row: Branch<'_>) -> Vec<Branch<'_>> {
    let cells: Vec<_> = children(row).filter(|cell| !cell[0].internal.hidden).collect();
    match cells[..] {
        [only] if only[0].control_type == ControlType::Pane && only.len() > 1 => cells_of(only),
        _ => cells,
    }
}

impl<'a> Layout<'a> {
    /// A header that has others below it names a group of columns, and gives way to them. One that has none reaches down
    /// through this row.
    fn add_header_row(&mut self, cells: Vec<Branch<'a>>) {
        let is_covered = |upper: &Branch| upper[0].rect.is_none() || cells.iter().any(|lower| spans(upper, lower));
        self.headers.retain(|upper| !is_covered(upper));
        let is_mixed = !self.headers.is_empty();
        self.headers.extend(cells);
        if is_mixed {
            self.headers.sort_by_key(|header| header[0].rect.map(|rect| rect.left));
        }
    }

    fn add(&mut self, holder: Branch<'a>) {
        for part in children(holder).filter(|part| !part[0].internal.hidden) {
            let (top, cells) = (&part[0], cells_of(part));
            let is_row = top.is_row() || top.internal.markup == Some(Markup::Row);
            let is_bare_cell = top.control_type == ControlType::DataItem && cells.is_empty();
            // A row of headers may have an empty cell in its corner.
            let heads = |cell: &Branch| is_header(cell) || text_of(cell).is_empty() && cell.len() == 1;
            // GTK 4's headers are plain boxes in a first row, where every other row has cells.
            let has_titles = top.internal.markup == Some(Markup::Row)
                && !top.internal.in_page
                && cells.iter().all(|cell| matches!(cell[0].control_type, ControlType::Pane | ControlType::Group));
            if is_header(part) {
                self.headers.push(part);
            } else if has_titles && self.rows.is_empty() {
                self.headers = cells;
            } else if is_row && cells.iter().any(|cell| is_header(cell)) && cells.iter().all(heads) {
                if self.rows.is_empty() {
                    self.add_header_row(cells);
                }
            } else if is_bare_cell {
                let top_of = |cell: Branch| cell[0].rect.map(|rect| rect.top);
                match self.rows.last_mut().filter(|row| row.whole.is_none() && top_of(row.cells[0]) == top_of(part)) {
                    Some(row) => row.cells.push(part),
                    None => self.rows.push(Row { whole: None, cells: vec![part] }),
                }
            } else if is_row {
                self.rows.push(Row { whole: Some(part), cells });
                if top.control_type == ControlType::TreeItem {
                    self.add(part);
                }
            } else if top.control_type != ControlType::ScrollBar {
                self.add(part);
            }
        }
    }

    /// A cell may span several columns or rows, so where a row has more or fewer cells than there are headers, the cell
    /// is the one below its header.
    fn cells_in(&self, row: &Row<'a>, column: &Line, headers: &[String]) -> Vec<Branch<'a>> {
        // Without headers, the row with the most cells shows where the columns are.
        let widest = || self.rows.iter().map(|own| &own.cells).max_by_key(|cells| cells.len()).unwrap_or(&row.cells);
        let (columns, positions) = match column {
            Line::Number(number) if headers.is_empty() => (widest(), vec![*number]),
            _ => (&self.headers, column.among(headers)),
        };
        let below = |position: usize| match columns.get(position) {
            None => Vec::new(),
            Some(_) if row.cells.len() == columns.len() => vec![row.cells[position]],
            Some(top) => row.cells.iter().copied().filter(|cell| spans(cell, top) || spans(top, cell)).collect(),
        };
        positions.into_iter().flat_map(below).collect()
    }
}

/// Looks in `table`, which is a table or list with all its descendants.
pub fn find(table: &[Control], row: &Line, column: Option<&Line>) -> Cells {
    let mut layout = Layout::default();
    layout.add(table);
    let headers: Vec<_> = layout.headers.iter().map(|header| text_of(header).to_owned()).collect();
    let is_meant = |(position, own): &(usize, &Row)| match row {
        Line::Number(number) => number == position,
        Line::Text(text) => own.whole.iter().chain(&own.cells).any(|part| shows(part, text)),
    };
    let mut found = Vec::new();
    for (_, own) in layout.rows.iter().enumerate().filter(is_meant) {
        match column {
            Some(column) => found.extend(layout.cells_in(own, column, &headers).into_iter().map(<[_]>::to_vec)),
            None => found.push(own.whole.map_or_else(|| own.cells.concat(), <[_]>::to_vec)),
        }
    }
    let is_unplaced = layout.rows.iter().any(|own| own.whole.is_none() && own.cells[0][0].rect.is_none());
    let unplaced = is_unplaced.then(|| "its cells have no positions, by which their rows would be told".into());
    // A row that is named by its text is that row, whatever others there are.
    let omitted = table.iter().find_map(|part| part.omitted.clone());
    let omitted = omitted.filter(|_| found.is_empty() || matches!(row, Line::Number(_)));
    Cells { found, headers, incomplete: unplaced.or(omitted) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControlType::*;
    use crate::Rect;
    use crate::control::sample;

    /// Each cell is its text and how many columns it spans. The first row holds the headers.
    fn table(rows: &[&[(&str, i32)]]) -> Vec<Control> {
        let mut controls = vec![sample(0, Table, "")];
        for (number, cells) in (0..).zip(rows) {
            let (mut row, mut left) = (sample(1, Group, ""), 0);
            row.internal.markup = Some(Markup::Row);
            controls.push(row);
            for (text, span) in *cells {
                let cell = sample(2, if number == 0 { HeaderItem } else { DataItem }, text);
                controls.push(Control { rect: Some(Rect::at(left, number * 20, span * 50, 20)), ..cell });
                left += span * 50;
            }
        }
        controls
    }

    fn names(table: &[Control], row: Line, column: Line) -> Vec<String> {
        find(table, &row, Some(&column)).found.into_iter().map(|cell| cell[0].name.clone()).collect()
    }

    #[test]
    fn a_cell_is_found_under_its_header_though_another_spans_two_columns() {
        let orders = table(&[
            &[("Item", 1), ("Count", 1), ("Sum", 1)],
            &[("Tea", 1), ("2", 1), ("8", 1)],
            &[("Total", 2), ("9", 1)],
        ]);
        assert_eq!(names(&orders, Line::Number(0), Line::Number(1)), ["2"]);
        assert_eq!(names(&orders, Line::Text("Total".into()), Line::Text("Sum".into())), ["9"]);
        assert!(names(&orders, Line::Number(2), Line::Number(0)).is_empty());
    }

    #[test]
    fn the_columns_of_a_header_of_two_rows_are_its_lowest_cells() {
        let mut sales = table(&[
            &[("Item", 1), ("2025", 2)],
            &[("", 1), ("Count", 1), ("Sum", 1)],
            &[("Tea", 1), ("2", 1), ("8", 1)],
        ]);
        sales.remove(5);
        sales[5..7].iter_mut().for_each(|cell| cell.control_type = HeaderItem);
        assert_eq!(names(&sales, Line::Number(0), Line::Number(1)), ["2"]);
        assert_eq!(names(&sales, Line::Number(0), Line::Text("Item".into())), ["Tea"]);
    }

    #[test]
    fn rows_are_not_counted_in_a_table_that_has_made_only_some() {
        let mut long = table(&[&[("Item", 1)], &[("Tea", 1)]]);
        long[0].omitted = Some("most rows".into());
        assert!(find(&long, &Line::Number(0), None).incomplete.is_some());
        assert!(find(&long, &Line::Text("Tea".into()), None).incomplete.is_none());
    }
}
