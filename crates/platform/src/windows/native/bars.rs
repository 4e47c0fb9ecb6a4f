//! The items of tabs, toolbars, status bars and column headers.

use super::channel::{Channel, ITEM_UNITS};
use super::describe::without_mnemonic;
use super::item::{Item, Items, Which};
use super::messages::*;
use deskglove_model::control::Toggle;
use deskglove_model::{ControlAction, ControlType, Result};
use windows::Win32::UI::Controls as common;

const MAX_IN_VIEW: usize = 500;

pub fn tabs(channel: &mut Channel, which: Which) -> Result<Items> {
    let (count, current) = (channel.count(TCM_GETITEMCOUNT)?, channel.ask(TCM_GETCURSEL, 0, 0)?);
    // With tabs that look like buttons, the message moves only the focus.
    let selects_by_focus = channel.window.style() & common::TCS_BUTTONS == 0;
    Items::by_index(channel, which, count, 0..MAX_IN_VIEW, |channel, index| {
        // TCITEMW
        let (mut question, room) = channel.structure()?;
        question.numbers([common::TCIF_TEXT.0, 0, 0]);
        let text = question.pointer(room);
        question.numbers([ITEM_UNITS]);
        let (1.., answer) = channel.exchange(TCM_GETITEMW, index, &question)? else { return Ok(None) };
        let mut item =
            Item::at(index, ControlType::TabItem, without_mnemonic(&channel.text_at(answer.pointer_at(text))?));
        item.control.rect = channel.item_rect(TCM_GETITEMRECT, index, 0)?;
        item.control.state.selected = Some(current == index as i32);
        // A tab without a text cannot be told from one that took its place.
        item.control
            .internal
            .native_actions
            .extend((selects_by_focus && !item.control.name.is_empty()).then_some(ControlAction::Select));
        Ok(Some(item))
    })
}

/// Buttons are read by position, since their commands may repeat, and are pressed by the mouse.
pub fn tool_bar(channel: &mut Channel, which: Which) -> Result<Items> {
    let count = channel.count(TB_BUTTONCOUNT)?;
    Items::by_index(channel, which, count, 0..MAX_IN_VIEW, |channel, index| {
        // TBBUTTONINFOW
        let mask =
            common::TBIF_BYINDEX | common::TBIF_COMMAND | common::TBIF_STATE | common::TBIF_STYLE | common::TBIF_TEXT;
        let ((mut question, room), own_size) = (channel.structure()?, 16 + 4 * channel.buffer()?.pointer_size as u32);
        let [_, _, command, _, state_and_style] = question.numbers([own_size, mask.0, 0, 0, 0]);
        let (_, text) = (question.pointer(0), question.pointer(room));
        question.numbers([ITEM_UNITS]);
        let (0.., answer) = channel.exchange(TB_GETBUTTONINFOW, index, &question)? else { return Ok(None) };
        let (command, [state, style, ..]) =
            (answer.number_at(command), answer.number_at(state_and_style).to_le_bytes().map(u32::from));
        if style & common::BTNS_SEP != 0 {
            return Ok(None);
        }
        let name = without_mnemonic(&channel.text_at(answer.pointer_at(text))?);
        let mut item = Item { check: command, ..Item::at(index, ControlType::Button, name) };
        let control = &mut item.control;
        (control.automation_id, control.rect) = (command.to_string(), channel.item_rect(TB_GETITEMRECT, index, 0)?);
        (control.enabled, control.internal.hidden) =
            (state & common::TBSTATE_ENABLED != 0, state & common::TBSTATE_HIDDEN != 0);
        control.state.toggle = (style & common::BTNS_CHECK != 0).then_some(if state & common::TBSTATE_CHECKED != 0 {
            Toggle::On
        } else {
            Toggle::Off
        });
        Ok(Some(item))
    })
}

pub fn status_bar(channel: &mut Channel, which: Which) -> Result<Items> {
    let is_simple = channel.ask(SB_ISSIMPLE, 0, 0)? != 0;
    let count = if is_simple { 1 } else { channel.count(SB_GETPARTS)?.min(256) };
    Items::by_index(channel, which, count, 0..count, |channel, index| {
        // A part that the app draws holds a number in place of a text.
        let is_drawn = (channel.ask(SB_GETTEXTLENGTHW, index, 0)? as u32 >> 16) & common::SBT_OWNERDRAW != 0;
        let name = if is_drawn { String::new() } else { channel.fill_text(SB_GETTEXTW, index)? };
        let mut item = Item { check: 0, ..Item::at(index, ControlType::Text, name.trim().into()) };
        item.control.rect =
            if is_simple { Some(channel.window.client_area()) } else { channel.item_rect(SB_GETRECT, index, 0)? };
        Ok(Some(item))
    })
}

pub fn header(channel: &mut Channel, which: Which) -> Result<Items> {
    let count = channel.count(HDM_GETITEMCOUNT)?;
    Items::by_index(channel, which, count, 0..MAX_IN_VIEW, |channel, index| {
        // HDITEMW
        let (mut question, room) = channel.structure()?;
        question.numbers([common::HDI_TEXT.0, 0]);
        let (text, _) = (question.pointer(room), question.pointer(0));
        question.numbers([ITEM_UNITS]);
        let (1.., answer) = channel.exchange(HDM_GETITEMW, index, &question)? else { return Ok(None) };
        let mut item = Item::at(index, ControlType::HeaderItem, channel.text_at(answer.pointer_at(text))?);
        item.control.rect = channel.item_rect(HDM_GETITEMRECT, index, 0)?;
        Ok(Some(item))
    })
}
