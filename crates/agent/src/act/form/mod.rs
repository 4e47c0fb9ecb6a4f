//! Fills in a form. All fields are found before any is changed, and all are read back after the last, since setting one
//! may change another.

mod date;
mod field;

use crate::checks::check_window_enabled;
use crate::effect::Scene;
use crate::look::{SHOWN_VALUE_CHARS, WHOLE_VALUE_CHARS, tree_options};
use crate::password_watch::is_all_masks;
use crate::search::{Narrowing, ambiguous, cut_short, prefer};
use crate::{Agent, RequestContext, WithImage, not_dispatched};
use deskglove_model::control::Toggle;
use deskglove_model::error::ActionCheck::{
    AppResponding, ControlFound, NotBlockedByDialog, SessionUnlocked, WindowFound,
};
use deskglove_model::protocol::act::{Act, Acted, Action, Button, Filled, Form, Method, Target};
use deskglove_model::protocol::observe::{ControlRef, KnownControl};
use deskglove_model::reading_order::in_reading_order;
use deskglove_model::selector::Selector;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Control, ControlType, Dispatched, Error, Result, Window};
use deskglove_platform::{TreeOptions, View};
use field::{Field, Setting};
use std::time::Duration;

/// A button may be enabled this long after the last field was set.
const ENABLING_TIME_MS: u64 = 2000;
/// A choice in a page often has the next field's options fetched anew, which would undo what was set there meanwhile.
const RELOADING_TIME: Duration = Duration::from_millis(400);
const SUBMIT_UNSEEN: &str = "the button was pressed, but nothing was seen to change";

fn about(name: &str) -> impl Fn(Error) -> Error {
    move |mut error| {
        if error.code == Code::InvalidArgument {
            error = error.with_argument(format!("fields.{}", prefix(name, 100)));
            error.next = None;
        }
        Error { reason: format!("for {}: {}", quoted(prefix(name, 100)), error.reason), ..error }
    }
}

/// What a control shows, in the terms in which a form's values are given.
fn shown_value(control: &Control) -> Option<String> {
    let is_on = control.state.toggle.map(|toggle| toggle == Toggle::On).or(control.state.selected);
    control
        .value
        .as_deref()
        .map(|value| prefix(value, SHOWN_VALUE_CHARS).into())
        .or(is_on.map(|is_on| is_on.to_string()))
}

/// True if all are, false if one is, and otherwise unknown.
fn all_of(fields: &[Filled]) -> Option<bool> {
    let is_wrong = fields.iter().any(|field| field.verified == Some(false));
    let is_right = fields.iter().all(|field| field.verified == Some(true));
    (is_wrong || is_right).then_some(is_right)
}

struct Filling<'a> {
    agent: &'a Agent,
    request: &'a Act,
    form: &'a Form,
    context: &'a RequestContext<'a>,
}

impl Filling<'_> {
    /// Reads the form, also where it is scrolled away. It lies in the window that was named, or in its modal dialog.
    /// A pid also stands for any other dialog that is in front.
    fn read(&self) -> Result<(View, Vec<Control>)> {
        let (agent, RequestContext { budget, checks, .. }) = (self.agent, self.context);
        let wanted = self.request.target.window().ok_or_else(|| Error::invalid("handle", "or pid is required"))?;
        let list = agent.desktop.windows.list()?;
        let named = list.host_of(checks.record(WindowFound, list.resolve(wanted))?);
        let is_its_dialog = |front: &&Window| front.group_root == named.handle && !front.is_transient();
        let front = list.foreground().filter(is_its_dialog).filter(|_| matches!(wanted, WindowRef::Pid(_)));
        let window = list.blocker(named).filter(|_| !named.enabled).or(front).unwrap_or(named);
        checks.record(AppResponding, agent.check_responding(window, budget))?;
        checks.record(NotBlockedByDialog, check_window_enabled(&list, window))?;
        let view = agent.view(&list, window)?;
        let tree = agent.tree(&view, None, TreeOptions { spares_long_lists: true, ..tree_options(true) }, budget)?;
        let mut narrowing = Narrowing::new(agent, &view, budget);
        let within =
            self.form.within.as_ref().map(|outer| narrowing.inside(&tree.controls, outer, false)).transpose()?;
        if let Some(why) = narrowing.incomplete.or(cut_short(&tree)) {
            return Err(Error::new(Code::SearchIncomplete, format!("cannot tell which fields the form has: {why}")));
        }
        if within.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                Error::new(Code::NoControl, "within names nothing that holds fields").with_near_misses(narrowing.hints)
            );
        }
        Ok((view, in_reading_order(within.unwrap_or(tree.controls))))
    }

    fn find(&self, (view, controls): &(View, Vec<Control>), (name, value): &(String, String)) -> Result<Field> {
        self.agent.find_field(view, controls, (name, value), &self.context.budget).map_err(about(name))
    }

    /// Finds the button to press, first in the form and then in the rest of its window.
    fn find_button(&self, (view, controls): &(View, Vec<Control>), name: &str) -> Result<KnownControl> {
        let selector = Selector { name: Some(name.into()), ..Selector::default() };
        let is_button =
            |own: &Control| own.is_seen() || matches!(own.control_type, ControlType::Button | ControlType::Hyperlink);
        let mut matches = selector.select(controls);
        matches.retain(|own| !own.internal.hidden && is_button(own));
        prefer(&mut matches, |own| own.control_type == ControlType::Button);
        prefer(&mut matches, |own| own.internal.in_page);
        match matches[..] {
            [only] => Ok(KnownControl::new(view.window.handle, only)),
            [] if self.form.within.is_some() => {
                let window = WindowRef::Handle(view.window.handle);
                self.agent.identify(&ControlRef::Query { window, selector }, is_button, &self.context.budget)
            }
            [] => {
                let near = selector
                    .near_misses(controls.iter().filter(|own| is_button(own)))
                    .into_iter()
                    .map(Control::describe);
                Err(Error::new(Code::NoControl, format!("no button has {selector}"))
                    .with_near_misses(Vec::from_iter(near)))
            }
            _ => Err(ambiguous(
                &selector,
                &Vec::from_iter(matches.into_iter().map(|own| (view.window.clone(), own.clone()))),
            )),
        }
    }

    fn find_all(&self) -> Result<(Window, Vec<Field>, Option<KnownControl>)> {
        let read = self.read()?;
        let fields = self.form.fields.iter().map(|entry| self.find(&read, entry)).collect::<Result<Vec<_>>>()?;
        for (position, field) in fields.iter().enumerate() {
            if let Some(twin) = fields[..position].iter().position(|other| other.control.id == field.control.id) {
                let [one, other] = [twin, position].map(|own| quoted(&self.form.fields[own].0));
                return Err(Error::invalid("fields", format_args!("has {one} and {other}, which are the same field")));
            }
        }
        let button = self.form.submit.as_ref().map(|name| self.find_button(&read, name)).transpose()?;
        Ok((read.0.window, fields, button))
    }

    /// Reads a field afresh. A page may have replaced it by a new element, which is then found by its name.
    fn refresh(&self, window: &Window, field: &mut Field, entry: &(String, String)) -> Result<()> {
        let (agent, budget) = (self.agent, &self.context.budget);
        agent.check_responding(window, budget)?;
        let view = agent.current_view(window)?.ok_or_else(|| Error::new(Code::NoWindow, "its window has closed"))?;
        match agent.relocate(&view, &KnownControl::new(window.handle, &field.control), WHOLE_VALUE_CHARS, budget) {
            Err(error) if error.code == Code::StaleElement => *field = self.find(&self.read()?, entry)?,
            control => field.control = control?,
        }
        Ok(())
    }

    fn step(&self, control: KnownControl, action: Action) -> Result<Acted> {
        let step =
            Act { activate: self.request.activate, ..Act::plain(Target::Control(ControlRef::Known(control)), action) };
        self.agent.act_in_part(&step, self.context)
    }

    /// Returns `None` for a field that has its value already.
    fn set(&self, window: &Window, field: &mut Field, entry: &(String, String)) -> Result<Option<Acted>> {
        if !field.parts.is_empty() {
            let mut last = None;
            for part in &mut field.parts {
                let has_begun = last.is_some();
                let begun = |error: Error| if has_begun { error.with_dispatched(Dispatched::Yes) } else { error };
                last = self.set(window, part, entry).map_err(begun)?.or(last);
            }
            return Ok(last);
        }
        self.refresh(window, field, entry).map_err(not_dispatched)?;
        // The field that has the keyboard may show a text that its app has not applied yet.
        let is_applied = !(field.control.focused && field.control.takes_text());
        if is_applied && field.setting.holds(&field.control) == Some(true) {
            return Ok(None);
        }
        let step = || self.step(KnownControl::new(window.handle, &field.control), field.action.clone());
        let acted = step()?;
        // A box with three states may need a second click.
        let is_on_its_way = |now: &Control| {
            [now, &field.control].iter().any(|own| own.state.toggle == Some(Toggle::Indeterminate))
                && field.setting.holds(now) == Some(false)
        };
        match acted.verified == Some(true) && acted.control.as_ref().is_some_and(is_on_its_way) {
            true => step().map(Some).map_err(|error| error.with_dispatched(Dispatched::Yes)),
            false => Ok(Some(acted)),
        }
    }

    fn read_back(&self, window: &Window, field: &mut Field, entry: &(String, String), set: Option<&Acted>) -> Filled {
        let (name, seen_then) = (entry.0.clone(), set.and_then(|set| set.control.as_ref()));
        if !field.parts.is_empty() {
            let parts = Vec::from_iter(field.parts.iter_mut().map(|part| self.read_back(window, part, entry, None)));
            let warning = parts.iter().find_map(|part| part.warning.clone());
            return Filled { name, verified: all_of(&parts), value: None, is_shown: true, warning };
        }
        if field.control.is_seen() {
            let (verified, warning) = (set.and_then(|set| set.verified), set.and_then(|set| set.warning.clone()));
            return Filled { name, verified, value: None, is_shown: verified == Some(true), warning };
        }
        if let Err(error) = self.refresh(window, field, entry) {
            let warning = Some(format!("it could not be read back: {}", error.reason));
            return Filled { name, verified: None, value: None, is_shown: false, warning };
        }
        let now = &field.control;
        let is_password = now.password || set.is_some_and(|set| set.reached_a_password);
        let is_masked = is_password
            || (now.value.as_deref().is_some_and(is_all_masks) && seen_then.is_some_and(|then| then.password));
        // A combo box may tell its value only while its list is open, which it was when it had been set.
        let is_silent = matches!(field.setting, Setting::Value(_))
            && now.control_type == ControlType::ComboBox
            && now.value.is_none();
        let verified =
            if is_silent { set.and_then(|set| set.verified) } else { field.setting.holds(now).filter(|_| !is_masked) };
        let value = shown_value(now).filter(|_| verified != Some(true) && !is_masked);
        Filled { name, verified, value, is_shown: !is_password, warning: set.and_then(|set| set.warning.clone()) }
    }

    fn submit(&self, window: &Window, button: KnownControl) -> Result<Acted> {
        let (agent, budget) = (self.agent, &self.context.budget);
        let read = || agent.current_view(window).ok().flatten().map(|view| agent.relocate(&view, &button, 0, budget));
        let is_disabled = |now: &Option<Result<Control>>| matches!(now, Some(Ok(now)) if !now.enabled);
        let now = agent.poll(Duration::from_millis(ENABLING_TIME_MS), budget, read, |now| !is_disabled(now))?;
        let button = match now {
            Some(Err(error)) if error.code == Code::StaleElement => self.find_button(&self.read()?, &button.name)?,
            _ => button,
        };
        let click = Action::Click { button: Button::Left, count: 1, modifiers: Vec::new(), hold_ms: 0 };
        let is_seen = button.source == deskglove_model::control::SourceId::Pixels;
        self.step(button, if is_seen { click } else { Action::Invoke(None) })
    }

    fn run(
        &self,
        window: &Window,
        mut fields: Vec<Field>,
        button: Option<KnownControl>,
        before: &Scene,
    ) -> Result<Acted> {
        let (entries, mut steps) = (&self.form.fields, Vec::<Option<Acted>>::new());
        let stopped = |error: Error, steps: &[Option<Acted>]| {
            let (applied, total) = (steps.len(), entries.len());
            let error = error.with_applied(applied).with_total(total);
            if steps.iter().all(Option::is_none) {
                return error;
            }
            let reason = format!("stopped after {applied} of {total} fields: {}", error.reason);
            Error { code: Code::PartialInput, reason, ..error }
                .next(Advice::FillTheRest)
                .with_dispatched(Dispatched::Yes)
        };
        for (field, entry) in fields.iter_mut().zip(entries) {
            let set = self.set(window, field, entry).map_err(|error| stopped(about(&entry.0)(error), &steps))?;
            let is_a_choice = field.control.internal.in_page && field.control.control_type == ControlType::ComboBox;
            if is_a_choice && set.is_some() && steps.len() + 1 < entries.len() {
                self.agent.desktop.input.pause(RELOADING_TIME, &self.context.budget)?;
            }
            steps.push(set);
        }
        let read = fields.iter_mut().zip(entries).zip(&steps);
        let filled: Vec<_> =
            read.map(|((field, entry), set)| self.read_back(window, field, entry, set.as_ref())).collect();
        let verified = all_of(&filled);
        let is_wrong = verified == Some(false);
        let submitted = button.as_ref().map(|_| !is_wrong);
        let pressed = button.filter(|_| !is_wrong).map(|button| self.submit(window, button));
        let pressed = pressed.transpose().map_err(|error| stopped(about("submit")(error), &steps))?;
        let uses = |method| steps.iter().flatten().chain(&pressed).any(|step| step.method == method);
        let mut effect = self.agent.scene(Some(window))?.effect_since(before);
        effect.changed |= steps.iter().flatten().any(|step| step.effect.changed);
        Ok(Acted {
            window: Some(window.clone()),
            method: [Method::Keyboard, Method::Mouse].into_iter().find(|method| uses(*method)).unwrap_or_default(),
            effect,
            verified,
            reached_a_password: steps.iter().flatten().any(|step| step.reached_a_password),
            warning: pressed.as_ref().filter(|pressed| !pressed.effect.changed).map(|_| SUBMIT_UNSEEN.into()),
            filled,
            submitted,
            ..Acted::default()
        })
    }
}

impl Agent {
    pub(super) fn fill(&self, request: &Act, form: &Form, context: &RequestContext) -> Result<WithImage<Acted>> {
        let RequestContext { budget, checks, .. } = context;
        checks.record(SessionUnlocked, self.check_session()).map_err(not_dispatched)?;
        let wanted = request.target.window().ok_or_else(|| Error::invalid("handle", "or pid is required"))?;
        let filling = Filling { agent: self, request, form, context };
        let found = self.patiently_in(wanted, request.timeout_ms, budget, || filling.find_all());
        let found = found
            .map_err(|error| if error.details.checks.is_some() { error } else { checks.fail(ControlFound, error) });
        let (window, fields, button) = found.map_err(not_dispatched)?;
        self.carry_out(request, Some(&window), None, None, context, |before| {
            filling.run(&window, fields, button, before)
        })
    }
}
