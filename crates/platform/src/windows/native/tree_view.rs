//! The items of a tree view. Their handles are addresses in the app, which a stale one could crash,
//! so only a handle that the control has just given out is ever sent back.

use super::channel::{Channel, ITEM_UNITS};
use super::item::{Item, Items, Which};
use super::lists::toggle_of;
use super::messages::*;
use deskglove_model::control::ExpandCollapse;
use deskglove_model::{Code, ControlAction, ControlType, Error, Result};
use windows::Win32::UI::Controls::{
    TVGN_FIRSTVISIBLE, TVGN_NEXTVISIBLE, TVGN_PARENT, TVGN_ROOT, TVIF_CHILDREN, TVIF_HANDLE, TVIF_STATE, TVIF_TEXT,
    TVIS_EXPANDED, TVIS_SELECTED, TVS_CHECKBOXES,
};

const MAX_LEVELS: usize = 100;
const MAX_SEARCHED: usize = 100_000;

fn related(channel: &mut Channel, relation: u32, handle: u64) -> Result<Option<u64>> {
    let mask = u64::MAX >> (64 - 8 * channel.buffer()?.pointer_size);
    Ok(Some(channel.ask_wide(TVM_GETNEXTITEM, relation as usize, handle as isize)? as u64 & mask)
        .filter(|found| *found != 0))
}

/// Returns the handles of the rows from `start` on, until `is_last` accepts one. The flag is true if a limit or the
/// time cut the list short.
fn rows(channel: &mut Channel, start: u32, most: usize, is_last: impl Fn(u64) -> bool) -> Result<(Vec<u64>, bool)> {
    let (mut handles, mut next) = (Vec::new(), related(channel, start, 0)?);
    while let Some(handle) = next.filter(|_| handles.len() < most && (handles.is_empty() || !channel.is_out_of_time()))
    {
        handles.push(handle);
        next = if is_last(handle) { None } else { related(channel, TVGN_NEXTVISIBLE, handle)? };
    }
    Ok((handles, next.is_some()))
}

fn read(channel: &mut Channel, handle: u64) -> Result<Option<Item>> {
    use ControlAction::*;
    // TVITEMW
    let (mut question, room) = channel.structure()?;
    question.numbers([(TVIF_HANDLE | TVIF_TEXT | TVIF_STATE | TVIF_CHILDREN).0]);
    question.pointer(handle);
    let ([state, _], text) = (question.numbers([0, 0xffff]), question.pointer(room));
    let [.., children] = question.numbers([ITEM_UNITS, 0, 0, 0]);
    let (1.., answer) = channel.exchange(TVM_GETITEMW, 0, &question)? else { return Ok(None) };
    let name = channel.text_at(answer.pointer_at(text))?;
    let mut item = Item { key: handle, slot: handle, ..Item::at(0, ControlType::TreeItem, name) };
    let (control, state) = (&mut item.control, answer.number_at(state));
    control.rect = channel.item_rect(TVM_GETITEMRECT, true.into(), handle)?;
    control.state.selected = Some(state & TVIS_SELECTED.0 != 0);
    control.state.toggle = (channel.window.style() & TVS_CHECKBOXES != 0).then(|| toggle_of(state)).flatten();
    control.state.expand_collapse = (answer.number_at(children) != 0).then_some(if state & TVIS_EXPANDED.0 != 0 {
        ExpandCollapse::Expanded
    } else {
        ExpandCollapse::Collapsed
    });
    control.internal.native_actions = vec![Select, Expand, Collapse, Toggle, ScrollIntoView];
    Ok(Some(item))
}

/// What lies in a collapsed item is left out, as most apps make it only on expanding.
pub fn items(channel: &mut Channel, which: Which) -> Result<Items> {
    let in_view = channel.count(TVM_GETVISIBLECOUNT)? + 1;
    let mut items = Items::default();
    let handles = match which {
        Which::InView => {
            let (handles, has_more) = rows(channel, TVGN_FIRSTVISIBLE, in_view, |_| false)?;
            let is_scrolled = has_more || handles.first().copied() != related(channel, TVGN_ROOT, 0)?;
            items.omitted = is_scrolled.then(|| "the items that are out of view".into());
            handles
        }
        Which::All(most) => {
            let (handles, has_more) = rows(channel, TVGN_ROOT, most, |_| false)?;
            items.is_cut = has_more;
            handles
        }
        Which::One(wanted) => {
            let (mut handles, mut has_more) = rows(channel, TVGN_FIRSTVISIBLE, in_view, |handle| handle == wanted)?;
            if handles.last() != Some(&wanted) {
                (handles, has_more) = rows(channel, TVGN_ROOT, MAX_SEARCHED, |handle| handle == wanted)?;
            }
            if has_more {
                return Err(Error::new(Code::SearchIncomplete, "the tree is too long to find the item in again"));
            }
            handles.pop().filter(|last| *last == wanted).into_iter().collect()
        }
    };
    // Levels count within what is listed, so that a row whose parent is out of view hangs from the tree itself.
    let mut ancestors: Vec<u64> = Vec::new();
    for handle in handles {
        if channel.is_out_of_time() && !items.read.is_empty() {
            return Ok(Items { is_cut: true, ..items });
        }
        let parent = related(channel, TVGN_PARENT, handle)?;
        ancestors.truncate(
            ancestors.iter().position(|above| Some(*above) == parent).map_or(0, |found| found + 1).min(MAX_LEVELS),
        );
        items.read.extend(read(channel, handle)?.map(|item| Item { level: ancestors.len() as u32, ..item }));
        ancestors.push(handle);
    }
    Ok(items)
}
