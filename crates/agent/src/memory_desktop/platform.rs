//! Presents a [`World`] through the platform's traits. No other file of this folder knows them, or `Control`.

use super::widget::{Kind, Widget};
use super::window::{Activation, AppWindow};
use super::world::{Event, Moment, SCREEN, World};

use deskglove_model::control::{ExpandCollapse, Internal, State, Toggle, Tree, ValueInput};
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::keys::{Chord, Modifier};

use deskglove_model::protocol::act::{Arrangement, Button};
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::system::{Apps, ListApps, Notify, Process, Session, Surroundings};
use deskglove_model::window::Integrity;
use deskglove_model::{
    Code, Control, ControlAction, ControlType, Error, Point, Rect, Result, Window, WindowList, text,
};
use deskglove_platform::{
    Budget, Caret, ControlSource, Desktop, FocusToken, Hit, Input, KeyUse, Keyboard, Operation, Processes, Response,
    RunningCommand, Screen, Services, Started, TreeOptions, View, Windows,
};
use parking_lot::{Mutex, MutexGuard};
use std::sync::Arc;
use std::time::Duration;

/// All clones share one world.
#[derive(Clone, Default)]
pub struct MemoryDesktop(Arc<Mutex<World>>);

impl MemoryDesktop {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock()
    }

    pub fn desktop(&self) -> Desktop {
        let part = || Box::new(self.clone());
        Desktop {
            windows: part(),
            screen: part(),
            input: part(),
            accessibility: Arc::new(self.clone()),
            native_windows: Arc::new(NativeWindows),
            services: part(),
            processes: part(),
        }
    }

    /// The world, if the app of `view` can answer a question about its controls.
    fn ask(&self, view: &View) -> Result<MutexGuard<'_, World>> {
        let world = self.world();
        match world.windows.iter().find(|window| window.handle == view.window.handle) {
            None => Err(Error::new(Code::NoWindow, "the window has closed")),
            Some(AppWindow { frozen: true, .. }) => Err(Error::new(Code::TargetNotResponding, "the app is frozen")),
            Some(AppWindow { no_tree: true, .. }) => unsupported("controls in this window"),
            Some(_) => Ok(world),
        }
    }
}

fn unsupported<T>(what: &str) -> Result<T> {
    Err(Error::new(Code::Unsupported, format!("this desktop has no {what}")))
}

fn window_of(world: &World, window: &AppWindow) -> Window {
    let AppWindow { handle, kind, owner, modal, minimized, maximized, integrity, position_unknown, .. } = *window;
    let rect = if position_unknown { Rect::at(0, 0, window.rect.width(), window.rect.height()) } else { window.rect };
    Window {
        handle,
        title: window.title.clone(),
        pid: Some(window.pid),
        kind,
        rect,
        content: rect,
        position_unknown,
        enabled: !world.is_blocked(handle),
        foreground: world.foreground == Some(handle),
        minimized,
        maximized,
        owner,
        modal,
        integrity,
        ..Window::default()
    }
}

fn control_of(world: &World, widget: &Widget, value_chars: usize) -> Control {
    use ControlAction::*;
    let (is_on, place) = (widget.is_on(), world.place(widget));
    let offscreen = place.as_ref().and_then(|place| place.visible()).is_none();
    let mut state = State { offscreen: Some(offscreen), ..State::default() };
    let (control_type, mut actions) = match &widget.kind {
        Kind::Label => (ControlType::Text, vec![]),
        Kind::Button => (ControlType::Button, vec![Invoke]),
        Kind::CheckBox { .. } => (ControlType::CheckBox, vec![Toggle]),
        Kind::Edit(field) => (ControlType::Edit, if field.read_only { vec![] } else { vec![SetValue] }),
        Kind::ComboBox { .. } => (ControlType::ComboBox, vec![SetValue]),
        Kind::Menu => (ControlType::MenuItem, vec![]),
        Kind::MenuItem => (ControlType::MenuItem, vec![Invoke]),
        Kind::Slider { .. } => (ControlType::Slider, vec![SetValue]),
        Kind::List { .. } => (ControlType::List, vec![ScrollUp, ScrollDown]),
        Kind::ListItem { .. } => (ControlType::ListItem, vec![Select, ScrollIntoView]),
        Kind::TreeItem { .. } => (ControlType::TreeItem, vec![]),
    };
    let (mut field, mut range) = (None, None);
    match &widget.kind {
        Kind::CheckBox { .. } => state.toggle = Some(if is_on { self::Toggle::On } else { self::Toggle::Off }),
        Kind::Edit(own) => (field, state.read_only) = (Some(own), Some(own.read_only)),
        Kind::ComboBox { .. } | Kind::Menu | Kind::TreeItem { .. } => {
            state.expand_collapse = Some(if is_on { ExpandCollapse::Expanded } else { ExpandCollapse::Collapsed });
            actions.push(if is_on { Collapse } else { Expand });
        }
        Kind::Slider { range: own, .. } => range = Some(*own),
        Kind::List { scrolled_rows } => {
            let share = f64::from(*scrolled_rows) / f64::from(world.scroll_range(widget).max(1));
            state.vertical_scroll_percent = Some(100.0 * share);
        }
        Kind::ListItem { .. } => state.selected = Some(is_on),
        Kind::Label | Kind::Button | Kind::MenuItem => {}
    }
    let password = field.filter(|field| field.password);
    let mut value = widget.value().filter(|_| password.is_none());
    let unplaced = world.window(widget.window).position_unknown;
    Control {
        id: widget.id.clone(),
        depth: widget.parent.is_some().into(),
        control_type,
        name: widget.name.clone(),
        rect: place.as_ref().map(|place| place.rect).filter(|_| !unplaced),
        enabled: widget.enabled,
        focused: world.focused().is_some_and(|focused| focused.id == widget.id),
        password: password.is_some(),
        value_truncated: value.as_mut().is_some_and(|value| text::truncate(value, value_chars)),
        value,
        range,
        state,
        internal: Internal {
            native_actions: if widget.native { actions.clone() } else { Vec::new() },
            password_chars: password.map(|field| field.text().chars().count()),
            viewport: place.as_ref().map(|place| place.viewport).unwrap_or_default(),
            hidden: place.is_none(),
            in_popup: place.is_some_and(|place| place.surface != widget.window),
            unplaced,
            focusable: widget.focusable,
            number: if let Kind::Slider { value, .. } = widget.kind { Some(value) } else { None },
            value_input: if range.is_some() { ValueInput::Arrows } else { ValueInput::Text },
            multiline: field.is_some_and(|field| field.multiline),
            ..Internal::default()
        },
        actions,
        ..Control::default()
    }
}

fn widget_in<'a>(world: &'a World, view: &View, id: &str) -> Result<&'a Widget> {
    let widget = world.find(id).filter(|widget| widget.window == view.window.handle);
    widget.ok_or_else(|| Error::new(Code::StaleElement, "the control has left its window"))
}

impl ControlSource for MemoryDesktop {
    fn tree(&self, view: &View, options: TreeOptions, _: &Budget) -> Result<Tree> {
        let world = self.ask(view)?;

        let controls = (world.widgets.iter())
            .filter(|widget| widget.window == view.window.handle)
            .map(|widget| control_of(&world, widget, options.value_chars))
            .filter(|control| options.offscreen || control.on_screen())
            .collect();
        let incomplete = world.window(view.window.handle).incomplete_tree.then(|| "the app left a branch out".into());
        Ok(Tree { controls, incomplete })
    }

    fn control(&self, view: &View, id: &str, value_chars: usize, _: &Budget) -> Result<Control> {
        let world = self.ask(view)?;
        Ok(control_of(&world, widget_in(&world, view, id)?, value_chars))
    }

    fn wake(&self, view: &View, _: &Budget) -> Result<()> {
        self.ask(view).map(drop)
    }

    fn focused(&self, view: &View, value_chars: usize, _: &Budget) -> Result<Option<Control>> {
        let world = self.ask(view)?;
        let focused = world.focused().filter(|widget| widget.window == view.window.handle);
        Ok(focused.map(|widget| control_of(&world, widget, value_chars)))
    }

    fn selected_text(&self, view: &View, control: &Control, max_chars: usize, _: &Budget) -> Result<Option<String>> {
        Ok(match &widget_in(&*self.ask(view)?, view, &control.id)?.kind {
            Kind::Edit(field) if !field.password => Some(text::prefix(&field.selected_text(), max_chars).into()),
            _ => None,
        })
    }

    fn caret(&self, view: &View, control: &Control, _: &Budget) -> Result<Option<Caret>> {
        Ok(match &widget_in(&*self.ask(view)?, view, &control.id)?.kind {
            Kind::Edit(field) if !field.hides_caret => {
                let selection = field.selection();
                Some(Caret { start: selection.start, end: selection.end, length: field.text().chars().count() })
            }
            _ => None,
        })
    }

    fn hit_test(&self, view: &View, control: &Control, point: Point, _: &Budget) -> Result<Hit> {
        let world = self.ask(view)?;
        let place = world.place(widget_in(&world, view, &control.id)?);
        Ok(match place.and_then(|place| world.widget_at(place.surface, point)) {
            Some(hit) if hit.id == control.id || hit.parent.as_ref() == Some(&control.id) => Hit::Control,
            Some(hit) => Hit::Other(control_of(&world, hit, 0).describe()),
            None => Hit::Container,
        })
    }

    fn perform(&self, view: &View, control: &Control, operation: Operation, _: &Budget) -> Result<()> {
        let (mut world, id) = (self.ask(view)?, &*control.id);
        world.record.push(Event::Accessibility(id.into()));
        let widget = widget_in(&world, view, id)?;
        let row = world.row_of(widget);
        if !widget.reacts() {
            return Ok(());
        }
        match (operation, &mut world.widget_mut(id).kind) {
            (Operation::Focus, _) => world.focus(id),
            (Operation::SetText(text), Kind::Edit(field)) => field.set_text(text),
            (Operation::SetNumber(number), Kind::Slider { value, .. }) => *value = number,
            (Operation::SelectText(range), Kind::Edit(field)) => field.select(range),
            (Operation::CaretToEnd, Kind::Edit(field)) => field.place_caret(usize::MAX),
            (Operation::Pick(item), _) => world.operate(&item.id),
            (Operation::Do(ControlAction::Expand), _) => world.set_expanded(id, true),
            (Operation::Do(ControlAction::Collapse), _) => world.set_expanded(id, false),
            (Operation::Do(ControlAction::ScrollIntoView), _) => world.scroll(id, |_| row - 1),
            (Operation::Do(action), _) => match action.scroll_step() {
                Some((_, rows)) => world.scroll(id, |top| top + rows),
                None => world.operate(id),
            },
            _ => return unsupported("such operation for this control"),
        }
        Ok(())
    }
}

impl Windows for MemoryDesktop {
    fn list(&self) -> Result<WindowList> {
        let world = self.world();
        Ok(WindowList::new(world.windows.iter().map(|window| window_of(&world, window)).collect()))
    }

    fn at(&self, point: Point) -> Result<Option<Window>> {
        let world = self.world();
        Ok(world.window_at(point).filter(|window| !window.position_unknown).map(|window| window_of(&world, window)))
    }

    fn is_managed(&self) -> bool {
        true
    }

    fn session(&self) -> Result<Session> {
        Ok(self.world().session)
    }

    fn own_integrity(&self) -> Integrity {
        Integrity::Medium
    }

    fn catch_up(&self, window: &Window, _: &Budget) -> Result<Response> {
        let is_frozen = self.world().windows.iter().any(|own| own.handle == window.handle && own.frozen);
        Ok(if is_frozen { Response::Frozen } else { Response::Answered })
    }

    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()> {
        let mut world = self.world();
        let own = world.window_mut(window.handle);
        match arrangement {
            Arrangement::Activate if own.activation == Activation::OnRequest => world.activate(window.handle),
            Arrangement::Activate => {}
            Arrangement::Minimize => world.minimize(window.handle),
            Arrangement::Maximize => (own.maximized, own.minimized) = (true, false),
            Arrangement::Restore if own.minimized => own.minimized = false,
            Arrangement::Restore => own.maximized = false,
            Arrangement::Close => world.close(window.handle),
            // Window managers ignore a new place for such a window.
            Arrangement::Place { .. } if own.minimized || own.maximized => {}
            Arrangement::Place { x, y, width, height } => {
                let (width, height) = (width.unwrap_or(own.rect.width()), height.unwrap_or(own.rect.height()));
                own.rect = Rect::at(x.unwrap_or(own.rect.left), y.unwrap_or(own.rect.top), width, height);
            }
        }
        Ok(())
    }

    fn force_foreground(&self, window: &Window) -> Result<()> {
        let mut world = self.world();
        if world.window(window.handle).activation != Activation::Never {
            world.activate(window.handle);
        }
        Ok(())
    }

    fn menu_holds_input(&self) -> Result<bool> {
        Ok(self.world().popup_opener().is_some())
    }

    fn focus_token(&self) -> Result<FocusToken> {
        Ok(FocusToken(self.world().foreground.unwrap_or(0), 0))
    }

    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

impl Screen for MemoryDesktop {
    fn bounds(&self) -> Result<Rect> {
        Ok(SCREEN)
    }

    fn displays(&self) -> Result<Vec<Rect>> {
        Ok(vec![SCREEN])
    }

    fn capture(&self, area: Rect) -> Result<Bitmap> {
        Ok(self.world().draw(area))
    }

    fn activity_mark(&self) -> u64 {
        0
    }

    /// The world changes by itself only when a test has scheduled that, so any other wait lasts its full time.
    fn wait_for_activity(&self, _: u64, budget: &Budget) -> Result<()> {
        let has_changed = self.world().reach(Moment::AgentWaits);
        if has_changed { budget.check() } else { budget.sleep(budget.remaining()) }
    }
}

impl Input for MemoryDesktop {
    fn move_pointer(&self, to: Point) -> Result<()> {
        self.world().move_pointer(to);
        Ok(())
    }

    fn set_button(&self, button: Button, down: bool) -> Result<()> {
        let mut world = self.world();
        if down {
            world.press_button(button)
        } else {
            world.release_button(button)
        }
        Ok(())
    }

    fn turn_wheel(&self, x: i32, y: i32) -> Result<()> {
        self.world().turn_wheel(x, y);
        Ok(())
    }

    fn keyboard(&self, _: KeyUse, _: &Budget) -> Result<Box<dyn Keyboard + '_>> {
        Ok(Box::new(MemoryKeyboard(self)))
    }

    fn double_click_time(&self) -> Duration {
        self.world().double_click_time
    }
}

struct MemoryKeyboard<'a>(&'a MemoryDesktop);

impl Keyboard for MemoryKeyboard<'_> {
    fn press(&mut self, chord: &Chord, _: &[Chord], expected: Option<FocusToken>) -> Result<bool> {
        let has_focus = expected.is_none() || expected == Some(self.0.focus_token()?);
        if has_focus {
            self.0.world().press_key(chord);
        }
        Ok(has_focus)
    }

    fn press_down(&mut self, chord: &Chord, expected: Option<FocusToken>) -> Result<bool> {
        self.press(chord, &[], expected)
    }

    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()> {
        self.0.world().held_modifiers.extend(modifiers);
        Ok(())
    }
}

impl Drop for MemoryKeyboard<'_> {
    fn drop(&mut self) {
        self.0.world().held_modifiers.clear();
    }
}

impl Services for MemoryDesktop {
    fn clipboard(&self) -> Result<Option<String>> {
        Ok(self.world().clipboard.clone())
    }

    fn set_clipboard(&self, text: &str) -> Result<()> {
        self.world().clipboard = Some(text.into());
        Ok(())
    }

    fn notify(&self, _: &Notify) -> Result<()> {
        unsupported("notifications")
    }
}

/// Each window is one native window, with none inside it.
struct NativeWindows;

impl ControlSource for NativeWindows {
    fn tree(&self, view: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        let Window { handle, rect, ref title, .. } = view.window;
        let mut control = Control {
            id: handle.to_string(),
            control_type: ControlType::Window,
            name: title.clone(),
            rect: Some(rect),
            enabled: true,
            internal: Internal { native_window: Some(handle), ..Internal::default() },
            ..Control::default()
        };
        view.place(&mut control);
        Ok(Tree { controls: vec![control], incomplete: None })
    }
}

/// The apps of this desktop are only windows, with no processes behind them.
impl Processes for MemoryDesktop {
    fn launch(&self, _: &str, _: &[String], _: &Surroundings, _: &Budget) -> Result<Box<dyn Started>> {
        unsupported("programs")
    }

    fn start(&self, _: &Command, _: &Budget) -> Result<Box<dyn RunningCommand>> {
        unsupported("programs")
    }

    fn apps(&self, _: &ListApps) -> Apps {
        Apps { apps: Vec::new(), warnings: Vec::new() }
    }

    fn list(&self) -> Vec<Process> {
        Vec::new()
    }

    fn name_of(&self, _: u32) -> Option<String> {
        None
    }

    fn command_line(&self, _: u32) -> Option<String> {
        None
    }

    fn end(&self, _: u32, _: bool) -> Result<()> {
        unsupported("programs")
    }

    fn named(&self, _: &str) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }

    fn is_busy(&self, _: u32) -> bool {
        false
    }

    fn expand_path(&self, _: &str) -> Result<std::path::PathBuf> {
        unsupported("files")
    }
}
