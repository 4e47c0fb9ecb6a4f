//! Native windows and the items of standard controls, as a source of controls.

use super::channel::Channel;
use super::class::Class;
use super::item::{Items, Which};
use super::messages::WM_GETTEXTLENGTH;
use super::{Found, Id, Native, actor, describe, lists, properties, setter};
use crate::windows::place::{MAX_NAME_CHARS, Place};
use crate::windows::win32::Hwnd;
use crate::{
    Activity, Budget, Caret, ControlSource, EditOutcome, Hit, Operation, TreeOptions, View, WatchGuard,
    control_is_gone, not_offered,
};
use deskglove_model::cells::CellRange;
use deskglove_model::control::{Tree, descendants};
use deskglove_model::live::{Edit, Property};
use deskglove_model::{Code, Control, ControlType, Dispatched, Point, Result, Window, text};
use std::sync::Arc;
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
const ALIVE_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_SELECTION_END: usize = 8 << 20;

fn attributes(window: Hwnd) -> [(String, String); 3] {
    [("hwnd", window.0), ("style", window.style()), ("extended_style", window.extended_style())]
        .map(|(name, number)| (name.into(), format!("{number:#x}")))
}

impl ControlSource for Native {
    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let (mut reader, budget) = (self.reader(view, options), budget.within(READ_TIMEOUT));
        for (position, window) in [&view.window].into_iter().chain(&view.popups).enumerate() {
            let place = Place { depth: u32::from(position > 0), ..Place::of(window, view) };
            reader.window(Hwnd(window.handle as u32), place, &budget)?;
        }
        for Control { id, internal, .. } in &mut reader.tree.controls {
            if let Some(Id { window, item: None }) = Id::parse(id) {
                internal.native_window = Some(u64::from(window as u32));
                internal
                    .attributes
                    .extend(options.attributes.then(|| attributes(Hwnd(window as u32))).into_iter().flatten());
            }
        }
        Ok(reader.tree)
    }

    fn subtree(&self, view: &View, id: &str, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let (found, mut reader) = (self.find(view, id, options.value_chars, budget)?, self.reader(view, options));
        if found.slot.is_some() && found.class != Class::TreeView {
            return Ok(Tree { controls: vec![Control { depth: 0, ..found.control }], incomplete: None });
        }
        reader.window(found.channel.window, found.place, budget)?;
        let Tree { controls, incomplete } = reader.tree;
        let below = controls
            .iter()
            .position(|control| control.id == id)
            .map(|position| (controls[position].depth, descendants(&controls, position)));
        let (depth, below) = below.unwrap_or_default();
        let top = controls.iter().find(|control| control.id == id).unwrap_or(&found.control);
        let lifted = below.iter().map(|control| Control { depth: control.depth - depth, ..control.clone() });
        Ok(Tree { controls: [Control { depth: 0, ..top.clone() }].into_iter().chain(lifted).collect(), incomplete })
    }

    fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>> {
        let Some(focus) = Hwnd(view.window.handle as u32).focus().filter(|focus| focus.parent().is_some()) else {
            return Ok(None);
        };
        match self.find(view, &Id::of(focus, &self.0.fences).to_string(), value_chars, budget) {
            // What an unknown window does with keys is not known.
            Ok(found) => Ok((found.class != Class::Other).then_some(found.control)),
            Err(error) if matches!(error.code, Code::StaleElement | Code::IntegrityMismatch) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn control(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Control> {
        Ok(self.find(view, id, value_chars, budget)?.control)
    }

    fn selected_text(
        &self,
        view: &View,
        control: &Control,
        max_chars: usize,
        budget: &Budget,
    ) -> Result<Option<String>> {
        let Found {
            channel,
            class: class @ (Class::Edit | Class::RichEdit),
            control: Control { password: false, .. },
            ..
        } = self.find(view, &control.id, 0, budget)?
        else {
            return Ok(None);
        };
        let range = channel.selection()?;
        if range.is_empty() || range.end > MAX_SELECTION_END {
            return Ok(None);
        }
        let mut units = channel.units(2 * range.end)?;
        // A rich edit counts a line end as one.
        units.retain(|unit| class == Class::Edit || *unit != u16::from(b'\r'));
        Ok(units.get(range).map(|units| text::prefix(&String::from_utf16_lossy(units), max_chars).into()))
    }

    fn caret(&self, view: &View, control: &Control, budget: &Budget) -> Result<Option<Caret>> {
        // A rich edit counts its line ends in another way than its length does.
        let Found { channel, class: Class::Edit, control: Control { password: false, .. }, .. } =
            self.find(view, &control.id, 0, budget)?
        else {
            return Ok(None);
        };
        let (selection, length) = (channel.selection()?, channel.count(WM_GETTEXTLENGTH)?);
        Ok(Some(Caret { start: selection.start, end: selection.end, length }))
    }

    fn cells(&self, view: &View, table: &Control, range: &CellRange, budget: &Budget) -> Result<Vec<Vec<String>>> {
        match self.find(view, &table.id, 0, budget)? {
            Found { channel, class: Class::ListView, .. } => {
                lists::cells(&mut Channel::to(channel.window, budget), range)
            }
            _ => Err(not_offered("cells")),
        }
    }

    fn hit_test(&self, _: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit> {
        let window =
            Id::parse(&control.id).and_then(|id| self.0.fences.window(id.window)).ok_or_else(control_is_gone)?;
        let hit = window.root().descendant_at(point);
        if control.internal.in_popup || hit.lineage().any(|above| above == window) {
            return Ok(Hit::Control);
        }
        // Labels, group boxes and a tab's body let clicks through, and dialogs lay their controls over them in any order.
        let channel = Channel::to(hit, budget);
        Ok(match Class::of(&channel) {
            _ if window.lineage().any(|above| above == hit) => Hit::Container,
            Class::Static | Class::Tab => Hit::Container,
            class => {
                let mut cover = describe::outline(&channel, class, String::new());
                let _ = describe::add_details(&channel, class, &mut cover, 0);
                if cover.control_type == ControlType::Group { Hit::Container } else { Hit::Other(cover.describe()) }
            }
        })
    }

    fn perform(&self, view: &View, control: &Control, operation: Operation, budget: &Budget) -> Result<()> {
        let subject = if let Operation::Pick(item) = operation { item } else { control };
        let found = self.find(view, &subject.id, 0, budget).map_err(|error| error.or_dispatched(Dispatched::No))?;
        let Found { mut channel, class, control, slot, .. } = found;
        let outcome = actor::perform(&mut channel, class, &control, slot, operation);
        self.0.note_input();
        match outcome {
            // The app answers other messages, so its handler has opened a dialog and the action did run.
            Err(error) if error.code == Code::TargetNotResponding && channel.window.ping(ALIVE_TIMEOUT).is_ok() => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn properties(&self, view: &View, id: &str, _: Option<&str>, budget: &Budget) -> Result<Vec<Property>> {
        properties::of(&mut self.find(view, id, MAX_NAME_CHARS, budget)?)
    }

    fn edit(&self, view: &View, id: &str, property: &str, edit: &Edit, budget: &Budget) -> Result<EditOutcome> {
        let Edit::Set(value) = edit else { return Err(not_offered("a value to go back to")) };
        let mut found = self.find(view, id, 0, budget).map_err(|error| error.or_dispatched(Dispatched::No))?;
        let done = setter::set(&mut found, property, value, budget);
        self.0.note_input();
        done?;
        let Some(Id { window, item: Some((key, _)) }) = Id::parse(id).filter(|_| property == "text") else {
            return Ok(EditOutcome::default());
        };
        // An item's id holds a checksum of its text.
        let items = Items::of(&mut Channel::to(found.channel.window, budget), found.class, Which::One(key))?;
        let item = items.read.first().ok_or_else(control_is_gone)?;
        Ok(EditOutcome { new_id: Some(Id { window, item: Some((item.key, item.check)) }.to_string()), verified: None })
    }

    fn watch(&self, window: &Window, hints: &Arc<Activity>) -> Option<WatchGuard> {
        window.pid.inspect(|pid| self.0.watchers.add(*pid, hints));
        None
    }
}
