//! The properties that standard controls offer. None of them gives access to a raw style or message.

use super::Found;
use super::channel::Channel;
use super::class::Class;
use super::item::{Items, Which};
use super::lists::view_of;
use super::messages::*;
use deskglove_model::control::{ExpandCollapse, Toggle};
use deskglove_model::live::{Editor, Property};
use deskglove_model::{Control, ControlAction, ControlType, Result};
use windows::Win32::UI::{Controls as common, WindowsAndMessaging as user};

/// Both lists are in the order of Windows' own numbers.
pub const CHECK_STATES: [&str; 3] = ["off", "on", "indeterminate"];
pub const LIST_VIEWS: [&str; 5] = ["icon", "details", "small_icon", "list", "tile"];
const MAX_TEXT_CHARS: usize = 100_000;
const MAX_TOOL_BUTTONS: usize = 1000;

fn flag(id: &str, value: bool) -> Property {
    Property::new(id, Editor::Boolean, value)
}

fn whole(id: &str, value: i32, [min, max]: [i32; 2]) -> Property {
    Property::new(id, Editor::Integer, value).within(min, max)
}

fn text(channel: &Channel) -> Result<Property> {
    let (text, value_truncated) = channel.text(MAX_TEXT_CHARS)?;
    Ok(Property { value_truncated, ..Property::new("text", Editor::String, text) })
}

fn edit(channel: &Channel, control: &Control) -> Result<Vec<Property>> {
    let is_read_only = control.state.read_only == Some(true);
    if control.password {
        return Ok(vec![Property::new("text", Editor::String, ()), flag("read_only", is_read_only)]);
    }
    let (selection, length) = (channel.selection()?, channel.ask(WM_GETTEXTLENGTH, 0, 0)?);
    Ok(vec![
        text(channel)?.read_only_if(is_read_only, "read_only is on"),
        whole("selection_start", selection.start as i32, [0, length]),
        whole("selection_end", selection.end as i32, [0, length]),
        flag("read_only", is_read_only),
    ])
}

fn button(channel: &Channel, control: &Control) -> Result<Vec<Property>> {
    let mut properties = vec![text(channel)?];
    if let Some(toggle) = control.state.toggle {
        let kind = channel.window.style() as i32 & user::BS_TYPEMASK;
        let states = &CHECK_STATES[..if matches!(kind, user::BS_3STATE | user::BS_AUTO3STATE) { 3 } else { 2 }];
        properties.push(Property::choice("check_state", states, serde_json::json!(toggle)));
    }
    properties.extend(control.state.selected.into_iter().flat_map(selection));
    Ok(properties)
}

fn selection(is_selected: bool) -> [Property; 2] {
    [flag("selected", is_selected).read_only_if(true, "select sets it"), Property::command("select")]
}

fn of_window(channel: &Channel, class: Class, control: &Control) -> Result<Vec<Property>> {
    let (window, ask) = (channel.window, |message| channel.ask(message, 0, 0));
    let index =
        |current, count, least| Ok(whole("selected_index", ask(current)?, [least, ask(count)?.saturating_sub(1)]));
    let any = [i32::MIN, i32::MAX];
    let mut properties = match class {
        Class::Button => button(channel, control)?,
        Class::Edit | Class::RichEdit => edit(channel, control)?,
        Class::Static if control.control_type == ControlType::Text => vec![text(channel)?],
        // An unknown child's text may be anything, a password too.
        Class::Other if window.parent().is_none() => vec![text(channel)?],
        Class::ComboBox => vec![index(CB_GETCURSEL, CB_GETCOUNT, -1)?],
        Class::ListBox => {
            let has_several = window.style() as i32 & (user::LBS_MULTIPLESEL | user::LBS_EXTENDEDSEL) != 0;
            vec![index(LB_GETCURSEL, LB_GETCOUNT, -1)?.read_only_if(has_several, "the list selects several items")]
        }
        Class::Tab => {
            let has_buttons = window.style() & common::TCS_BUTTONS != 0;
            let tab: Result<Property> = index(TCM_GETCURSEL, TCM_GETITEMCOUNT, 0);
            vec![tab?.read_only_if(has_buttons, "its app would not be told")]
        }
        Class::ScrollBar => {
            let range = channel.scroll_range()?;
            vec![
                whole("position", ask(SBM_GETPOS)?, range),
                whole("minimum", range[0], [any[0], range[1]]),
                whole("maximum", range[1], [range[0], any[1]]),
            ]
        }
        Class::Trackbar => vec![whole("position", ask(TBM_GETPOS)?, [ask(TBM_GETRANGEMIN)?, ask(TBM_GETRANGEMAX)?])],
        Class::ListView => {
            vec![Property::choice("view", &LIST_VIEWS, LIST_VIEWS.get(view_of(channel)? as usize).copied())]
        }
        _ => Vec::new(),
    };
    properties.push(flag("enabled", window.is_enabled()));
    Ok(properties)
}

fn of_item(channel: &mut Channel, class: Class, control: &Control, slot: usize) -> Result<Vec<Property>> {
    let is_foreign = channel.buffer()?.pointer_size != size_of::<usize>();
    let by_structure = |property: Property| property.read_only_if(is_foreign, "the app has another architecture");
    let text = by_structure(Property::new("text", Editor::String, control.name.as_str()));
    let checked = control.state.toggle.map(|toggle| flag("checked", toggle == Toggle::On));
    let can_select = control.internal.native_actions.contains(&ControlAction::Select);
    let selecting = control.state.selected.into_iter().flat_map(selection);
    let selecting = selecting.map(|property| property.read_only_if(!can_select, "no message selects it safely"));
    Ok(match class {
        Class::ListView => {
            let is_virtual = channel.window.style() & common::LVS_OWNERDATA != 0;
            let own = [text, flag("selected", control.state.selected == Some(true))].into_iter().chain(checked);
            own.map(|property| by_structure(property).read_only_if(is_virtual, "the app keeps the rows itself"))
                .collect()
        }
        Class::TreeView => {
            let expanded =
                control.state.expand_collapse.map(|state| flag("expanded", state == ExpandCollapse::Expanded));
            [text].into_iter().chain(selecting).chain(expanded).collect()
        }
        Class::ToolBar => {
            let buttons = Items::of(channel, class, Which::All(MAX_TOOL_BUTTONS))?;
            let namesakes = buttons.read.iter().filter(|other| other.control.automation_id == control.automation_id);
            let is_shared = namesakes.count() != 1 || buttons.is_cut;
            let own = [text, flag("enabled", control.enabled)].into_iter().chain(checked);
            own.map(|property| property.read_only_if(is_shared, "another button has the same command")).collect()
        }
        Class::StatusBar => {
            let is_drawn = (channel.ask(SB_GETTEXTLENGTHW, slot, 0)? as u32 >> 16) & common::SBT_OWNERDRAW != 0;
            vec![text.read_only_if(is_drawn, "the app draws this part itself")]
        }
        Class::Tab => {
            let text = text.read_only_if(control.name.is_empty(), "it cannot be told from a tab that took its place");
            [text].into_iter().chain(selecting).collect()
        }
        Class::ListBox => selecting.collect(),
        _ => Vec::new(),
    })
}

pub(super) fn of(found: &mut Found) -> Result<Vec<Property>> {
    match found.slot {
        Some(slot) => of_item(&mut found.channel, found.class, &found.control, slot as usize),
        None => of_window(&found.channel, found.class, &found.control),
    }
}
