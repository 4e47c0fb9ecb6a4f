//! Tables and lists that are too large to walk.

use super::app::{App, COMPONENT, Object, TABLE};
use super::place::{Basics, Place};
use super::text_runs;
use crate::control_is_gone;
use atspi_common::{Role, State};
use deskglove_model::cells::{CellRange, parse_cell};
use deskglove_model::{Advice, Code, Error, Point, Rect, Result};
use futures_util::future::join_all;

/// This many rows are read beyond those that the probes hit, since a probe can land on a header or a scroll bar.
const ROW_MARGIN: i32 = 2;
const MAX_VISIBLE_ROWS: i32 = 150;
const MAX_VISIBLE_COLUMNS: i32 = 40;
const MAX_CELL_CHARS: usize = 32_767;

/// Returns the numbers of rows and columns, or `None` for a container that is not a table.
pub async fn size(app: &App, table: &Object) -> Option<(i32, i32)> {
    let (rows, columns) = tokio::join!(app.property(table, TABLE, "NRows"), app.property(table, TABLE, "NColumns"));
    rows.zip(columns).filter(|(rows, columns)| *rows >= 0 && *columns > 0)
}

pub async fn cell(app: &App, table: &Object, position: (i32, i32)) -> Option<Object> {
    app.related(table, TABLE, "GetAccessibleAt", position).await
}

/// Returns an id for a row or cell whose object is made anew each time and soon dropped. It is known by its position.
pub async fn row_id(app: &App, holder: &str, row: &Basics, in_sheet: bool) -> Option<String> {
    // A sheet's child indexes overflow, but its cells are named by position.
    let position = match in_sheet {
        true => row.name.split_whitespace().find(|word| parse_cell(word).is_some())?.to_owned(),
        false => app.index_in_parent(&row.object).await?.to_string(),
    };
    Some(format!("{holder}#{position}"))
}

/// Returns the object behind any id. For a run of text, that is the object which holds it.
pub async fn object_of(app: &App, id: &str) -> Result<Object> {
    let mut steps = text_runs::holder_of(id).unwrap_or(id).split('#');
    let mut object = Object::from_id(steps.next().unwrap_or_default())?;
    for step in steps {
        let next = match step.parse() {
            Ok(index) => app.child(&object, index).await,
            Err(_) => cell(app, &object, parse_cell(step).ok_or_else(control_is_gone)?).await,
        };
        object = next.ok_or_else(control_is_gone)?;
    }
    Ok(object)
}

/// Estimates where a row lies that is scrolled away and has no rectangle, from its index and the rectangle of its whole
/// list. That tells which way to scroll, and about how far.
pub async fn estimated_place(app: &App, row: &Object, list: Option<Rect>) -> Option<Rect> {
    let (list, parent) = (list?, app.parent(row).await?);
    let (index, count) = tokio::join!(app.index_in_parent(row), app.child_count(&parent));
    let height = f64::from(list.height()) / f64::from(count.max(1));
    Some(Rect::at(
        list.left,
        list.top.saturating_add((height * f64::from(index?)) as i32),
        list.width(),
        (height as i32).max(1),
    ))
}

/// Qt prints a warning into its app's output if an empty table is asked for a cell or a header.
pub async fn has_rows(app: &App, table: &Object) -> bool {
    app.property::<i32>(table, TABLE, "NRows").await.is_some_and(|rows| rows > 0)
}

/// Returns the lower edge of a table's header, if it shows one above some rows.
pub async fn header_bottom(app: &App, table: &Object) -> Option<i32> {
    has_rows(app, table).await.then_some(())?;
    let header = app.related(table, TABLE, "GetColumnHeader", (0,)).await?;
    let (states, extents) = tokio::join!(app.states(&header), app.extents(&header));
    Some(
        extents
            .filter(|extents| !extents.is_empty() && states.is_some_and(|states| states.has(State::Showing)))?
            .bottom,
    )
}

/// Returns the row and column of the child at a point of the screen.
async fn position_at(app: &App, container: &Object, place: &Place, is_table: bool, point: Point) -> Option<(i32, i32)> {
    let Point { x, y } = place.to_app(point);
    let hit = app.related(container, COMPONENT, "GetAccessibleAtPoint", (x, y, app.coordinate_type())).await?;
    if place.in_sheet {
        // A sheet's child indexes overflow, but its cells are named by position.
        return app.name(&hit).await.split_whitespace().find_map(parse_cell);
    }
    let index = app.index_in_parent(&hit).await?;
    if !is_table {
        return Some((index, 0));
    }
    let (row, column) = tokio::join!(
        app.call(container, TABLE, "GetRowAtIndex", (index,)),
        app.call(container, TABLE, "GetColumnAtIndex", (index,))
    );
    row.zip(column).filter(|(row, column)| *row >= 0 && *column >= 0)
}

fn probes(area: Rect) -> impl Iterator<Item = Point> {
    let rows = [area.top + 2, area.top + 30, area.top + 55, area.center().y, area.bottom - 20, area.bottom - 2];
    let columns = [area.left + 2, area.center().x, area.right - 20, area.right - 2];
    rows.into_iter().flat_map(move |y| columns.map(|x| Point { x, y })).filter(move |point| area.contains(*point))
}

/// Returns the children that may be on screen, and a note on what that leaves out.
pub async fn visible_part(app: &App, node: &Basics, place: &Place, child_count: i32) -> (Vec<Object>, String) {
    let object = &node.object;
    let table_size = size(app, object).await;
    let (rows, columns) = table_size.unwrap_or((child_count, 1));
    let area = if place.on_screen { place.inner_viewport } else { Rect::default() };
    let hits = join_all(probes(area).map(|point| position_at(app, object, place, table_size.is_some(), point))).await;
    let hits: Vec<_> = hits.into_iter().flatten().collect();
    let span = |of: fn(&(i32, i32)) -> i32, margin: i32, count: i32, most: i32| {
        let first = hits.iter().map(of).min().map_or(0, |first| (first - margin).max(0));
        let last = hits.iter().map(of).max().map_or(most, |last| last.saturating_add(margin));
        first..=last.min(count.saturating_sub(1)).min(first.saturating_add(most))
    };
    let (row_margin, column_margin) = if place.in_sheet { (0, 0) } else { (ROW_MARGIN, 1) };
    let range = CellRange {
        rows: span(|hit| hit.0, row_margin, rows, MAX_VISIBLE_ROWS),
        columns: span(|hit| hit.1, column_margin, columns, MAX_VISIBLE_COLUMNS),
    };
    if table_size.is_none() {
        let items = join_all(range.rows.map(|index| app.child(object, index))).await;
        return (items.into_iter().flatten().collect(), format!("of {rows} items, only those on screen are listed"));
    }
    let headed = range.columns.clone().filter(|_| !place.in_sheet);
    let headers = join_all(headed.map(|column| app.related(object, TABLE, "GetColumnHeader", (column,))));
    let (headers, cells) = tokio::join!(headers, join_all(range.cells().map(|position| cell(app, object, position))));
    let listed = if place.in_sheet { "the filled cells" } else { "the cells" };
    let note = if columns == 1 {
        format!("of {rows} rows, only those on screen are listed; the rest can be read by range")
    } else {
        format!(
            "of {rows} rows and {columns} columns, only {listed} on screen (about {range}) are listed; the rest can be read by range"
        )
    };
    (headers.into_iter().chain(cells).flatten().collect(), note)
}

pub async fn cell_text(app: &App, cell: &Object) -> String {
    if app.role(cell).await == Role::PasswordText {
        return String::new();
    }
    // U+FFFC stands for a child, and the cell's name has that child's text.
    if let Some((text, _)) = app.text(cell, MAX_CELL_CHARS).await.filter(|(text, _)| !text.contains('\u{fffc}')) {
        return text;
    }
    let name = app.name(cell).await;
    if !name.is_empty() {
        return name;
    }
    let parts = join_all(app.children(cell).await.iter().map(|part| app.name(part))).await;
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

pub async fn cells(app: &App, table: &Object, range: &CellRange) -> Result<Vec<Vec<String>>> {
    let Some((rows, columns)) = size(app, table).await else {
        return Err(
            Error::new(Code::UnsupportedPattern, "that control has no rows and columns").next(Advice::ReadWithoutRange)
        );
    };
    let read = async |position| match cell(app, table, position).await {
        Some(cell) => cell_text(app, &cell).await,
        None => String::new(),
    };
    let row = |row| {
        join_all(range.columns.clone().take_while(|column| *column < columns).map(move |column| read((row, column))))
    };
    Ok(join_all(range.rows.clone().take_while(|row| *row < rows).map(row)).await)
}
