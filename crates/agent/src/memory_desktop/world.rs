//! The state of the desktop: its windows and widgets, and its record of the input that arrived.

use super::widget::{Kind, Widget};
use super::window::AppWindow;
use deskglove_model::keys::{Chord, Modifier};
use deskglove_model::protocol::act::Button;
use deskglove_model::protocol::system::Session;
use deskglove_model::{Handle, Point, Rect, WindowKind};
use std::time::{Duration, Instant};

pub const SCREEN: Rect = Rect { left: 0, top: 0, right: 400, bottom: 300 };
pub const ROW_HEIGHT: i32 = 16;
const MARGIN: i32 = 4;
const WIDGET_WIDTH: i32 = 100;
const VISIBLE_ROWS: i32 = 4;

/// One piece of input, recorded whether or not an app reacted to it.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Move(Point),
    /// A button went down while these modifiers were held.
    Press(Button, Vec<Modifier>),
    Release(Button),
    Wheel(i32, i32),
    Key(Chord),
    /// An accessibility action was asked of the widget with this id.
    Accessibility(String),
}

/// A point in the course of a request at which a test can change the world.
#[derive(Debug, Clone, PartialEq)]
pub enum Moment {
    /// This many keys have arrived.
    Keys(usize),
    /// The pointer has moved with a button held.
    Dragged,
    /// This window has come to the foreground.
    Activated(Handle),
    /// The app's handler for the widget with this id runs.
    Handled(String),
    /// The agent has begun to wait for something to change, as it does between two looks.
    AgentWaits,
}

type Change = Box<dyn FnOnce(&mut World) + Send>;

#[derive(Default)]
pub struct World {
    /// The topmost window comes first.
    pub windows: Vec<AppWindow>,
    /// A later widget is drawn over an earlier one, and children follow their parent.
    pub widgets: Vec<Widget>,
    pub foreground: Option<Handle>,
    pub session: Session,
    pub clipboard: Option<String>,
    pub double_click_time: Duration,
    pub record: Vec<Event>,
    pub pointer: Point,
    /// Each button that is down, with the id of the widget that it went down on.
    pub held_buttons: Vec<(Button, Option<String>)>,
    pub held_modifiers: Vec<Modifier>,
    pub(super) last_click: Option<(Point, Instant)>,
    last_handle: Handle,
    scheduled: Vec<(Moment, Change)>,
}

impl World {
    /// Opens `window` on top. Unless it is a popup, it takes the foreground.
    pub fn open(&mut self, window: AppWindow) -> Handle {
        self.last_handle += 1;
        if window.kind != WindowKind::Popup {
            self.foreground = Some(self.last_handle);
        }
        self.windows.insert(0, AppWindow { handle: self.last_handle, ..window });
        self.last_handle
    }

    /// Opens a modal dialog over the lower right quarter of `owner`.
    pub fn open_dialog(&mut self, owner: Handle, title: &str) -> Handle {
        let AppWindow { pid, rect, .. } = *self.window(owner);
        let dialog = AppWindow::new(title, pid, Rect { left: rect.center().x, top: rect.center().y, ..rect });
        self.open(AppWindow { kind: WindowKind::Dialog, owner: Some(owner), modal: true, ..dialog })
    }

    pub fn close(&mut self, handle: Handle) {
        self.windows.retain(|window| window.handle != handle);
        self.widgets.retain(|widget| widget.window != handle);
        self.pass_foreground_on(handle);
    }

    pub fn minimize(&mut self, handle: Handle) {
        self.window_mut(handle).minimized = true;
        self.pass_foreground_on(handle);
    }

    fn pass_foreground_on(&mut self, from: Handle) {
        if self.foreground == Some(from) {
            let next = self.windows.iter().find(|window| !window.minimized && window.kind != WindowKind::Popup);
            self.foreground = next.map(|window| window.handle);
        }
    }

    /// Restores and raises a window, with the windows that it owns above it, and gives it the keyboard.
    pub fn activate(&mut self, handle: Handle) {
        self.window_mut(handle).minimized = false;
        self.windows.sort_by_key(|window| (window.owner != Some(handle), window.handle != handle));
        if self.foreground.replace(handle) != Some(handle) {
            self.reach(Moment::Activated(handle));
        }
    }

    pub fn is_blocked(&self, handle: Handle) -> bool {
        self.windows.iter().any(|dialog| dialog.modal && dialog.owner == Some(handle))
    }

    pub fn window(&self, handle: Handle) -> &AppWindow {
        self.windows.iter().find(|window| window.handle == handle).expect("the window is open")
    }

    pub fn window_mut(&mut self, handle: Handle) -> &mut AppWindow {
        self.windows.iter_mut().find(|window| window.handle == handle).expect("the window is open")
    }

    pub fn add(&mut self, window: Handle, mut widget: Widget) {
        assert!(self.find(&widget.id).is_none(), "two widgets have the id {}", widget.id);
        let above = self.widgets.iter().filter(|other| other.window == window).filter_map(|other| other.rect);
        let top = above.map(|rect| rect.bottom).max().unwrap_or(0) + MARGIN;
        let rows = if matches!(widget.kind, Kind::List { .. }) { VISIBLE_ROWS } else { 1 };
        let rect = widget.rect.or(Some(Rect::at(MARGIN, top, WIDGET_WIDTH, rows * ROW_HEIGHT)));
        let (items, parent) = (std::mem::take(&mut widget.items), Some(widget.id.clone()));
        self.widgets.push(Widget { window, rect, ..widget });
        self.widgets.extend(items.into_iter().map(|item| Widget { window, parent: parent.clone(), ..item }));
    }

    pub fn remove(&mut self, id: &str) {
        self.widgets.retain(|widget| widget.id != id && widget.parent.as_deref() != Some(id));
    }

    pub fn find(&self, id: &str) -> Option<&Widget> {
        self.widgets.iter().find(|widget| widget.id == id)
    }

    pub fn widget(&self, id: &str) -> &Widget {
        self.find(id).unwrap_or_else(|| panic!("no widget has the id {id}"))
    }

    pub fn widget_mut(&mut self, id: &str) -> &mut Widget {
        self.widgets.iter_mut().find(|widget| widget.id == id).unwrap_or_else(|| panic!("no widget has the id {id}"))
    }

    pub fn children<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Widget> {
        self.widgets.iter().filter(move |widget| widget.parent.as_deref() == Some(id))
    }

    /// Gives a widget the focus within its window.
    pub fn focus(&mut self, id: &str) {
        let Widget { window, focusable, .. } = *self.widget(id);
        if !focusable {
            return;
        }
        let left = self.window_mut(window).focus.replace(id.into()).filter(|left| left != id);
        if let Some(Kind::Edit(field)) =
            self.widgets.iter_mut().find(|widget| Some(&widget.id) == left.as_ref()).map(|widget| &mut widget.kind)
        {
            field.applied = Some(field.text());
        }
    }

    /// The widget that a key would reach now.
    pub fn focused(&self) -> Option<&Widget> {
        self.find(self.window(self.foreground?).focus.as_deref()?)
    }

    /// Has `change` happen once, when `moment` next comes. Changes for the same moment happen one at a time, in order.
    pub fn at(&mut self, moment: Moment, change: impl FnOnce(&mut World) + Send + 'static) {
        self.scheduled.push((moment, Box::new(change)));
    }

    /// Makes the change that is due at `moment`, and returns whether there was one.
    pub(super) fn reach(&mut self, moment: Moment) -> bool {
        let Some(position) = self.scheduled.iter().position(|(due, _)| *due == moment) else { return false };
        self.scheduled.remove(position).1(self);
        true
    }
}
