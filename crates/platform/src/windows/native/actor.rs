//! Changes a standard control so that its app is told, as it would be of a user's change.

use super::channel::Channel;
use super::class::Class;
use super::lists::set_row_state;
use super::messages::*;
use crate::Operation;
use crate::not_offered;
use crate::windows::win32::activation;
use deskglove_model::control::Toggle;
use deskglove_model::text::with_unix_line_ends;
use deskglove_model::{Advice, Control, ControlAction, Dispatched, Error, Result};
use windows::Win32::UI::Controls::{
    LVIS_FOCUSED, LVIS_SELECTED, LVIS_STATEIMAGEMASK, TB_ENDTRACK, TB_THUMBPOSITION, TB_THUMBTRACK, TBS_VERT,
    TVE_COLLAPSE, TVE_EXPAND, TVGN_CARET,
};
use windows::Win32::UI::WindowsAndMessaging as user;

/// Sends the parent the notifications of a user's change, which a change by message does not cause.
pub fn tell_parent(channel: &Channel, notifications: &[u32]) -> Result<()> {
    let (window, id) = (channel.window, channel.window.control_id() as u16);
    let Some(parent) = window.parent().map(|parent| channel.another(parent)) else { return Ok(()) };
    notifications
        .iter()
        .try_for_each(|code| parent.post(WM_COMMAND, (code << 16 | u32::from(id)) as usize, window.raw().0 as isize))
}

/// Moves a trackbar as if its thumb had been dragged there and let go.
fn slide(channel: &Channel, position: i32) -> Result<()> {
    channel.ask(TBM_SETPOS, true.into(), position as isize)?;
    let (window, reached) = (channel.window, channel.ask(TBM_GETPOS, 0, 0)? as u32);
    let Some(parent) = window.parent().map(|parent| channel.another(parent)) else { return Ok(()) };
    let message = if window.style() & TBS_VERT == 0 { WM_HSCROLL } else { WM_VSCROLL };
    let steps = [reached << 16 | TB_THUMBTRACK, reached << 16 | TB_THUMBPOSITION, TB_ENDTRACK];
    steps.into_iter().try_for_each(|step| parent.post(message, step as usize, window.raw().0 as isize))
}

fn scroll(channel: &Channel, (x, y): (i32, i32)) -> Result<()> {
    let step = if x + y > 0 { user::SB_LINEDOWN } else { user::SB_LINEUP };
    channel.ask(if x == 0 { WM_VSCROLL } else { WM_HSCROLL }, step.0 as usize, 0).map(drop)
}

/// `slot` is the item that `control` is, or for a pick, the one to choose. Both were found afresh just now.
pub fn perform(
    channel: &mut Channel,
    class: Class,
    control: &Control,
    slot: Option<u64>,
    operation: Operation,
) -> Result<()> {
    use {ControlAction::*, Operation::*};
    let ask = |message, w: usize, l: isize| channel.ask(message, w, l).map(drop);
    match (class, slot.map(|slot| slot as usize), operation) {
        (Class::Button, None, Do(Invoke | Toggle | Select)) => channel.post(BM_CLICK, 0, 0),
        (Class::Edit | Class::RichEdit, None, SetText(text))
            if !control.password && control.state.read_only == Some(false) =>
        {
            if !control.internal.multiline && text.contains(['\n', '\r']) {
                return Err(Error::invalid("value", "holds a line end, and the control has one line")
                    .or_dispatched(Dispatched::No));
            }
            ask(EM_SETSEL, 0, -1)?;
            channel.replace_selection(&with_unix_line_ends(text).replace('\n', "\r\n"))
        }
        (Class::Edit, None, SelectText(range)) => ask(EM_SETSEL, range.start, range.end as isize),
        (Class::Edit, None, CaretToEnd) => {
            let end = channel.count(WM_GETTEXTLENGTH)?;
            ask(EM_SETSEL, end, end as isize)
        }
        // A message that is answered shows that the window's thread can be joined without hanging.
        (_, None, Focus) => channel.count(WM_GETTEXTLENGTH).and_then(|_| activation::focus(channel.window)),
        (Class::Trackbar, None, SetNumber(number)) => slide(channel, number.round() as i32),
        (Class::ComboBox, None, Do(action @ (Expand | Collapse))) => ask(CB_SHOWDROPDOWN, (action == Expand).into(), 0),
        (Class::ComboBox, Some(index), Pick(_)) => {
            ask(CB_SHOWDROPDOWN, false.into(), 0).and_then(|()| ask(CB_SETCURSEL, index, 0))?;
            tell_parent(channel, &[user::CBN_SELENDOK, user::CBN_SELCHANGE])
        }
        (Class::ListBox, Some(index), Do(Select)) => {
            ask(LB_SETCURSEL, index, 0).and_then(|()| tell_parent(channel, &[user::LBN_SELCHANGE]))
        }
        (Class::ListBox, Some(index), Do(ScrollIntoView)) => ask(LB_SETTOPINDEX, index, 0),
        (Class::ListView, Some(row), Do(ScrollIntoView)) => ask(LVM_ENSUREVISIBLE, row, 0),
        (Class::ListView, Some(row), Do(Select)) => {
            let chosen = LVIS_SELECTED.0 | LVIS_FOCUSED.0;
            set_row_state(channel, -1, 0, LVIS_SELECTED.0)
                .and_then(|()| set_row_state(channel, row as isize, chosen, chosen))
        }
        (Class::ListView, Some(row), Do(ControlAction::Toggle)) => {
            let image = if control.state.toggle == Some(self::Toggle::On) { 1 } else { 2 };
            set_row_state(channel, row as isize, image << 12, LVIS_STATEIMAGEMASK.0)
        }
        (Class::TreeView, Some(item), Do(Select)) => ask(TVM_SELECTITEM, TVGN_CARET as usize, item as isize),
        (Class::TreeView, Some(item), Do(Expand)) => ask(TVM_EXPAND, TVE_EXPAND.0 as usize, item as isize),
        (Class::TreeView, Some(item), Do(Collapse)) => ask(TVM_EXPAND, TVE_COLLAPSE.0 as usize, item as isize),
        (Class::TreeView, Some(item), Do(ScrollIntoView)) => ask(TVM_ENSUREVISIBLE, 0, item as isize),
        (Class::TreeView, Some(_), Do(ControlAction::Toggle)) => {
            Err(not_offered("a way to tick it that its app is told of").next(Advice::ToggleItemByKey))
        }
        (Class::Tab, Some(index), Do(Select)) => ask(TCM_SETCURFOCUS, index, 0),
        (_, None, Do(action)) => {
            action.scroll_step().map_or(Err(not_offered("that action")), |step| scroll(channel, step))
        }
        _ => Err(not_offered("that action")),
    }
}
