//! The items of list boxes, combo boxes and list views.

use super::channel::{Channel, ITEM_UNITS};
use super::class::Class;
use super::item::{Item, Items, Which};
use super::messages::*;
use crate::not_offered;
use crate::windows::win32::Hwnd;
use deskglove_model::cells::CellRange;
use deskglove_model::control::Toggle;
use deskglove_model::{Advice, Code, ControlAction, ControlType, Error, Result};
use windows::Win32::UI::{Controls as common, WindowsAndMessaging as user};

/// Marks a list view's key as a mere position.
const BY_POSITION: u64 = 1 << 32;
const MAX_COLUMNS_IN_A_VALUE: usize = 32;
/// Icons lie anywhere, so this many are asked where they are.
const MAX_ICONS: usize = 2000;

/// A list that draws its own items may hold numbers in place of texts.
pub fn has_strings(channel: &Channel, class: Class) -> bool {
    let (own_drawing, strings) = match class {
        Class::ComboBox => (user::CBS_OWNERDRAWFIXED | user::CBS_OWNERDRAWVARIABLE, user::CBS_HASSTRINGS),
        _ => (user::LBS_OWNERDRAWFIXED | user::LBS_OWNERDRAWVARIABLE, user::LBS_HASSTRINGS),
    };
    let style = channel.window.style() as i32;
    style & own_drawing == 0 || style & strings != 0
}

fn without_text() -> Items {
    Items { omitted: Some("its items, which the app draws itself".into()), ..Items::default() }
}

/// Returns the first row in view, and how many whole rows fit.
fn list_box_page(channel: &Channel) -> Result<(usize, usize)> {
    let top = channel.count(LB_GETTOPINDEX)?;
    let (row, area) = (channel.list_box_rect(top)?, channel.window.client_area());
    Ok((top, ((area.height() / row.height().max(1)) * (area.width() / row.width().max(1)).max(1)) as usize))
}

pub fn list_box(channel: &mut Channel, which: Which) -> Result<Items> {
    if !has_strings(channel, Class::ListBox) {
        return Ok(without_text());
    }
    let style = channel.window.style() as i32;
    let ((top, fitting), count) = (list_box_page(channel)?, channel.count(LB_GETCOUNT)?);
    // If rows differ in height, many more of them may fit.
    let shown = if style & user::LBS_OWNERDRAWVARIABLE != 0 { 200 } else { fitting + 1 };
    Items::by_index(channel, which, count, top..top + shown, |channel, index| {
        let Some(name) = channel.item_text(LB_GETTEXTLEN, LB_GETTEXT, index)? else { return Ok(None) };
        let mut item = Item::at(index, ControlType::ListItem, name);
        item.control.rect = Some(channel.list_box_rect(index)?);
        item.control.state.selected = (style & user::LBS_NOSEL == 0)
            .then(|| channel.ask(LB_GETSEL, index, 0))
            .transpose()?
            .map(|answer| answer > 0);
        item.control.internal.native_actions.push(ControlAction::ScrollIntoView);
        let is_single = style & (user::LBS_MULTIPLESEL | user::LBS_EXTENDEDSEL) == 0;
        item.control.internal.native_actions.extend(is_single.then_some(ControlAction::Select));
        Ok(Some(item))
    })
}

/// The window in which an open combo box shows its items.
pub fn open_list(channel: &Channel) -> Result<Option<Hwnd>> {
    let is_list = |window: &Hwnd| window.is_visible() && window.class() == "ComboLBox";
    let dropped = (channel.ask(CB_GETDROPPEDSTATE, 0, 0)? != 0).then(Hwnd::top_levels).unwrap_or_default();
    let candidates = channel.window.children().into_iter().chain(dropped);
    Ok(candidates.filter(|window| window.thread() == channel.window.thread()).find(is_list))
}

pub fn combo_box(channel: &mut Channel, which: Which) -> Result<Items> {
    if !has_strings(channel, Class::ComboBox) {
        return Ok(without_text());
    }
    let (list, count, current) = (
        open_list(channel)?.map(|list| channel.another(list)),
        channel.count(CB_GETCOUNT)?,
        channel.ask(CB_GETCURSEL, 0, 0)?,
    );
    let in_view = list.as_ref().map(list_box_page).transpose()?.map_or(0..0, |(top, fitting)| top..top + fitting);
    let items = Items::by_index(channel, which, count, in_view, |channel, index| {
        let Some(name) = channel.item_text(CB_GETLBTEXTLEN, CB_GETLBTEXT, index)? else { return Ok(None) };
        let mut item = Item::at(index, ControlType::ListItem, name);
        item.control.rect = list.as_ref().map(|list| list.list_box_rect(index)).transpose()?;
        (item.control.internal.hidden, item.control.state.selected) = (list.is_none(), Some(current == index as i32));
        Ok(Some(item))
    })?;
    Ok(Items { omitted: items.omitted.filter(|_| list.is_some()), ..items })
}

pub fn view_of(channel: &Channel) -> Result<u32> {
    // Before version 6 there is only the style, and the message gives 0.
    Ok(match channel.ask(LVM_GETVIEW, 0, 0)? as u32 {
        0 => channel.window.style() & common::LVS_TYPEMASK,
        view => view,
    })
}

/// Returns the header of a list view that shows columns.
pub fn header_of(channel: &Channel) -> Result<Option<Hwnd>> {
    let has_columns = view_of(channel)? == common::LV_VIEW_DETAILS;
    let header = has_columns.then(|| channel.ask(LVM_GETHEADER, 0, 0)).transpose()?;
    Ok(header.map(|header| Hwnd(header as u32)).filter(|header| header.parent() == Some(channel.window)))
}

fn column_count(channel: &Channel) -> Result<usize> {
    header_of(channel)?.map_or(Ok(1), |header| channel.another(header).count(HDM_GETITEMCOUNT))
}

fn cell(channel: &mut Channel, row: usize, column: usize) -> Result<String> {
    // LVITEMW
    let (mut question, room) = channel.structure()?;
    question.numbers([0, row as u32, column as u32, 0, 0]);
    let text = question.pointer(room);
    question.numbers([ITEM_UNITS]);
    let (_, answer) = channel.exchange(LVM_GETITEMTEXTW, row, &question)?;
    channel.text_at(answer.pointer_at(text))
}

/// A row's id follows it through sorting. Old versions of the control have none, nor has a list whose app keeps the rows.
fn row_key(channel: &Channel, index: usize, is_virtual: bool) -> Result<u64> {
    let id = if is_virtual { -1 } else { channel.ask(LVM_MAPINDEXTOID, index, 0)? };
    let is_real = id != -1 && channel.ask(LVM_MAPIDTOINDEX, id as u32 as usize, 0)? == index as i32;
    Ok(if is_real { u64::from(id as u32) } else { BY_POSITION | index as u64 })
}

pub fn list_view(channel: &mut Channel, which: Which) -> Result<Items> {
    let is_virtual = channel.window.style() & common::LVS_OWNERDATA != 0;
    let has_boxes = channel.ask(LVM_GETEXTENDEDLISTVIEWSTYLE, 0, 0)? as u32 & common::LVS_EX_CHECKBOXES != 0;
    let (count, columns, top) =
        (channel.count(LVM_GETITEMCOUNT)?, column_count(channel)?, channel.count(LVM_GETTOPINDEX)?);
    let in_view = match view_of(channel)? {
        common::LV_VIEW_DETAILS => top..top + channel.count(LVM_GETCOUNTPERPAGE)? + 1,
        common::LV_VIEW_LIST => top..top + 2 * channel.count(LVM_GETCOUNTPERPAGE)?,
        _ => 0..MAX_ICONS,
    };
    let which = match which {
        Which::One(key @ ..BY_POSITION) => Which::One(channel.ask(LVM_MAPIDTOINDEX, key as usize, 0)? as u32 as u64),
        Which::One(key) => Which::One(key - BY_POSITION),
        several => several,
    };
    // A structure is written only where its layout is this process's own, and the row is the control's.
    let takes_state = !is_virtual && channel.buffer()?.pointer_size == size_of::<usize>();
    Items::by_index(channel, which, count, in_view, |channel, index| {
        let cells = (0..columns.clamp(1, MAX_COLUMNS_IN_A_VALUE)).map(|column| cell(channel, index, column));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        let mut item = Item {
            key: row_key(channel, index, is_virtual)?,
            ..Item::at(index, ControlType::ListItem, cells[0].clone())
        };
        let state =
            channel.ask(LVM_GETITEMSTATE, index, (common::LVIS_SELECTED.0 | common::LVIS_STATEIMAGEMASK.0) as isize)?
                as u32;
        let control = &mut item.control;
        control.value = (columns > 1).then(|| cells.join("\t"));
        control.rect = channel.item_rect(LVM_GETITEMRECT, index, common::LVIR_LABEL.into())?;
        control.state.selected = Some(state & common::LVIS_SELECTED.0 != 0);
        control.state.toggle = has_boxes.then(|| toggle_of(state)).flatten();
        control.internal.native_actions.push(ControlAction::ScrollIntoView);
        control.internal.native_actions.extend(takes_state.then_some(ControlAction::Select));
        // A click on its label would not tick it, so where the message is ruled out, the actor refuses.
        control.internal.native_actions.extend(has_boxes.then_some(ControlAction::Toggle));
        Ok(Some(item))
    })
}

/// Check boxes are the first two state images, in list and tree views alike.
pub fn toggle_of(state: u32) -> Option<Toggle> {
    [None, Some(Toggle::Off), Some(Toggle::On)].get((state >> 12 & 0xf) as usize).copied().flatten()
}

/// Sets the state bits of a row, or of all rows if `row` is -1.
pub fn set_row_state(channel: &mut Channel, row: isize, state: u32, mask: u32) -> Result<()> {
    if channel.window.style() & common::LVS_OWNERDATA != 0 || channel.buffer()?.pointer_size != size_of::<usize>() {
        return Err(
            not_offered("that by message, being virtual or of another architecture").next(Advice::ToggleRowByKey)
        );
    }
    // LVITEMW
    let (mut change, _) = channel.structure()?;
    change.numbers([common::LVIF_STATE.0, 0, 0, state, mask]);
    channel.exchange(LVM_SETITEMSTATE, row as usize, &change).map(drop)
}

pub fn cells(channel: &mut Channel, range: &CellRange) -> Result<Vec<Vec<String>>> {
    let (rows, columns) = (channel.count(LVM_GETITEMCOUNT)?, column_count(channel)?);
    let within = |wanted: &std::ops::RangeInclusive<i32>, count: usize| {
        wanted.clone().map(|index| index as usize).take_while(move |index| *index < count)
    };
    let read_row = |row| {
        if channel.is_out_of_time() {
            return Err(
                Error::new(Code::LimitExceeded, "the range took too long to read").next(Advice::ReadSmallerRange)
            );
        }
        within(&range.columns, columns).map(|column| cell(channel, row, column)).collect()
    };
    within(&range.rows, rows).map(read_row).collect()
}

/// Works out the scroll position from the rows, for a list whose scroll bar cannot be read.
pub fn scroll_percent(channel: &Channel, class: Class) -> Result<Option<f64>> {
    let ((top, fitting), count) = match class {
        _ if channel.window.style() & user::WS_VSCROLL.0 == 0 => return Ok(None),
        Class::ListBox => (list_box_page(channel)?, channel.count(LB_GETCOUNT)?),
        Class::ListView => {
            ((channel.count(LVM_GETTOPINDEX)?, channel.count(LVM_GETCOUNTPERPAGE)?), channel.count(LVM_GETITEMCOUNT)?)
        }
        _ => return Ok(None),
    };
    Ok((count > fitting).then(|| 100.0 * top as f64 / (count - fitting) as f64))
}
