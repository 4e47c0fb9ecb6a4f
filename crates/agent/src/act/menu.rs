//! Follows a path through menus. Each item is a step with all the checks of an action, and whatever stops the path,
//! the menus that it has opened are closed again.

use crate::checks::{check_control_enabled, check_window_enabled};
use crate::effect::{SETTLE_LIMIT, Scene};
use crate::look::tree_options;
use crate::search::{ambiguous, prefer};
use crate::{Agent, RequestContext, WithImage, not_dispatched};
use deskglove_model::control::{self, ExpandCollapse, ancestors, descendants};
use deskglove_model::error::ActionCheck::{
    AppResponding, ControlFound, NotBlockedByDialog, SessionUnlocked, WindowFound,
};
use deskglove_model::keys::Key;
use deskglove_model::menu_path::{named, promises_a_dialog};
use deskglove_model::protocol::act::{Act, Acted, Action, Button, Target};
use deskglove_model::protocol::observe::{ControlRef, KnownControl};
use deskglove_model::reading_order::in_reading_order;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Advice, Code, Control, ControlAction, ControlType, Dispatched, Error, Result, Window};
use deskglove_platform::{Budget, View};
use std::collections::HashSet;
use std::time::{Duration, Instant};

const OPENING_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSING_TIMEOUT: Duration = Duration::from_millis(500);
/// An item that promises a dialog gets the first of these to show it, and one whose app is busy gets the second.
const DIALOG_TIMEOUTS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];
const MAX_LISTED_ITEMS: usize = 60;
/// In a window that is read from its pixels, the menu bar lies within this distance of the top.
const BAR_HEIGHT: i32 = 30;
const STAYED_OPEN: &str = "a menu is still open";
const NOT_TAKEN: &str = "the menu is still open, so the item may not have been chosen";

/// The controls that a window shows at one moment.
struct Shown {
    view: View,
    controls: Vec<Control>,
}

impl Shown {
    fn matching(&self, fits: impl Fn(usize, &Control) -> bool) -> Vec<Control> {
        let fitting =
            self.controls.iter().enumerate().filter(|(position, own)| own.on_screen() && fits(*position, own));
        fitting.map(|(_, own)| own.clone()).filter(|own| !own.name.trim().is_empty()).collect()
    }

    fn is_in_bar(&self, position: usize) -> bool {
        let own = &self.controls[position];
        let holder = ancestors(&self.controls, position).map(|above| self.controls[above].control_type);
        let holder = holder.into_iter().find(|kind| !matches!(kind, ControlType::Pane | ControlType::Group));
        let top = self.view.window.content.top + self.view.window.pixels(BAR_HEIGHT);
        match own.is_seen() {
            true => {
                own.control_type == ControlType::Text
                    && !own.internal.in_popup
                    && own.rect.is_some_and(|rect| rect.center().y < top)
            }
            false => own.control_type == ControlType::MenuItem && holder == Some(ControlType::MenuBar),
        }
    }

    /// The entries of the menu bar, and the buttons that open a menu.
    fn openers(&self) -> Vec<Control> {
        let is_button = |own: &Control| matches!(own.control_type, ControlType::Button | ControlType::SplitButton);
        let opens = |own: &Control| {
            is_button(own)
                && (own.internal.opens_menu || (own.state.expand_collapse.is_some() && !own.internal.in_page))
        };
        // A menu's button may hold a second one of the same name.
        let is_a_part =
            |position| ancestors(&self.controls, position).next().is_some_and(|outer| opens(&self.controls[outer]));
        self.matching(|position, own| {
            self.is_in_bar(position) || (opens(own) && !(is_a_part(position) && own.internal.quirks.menus_are_popovers))
        })
    }

    /// The items of all open menus. Those of a popover may be buttons, and those that were read from pixels are texts.
    fn items(&self) -> Vec<Control> {
        use ControlType::*;
        self.matching(|position, own| {
            let is_in_a_popover = own.internal.in_popup && matches!(own.control_type, Button | CheckBox | RadioButton);
            let is_seen_item = own.internal.in_popup && own.is_seen() && own.control_type == Text;
            (own.control_type == MenuItem || is_in_a_popover || is_seen_item) && !self.is_in_bar(position)
        })
    }
}

fn pick(level: &[Control], name: &str, place: &str, window: &Window) -> Result<Control> {
    let mut matches = named(level, name);
    prefer(&mut matches, |item| item.control_type == ControlType::MenuItem);
    prefer(&mut matches, |item| item.enabled);
    match matches[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(Code::NoControl, format!("{place} has no item {}", quoted(name)))
            .with_choices(Vec::from_iter(level.iter().take(MAX_LISTED_ITEMS).map(|item| prefix(&item.name, 80).into())))
            .next(Advice::ChooseMenuItem)),
        _ => {
            let matches = Vec::from_iter(matches.into_iter().map(|item| (window.clone(), item.clone())));
            let mut error = ambiguous(&format_args!("the name {} in {place}", quoted(name)), &matches);
            // The items go with their menu, so their indexes would be of no use.
            error.details.candidates = None;
            Err(error.next("open the menu with the path that leads to it, and name the item with nth"))
        }
    }
}

fn click(button: Button) -> Action {
    Action::Click { button, count: 1, modifiers: Vec::new(), hold_ms: 0 }
}

/// The action that opens the menu of `item`, if it has one. Pixels do not tell, so there the caller's word counts.
fn opening(item: &Control) -> Option<Action> {
    let expands = item.can(ControlAction::Expand) || item.state.expand_collapse.is_some();
    let is_plain_opener = item.is_seen() || item.internal.opens_menu;
    expands.then_some(Action::Invoke(Some(ControlAction::Expand))).or(is_plain_opener.then(|| click(Button::Left)))
}

struct Walk<'a> {
    agent: &'a Agent,
    request: &'a Act,
    window: &'a Window,
    context: &'a RequestContext<'a>,
    /// The items that showed before the walk, or that belong to no menu which it has opened.
    foreign: HashSet<String>,
    has_sent: bool,
}

impl Walk<'_> {
    fn look(&self) -> Result<Shown> {
        self.agent.menus_of(self.window, &self.context.budget)
    }

    fn step(&mut self, target: Target, action: Action) -> Result<Acted> {
        let step =
            Act { activate: self.request.activate, timeout_ms: self.request.timeout_ms, ..Act::plain(target, action) };
        let acted = self.agent.act_in_part(&step, self.context);
        self.has_sent |= acted.as_ref().map_or_else(Error::may_have_run, |_| true);
        acted
    }

    fn on(&self, item: &Control) -> Target {
        Target::Control(ControlRef::Known(KnownControl::new(self.window.handle, item)))
    }

    /// Opens a menu with `action`, and returns its items: those that appear, and those that hang under its opener.
    fn open(&mut self, target: Target, action: Action, opener: Option<&Control>, place: &str) -> Result<Vec<Control>> {
        let mut earlier: HashSet<_> = self.look()?.items().into_iter().map(|item| item.id).collect();
        // A page's menu may be open from before, and then no item appears.
        let is_expanded = |own: &Control| own.state.expand_collapse == Some(ExpandCollapse::Expanded);
        if opener.is_some_and(|own| own.internal.in_page && is_expanded(own)) && !earlier.is_empty() {
            if self.foreign.is_superset(&earlier) {
                earlier.clear();
            }
            self.foreign.clear();
        }
        self.step(target, action)?;
        let level = || -> Result<Vec<Control>> {
            let shown = self.look()?;
            let position = opener.and_then(|opener| shown.controls.iter().position(|own| own.id == opener.id));
            let below = position.map_or(&[][..], |position| descendants(&shown.controls, position));
            let mut items = shown.items();
            items.retain(|item| !earlier.contains(&item.id) || below.iter().any(|own| own.id == item.id));
            Ok(self.with_scrolled_items(&shown, &items).unwrap_or(items))
        };
        let is_open = |level: &Result<Vec<Control>>| !level.as_ref().is_ok_and(Vec::is_empty);
        let level = self.agent.poll(OPENING_TIMEOUT, &self.context.budget, level, is_open)??;
        match level.is_empty() {
            true => Err(Error::new(Code::NoControl, format!("{place} did not open, or shows no item"))
                .next(Advice::ObserveAgain)),
            false => Ok(level),
        }
    }

    /// A menu that is taller than the screen has more items than it shows.
    fn with_scrolled_items(&self, shown: &Shown, items: &[Control]) -> Option<Vec<Control>> {
        let first = shown.controls.iter().position(|own| items.first().is_some_and(|first| first.id == own.id))?;
        let menu = &shown.controls[ancestors(&shown.controls, first).next()?];
        let is_tall = shown.view.popups.iter().any(|popup| popup.rect.height() * 2 > shown.view.screen.height());
        let read = || self.agent.tree(&shown.view, Some(menu.address()), tree_options(true), &self.context.budget).ok();
        let mut all = (is_tall && !menu.is_seen()).then(read)??.controls;
        all.retain(|own| own.depth == 1 && own.control_type == ControlType::MenuItem && !own.name.is_empty());
        all.retain(|own| !own.internal.hidden || own.rect.is_some());
        items.iter().all(|item| all.iter().any(|own| own.id == item.id)).then_some(all)
    }

    /// Whether Escape would go to a menu. With none open, it would go to the window, and might close that.
    fn is_in_menus(&self) -> Result<bool> {
        let Some(view) = self.agent.current_view(self.window)?.filter(|view| view.window.enabled) else {
            return Ok(false);
        };
        if !view.popups.is_empty() && self.agent.desktop.windows.menu_holds_input()? {
            return Ok(true);
        }
        let shown = self.look()?;
        // Escape closes a menu of the bar, and may leave the keyboard with the bar itself. A bar of popovers keeps it
        // even then, like any other widget.
        let keeps_keyboard = |own: &Control| {
            (own.internal.in_menu_bar || own.control_type == ControlType::MenuBar)
                && !own.internal.in_page
                && !own.internal.quirks.menus_are_popovers
        };
        Ok(shown.items().iter().any(|item| !self.foreign.contains(&item.id))
            || control::focused(&shown.controls).is_some_and(keeps_keyboard))
    }

    /// Presses Escape for each of at most `levels` open menus. Returns whether all are closed.
    fn close(&mut self, levels: usize) -> Result<bool> {
        let (agent, budget) = (self.agent, &self.context.budget);
        for _ in 0..=levels {
            if !self.is_in_menus()? {
                return Ok(true);
            }
            let (_input, before) = (agent.take_input(budget)?, agent.scene(Some(self.window))?);
            let target = Some(self.window).filter(|window| !window.is_tray_icon());
            self.has_sent = true;
            agent.frames.outdated_by(|| agent.press_keys(target, &[Key::Escape.into()], self.context))?;
            agent.check_responding(self.window, budget)?;
            agent.settle(Some(self.window), &before, CLOSING_TIMEOUT, budget)?;
        }
        self.is_in_menus().map(|is_open| !is_open)
    }

    /// Returns the items among which the path starts, and what to call them.
    fn start(&mut self, first: &str, levels: usize) -> Result<(Vec<Control>, String)> {
        let shown = self.look()?;
        let (open, is_context_menu) = (shown.items(), matches!(self.request.target, Target::Control(_)));
        let is_open = !shown.view.popups.is_empty();
        self.foreign = open.iter().filter(|item| !item.internal.in_popup).map(|item| item.id.clone()).collect();
        if !is_context_menu && named(&shown.openers(), first).is_empty() && !named(&open, first).is_empty() {
            return Ok((open, "the open menu".into()));
        }
        if is_open {
            self.close(levels)?;
        }
        if is_context_menu || self.window.is_tray_icon() {
            let (target, place) = (self.request.target.clone(), "the context menu");
            return Ok((self.open(target, click(Button::Right), None, place)?, place.into()));
        }
        Ok((if is_open { self.look()?.openers() } else { shown.openers() }, "the menu bar".into()))
    }

    /// Returns the last item, with the result of invoking it.
    fn follow(&mut self, path: &[String], action: Option<ControlAction>) -> Result<(Acted, Control)> {
        let (checks, window) = (&self.context.checks, self.window);
        let [first, ..] = path else { return Err(Error::invalid("menu", "is empty")) };
        let (mut level, mut place) = self.start(first, path.len() + 1)?;
        let mut item = checks.record(ControlFound, pick(&level, first, &place, window))?;
        for name in &path[1..] {
            check_control_enabled(&item)?;
            let has_none =
                || Error::invalid("menu", format_args!("goes on after {}, which has no submenu", item.describe()));
            place = format!("the menu {}", quoted(&item.name));
            level = self.open(self.on(&item), opening(&item).ok_or_else(has_none)?, Some(&item), &place)?;
            item = checks.record(ControlFound, pick(&level, name, &place, window))?;
        }
        let last = action.map(|action| Action::Invoke(Some(action))).or_else(|| opening(&item));
        Ok((self.step(self.on(&item), last.unwrap_or(Action::Invoke(None)))?, item))
    }

    /// Gives the app the time to show a dialog, which the caller would otherwise have to wait for in one more call.
    fn await_dialog(&self, item: &Control, before: &Scene) -> Result<()> {
        let (agent, began) = (self.agent, Instant::now());
        let has_opened = || -> Result<bool> {
            let list = agent.desktop.windows.list()?;
            Ok(list
                .foreground()
                .is_some_and(|front| !front.is_transient() && before.windows.get(front.handle).is_none()))
        };
        let may_come = || {
            let is_busy = self.window.pid.is_some_and(|pid| agent.desktop.processes.is_busy(pid));
            is_busy || began.elapsed() < DIALOG_TIMEOUTS[0] && promises_a_dialog(item)
        };
        if has_opened()? || !may_come() {
            return Ok(());
        }
        let timeout = DIALOG_TIMEOUTS[usize::from(promises_a_dialog(item))];
        if agent.poll(timeout, &self.context.budget, has_opened, |has| !matches!(has, Ok(false)) || !may_come())?? {
            agent.settle(Some(self.window), before, SETTLE_LIMIT, &self.context.budget)?;
        }
        Ok(())
    }

    fn still_shows(&self, item: &Control) -> bool {
        let has_popup = self.agent.current_view(self.window).ok().flatten().is_some_and(|view| !view.popups.is_empty());
        has_popup && self.look().is_ok_and(|shown| shown.items().iter().any(|own| own.id == item.id))
    }

    fn run(&mut self, path: &[String], action: Option<ControlAction>, before: &Scene) -> Result<Acted> {
        let (mut acted, item) = match self.follow(path, action) {
            Ok(done) => done,
            Err(error) if !self.has_sent => return Err(not_dispatched(error)),
            Err(error) => {
                let is_closed = self.close(path.len() + 1).unwrap_or(false);
                let fate = if is_closed { "the menus were closed again" } else { STAYED_OPEN };
                return Err(
                    Error { reason: format!("{}; {fate}", error.reason), ..error }.with_dispatched(Dispatched::Yes)
                );
            }
        };
        let is_a_menu =
            acted.control.as_ref().is_some_and(|now| now.state.expand_collapse == Some(ExpandCollapse::Expanded));
        if !is_a_menu && !item.internal.opens_menu && !item.is_seen() && !item.can(ControlAction::Expand) {
            self.await_dialog(&item, before)?;
            // A menu may stay open for a ticked item, and does for a radio item that was chosen already.
            let may_stay = acted.performed != Some(ControlAction::Invoke);
            if may_stay && self.close(path.len() + 1) == Ok(false) {
                acted.warning.get_or_insert(STAYED_OPEN.into());
            } else if !may_stay && acted.effect.opened.is_empty() && self.still_shows(&item) {
                acted.warning.get_or_insert(NOT_TAKEN.into());
            }
        }
        acted.effect = self.agent.scene(Some(self.window))?.effect_since(before);
        Ok(acted)
    }
}

impl Agent {
    fn menus_of(&self, window: &Window, budget: &Budget) -> Result<Shown> {
        self.check_responding(window, budget)?;
        let view = self.current_view(window)?.ok_or_else(|| Error::new(Code::NoWindow, "the window has closed"))?;
        Ok(Shown { controls: in_reading_order(self.tree(&view, None, tree_options(false), budget)?.controls), view })
    }

    /// Returns the window in which the path starts, once its first item or its control is there.
    fn menu_window(&self, request: &Act, first: &str, context: &RequestContext) -> Result<Window> {
        let RequestContext { budget, checks, .. } = context;
        checks.record(SessionUnlocked, self.check_session())?;
        let wanted = request.target.window().ok_or_else(|| Error::invalid("handle", "or pid is required"))?;
        let attempt = || {
            let list = self.desktop.windows.list()?;
            if let Target::Control(control) = &request.target {
                let known =
                    checks.record(ControlFound, self.identify(control, |own| !own.actions.is_empty(), budget))?;
                return self.window_holding(&list, &known).cloned();
            }
            let window = list.host_of(checks.record(WindowFound, list.resolve(wanted))?);
            checks.record(AppResponding, self.check_responding(window, budget))?;
            checks.record(NotBlockedByDialog, check_window_enabled(&list, window))?;
            let shown = self.menus_of(window, budget)?;
            let is_hidden = window.minimized || window.is_tray_icon();
            if !is_hidden && named(&shown.items(), first).is_empty() {
                checks.record(ControlFound, pick(&shown.openers(), first, "the menu bar", window))?;
            }
            Ok(window.clone())
        };
        match &request.target {
            Target::Control(control) => self.patiently(control, request.timeout_ms, budget, attempt),
            _ => self.patiently_in(wanted, request.timeout_ms, budget, attempt),
        }
    }

    pub(super) fn follow_menu(
        &self,
        request: &Act,
        path: &[String],
        action: Option<ControlAction>,
        context: &RequestContext,
    ) -> Result<WithImage<Acted>> {
        let first = path.first().map_or("", String::as_str);
        let window = &self.menu_window(request, first, context).map_err(not_dispatched)?;
        if window.minimized && request.activate {
            let _input = self.take_input(&context.budget).map_err(not_dispatched)?;
            self.activate(window, &context.budget).map_err(not_dispatched)?;
        }
        let mut walk = Walk { agent: self, request, window, context, foreign: HashSet::new(), has_sent: false };
        self.carry_out(request, Some(window), None, None, context, |before| walk.run(path, action, before))
    }
}
