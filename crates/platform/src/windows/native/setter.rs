//! Sets the properties that `properties` allows. Where a user's change would tell the app, so does this.

use super::Found;
use super::actor::{self, tell_parent};
use super::channel::Channel;
use super::class::Class;
use super::lists::set_row_state;
use super::messages::*;
use super::properties::{CHECK_STATES, LIST_VIEWS};
use crate::not_offered;
use crate::windows::bounded;
use crate::{Budget, Operation};
use deskglove_model::control::Toggle;
use deskglove_model::{Code, ControlAction, Error, Result};
use serde_json::Value;
use std::time::Duration;
use windows::Win32::UI::{Controls as common, WindowsAndMessaging as user};

const ENABLE_TIMEOUT: Duration = Duration::from_secs(2);

fn set_item_text(channel: &mut Channel, class: Class, slot: u64, text: &str) -> Result<()> {
    let ((mut change, room), index) = (channel.structure()?, slot as usize);
    let (message, w) = match class {
        Class::ListView => {
            // LVITEMW
            change.numbers([common::LVIF_TEXT.0, slot as u32, 0, 0, 0]);
            (LVM_SETITEMTEXTW, index)
        }
        Class::TreeView => {
            // TVITEMW
            change.numbers([(common::TVIF_HANDLE | common::TVIF_TEXT).0]);
            change.pointer(slot);
            change.numbers([0, 0]);
            (TVM_SETITEMW, 0)
        }
        Class::Tab => {
            // TCITEMW
            change.numbers([common::TCIF_TEXT.0, 0, 0]);
            (TCM_SETITEMW, index)
        }
        Class::ToolBar => {
            // TBBUTTONINFOW
            let own_size = 16 + 4 * channel.buffer()?.pointer_size as u32;
            change.numbers([own_size, (common::TBIF_BYINDEX | common::TBIF_TEXT).0, 0, 0, 0]);
            change.pointer(0);
            (TB_SETBUTTONINFOW, index)
        }
        Class::StatusBar => {
            let part = if channel.ask(SB_ISSIMPLE, 0, 0)? != 0 { common::SB_SIMPLEID as usize } else { index };
            let look = channel.ask(SB_GETTEXTLENGTHW, index, 0)? as u32 >> 16;
            return channel.hand_text(SB_SETTEXTW, part | look as usize, None, text);
        }
        _ => return Err(not_offered("that property")),
    };
    change.pointer(room);
    channel.hand_text(message, w, Some(&change), text)
}

fn set_scroll_position(channel: &Channel, position: isize) -> Result<()> {
    let window = channel.window;
    channel.ask(SBM_SETPOS, position as usize, true.into())?;
    let message = if window.style() as i32 & user::SBS_VERT == 0 { WM_HSCROLL } else { WM_VSCROLL };
    let dropped = (channel.ask(SBM_GETPOS, 0, 0)? as u32) << 16 | user::SB_THUMBPOSITION.0 as u32;
    let parent = window.parent().map(|parent| channel.another(parent));
    parent.map_or(Ok(()), |parent| parent.post(message, dropped as usize, window.raw().0 as isize))
}

pub(super) fn set(found: &mut Found, property: &str, value: &Value, budget: &Budget) -> Result<()> {
    use {ControlAction::*, Operation::*};
    let Found { channel, class, control, slot, .. } = found;
    let (class, slot, window) = (*class, *slot, channel.window);
    let (text, number, is_on) =
        (value.as_str().unwrap_or_default(), value.as_i64().unwrap_or_default() as isize, *value == true);
    let place_in = |words: &[&str]| words.iter().position(|word| *word == text).unwrap_or_default();
    let ask = |message, w: usize, l: isize| channel.ask(message, w, l).map(drop);
    let command = control.automation_id.parse::<u32>().unwrap_or_default() as usize;
    let operation = match (class, slot, property) {
        (_, _, "select") => Do(Select),
        (_, Some(slot), "text") => return set_item_text(channel, class, slot, text),
        (Class::ListView, Some(row), "selected") => {
            let selected = common::LVIS_SELECTED.0;
            return set_row_state(channel, row as isize, if is_on { selected } else { 0 }, selected);
        }
        (Class::ListView, Some(_), "checked") if is_on == (control.state.toggle == Some(self::Toggle::On)) => {
            return Ok(());
        }
        (Class::ListView, Some(_), "checked") => Do(ControlAction::Toggle),
        (Class::TreeView, Some(_), "expanded") => Do(if is_on { Expand } else { Collapse }),
        (Class::ToolBar, Some(_), "enabled") => return ask(TB_ENABLEBUTTON, command, is_on.into()),
        (Class::ToolBar, Some(_), "checked") => return ask(TB_CHECKBUTTON, command, is_on.into()),

        (_, None, "enabled") => {
            let done = bounded::within(&budget.within(ENABLE_TIMEOUT), move || window.enable(is_on))?;
            return done.ok_or_else(|| Error::new(Code::TargetNotResponding, "the app does not answer its messages"));
        }
        (Class::Edit | Class::RichEdit, None, "text") => SetText(text),
        (_, None, "text") => return channel.set_text(text),
        (Class::Edit | Class::RichEdit, None, "read_only") => return ask(EM_SETREADONLY, is_on.into(), 0),
        (Class::Edit | Class::RichEdit, None, "selection_start") => {
            return ask(EM_SETSEL, number as usize, number.max(channel.selection()?.end as isize));
        }
        (Class::Edit | Class::RichEdit, None, "selection_end") => {
            return ask(EM_SETSEL, channel.selection()?.start.min(number as usize), number);
        }
        (Class::Button, None, "check_state") => {
            ask(BM_SETCHECK, place_in(&CHECK_STATES), 0)?;
            // An app that ticks the box itself would answer by ticking it again.
            let is_automatic =
                matches!(window.style() as i32 & user::BS_TYPEMASK, user::BS_AUTOCHECKBOX | user::BS_AUTO3STATE);
            return tell_parent(channel, is_automatic.then_some(user::BN_CLICKED).as_slice());
        }
        (Class::ComboBox, None, "selected_index") => {
            ask(CB_SETCURSEL, number as usize, 0)?;
            return tell_parent(channel, &[user::CBN_SELENDOK, user::CBN_SELCHANGE]);
        }
        (Class::ListBox, None, "selected_index") => {
            return ask(LB_SETCURSEL, number as usize, 0).and_then(|()| tell_parent(channel, &[user::LBN_SELCHANGE]));
        }
        (Class::Tab, None, "selected_index") => return ask(TCM_SETCURFOCUS, number as usize, 0),
        (Class::Trackbar, None, "position") => SetNumber(number as f64),
        (Class::ScrollBar, None, "position") => return set_scroll_position(channel, number),
        (Class::ScrollBar, None, "minimum") => {
            return ask(SBM_SETRANGEREDRAW, number as usize, channel.scroll_range()?[1] as isize);
        }
        (Class::ScrollBar, None, "maximum") => {
            return ask(SBM_SETRANGEREDRAW, channel.scroll_range()?[0] as usize, number);
        }
        (Class::ListView, None, "view") => return ask(LVM_SETVIEW, place_in(&LIST_VIEWS), 0),
        _ => return Err(not_offered("that property")),
    };
    actor::perform(channel, class, control, slot, operation)
}
