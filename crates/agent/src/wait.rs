//! Waits for a condition. What is unknown never satisfies one.

use crate::Agent;
use crate::effect::Scene;
use crate::look::{SHOWN_VALUE_CHARS, WHOLE_VALUE_CHARS, area_of, tree_options};
use crate::search::prefer;
use deskglove_model::control::SourceId;
use deskglove_model::image::Bitmap;
use deskglove_model::ocr::Likeness;
use deskglove_model::protocol::observe::{ControlRef, KnownControl, Scope};
use deskglove_model::protocol::wait::{
    Condition, ControlLook, ControlSummary, ControlTest, LastLook, Subject, Wait, Waited, WindowTest,
};
use deskglove_model::window::WindowRef;
use deskglove_model::{Code, Control, Error, Handle, Result, Window, WindowList, text};
use deskglove_platform::Budget;
use std::time::{Duration, Instant};

/// What an action hands to the wait for its `expect`. A wait by itself has no part of it.
#[derive(Default)]
pub struct AfterAction<'a> {
    /// The window that received the action.
    pub window: Option<Handle>,
    /// The desktop as it was before the action.
    pub before: Option<&'a Scene>,
    /// The page that the window showed before the action, if a new one is expected.
    pub page: Option<&'a Control>,
}

impl AfterAction<'_> {
    fn window_or(&self, named: Option<WindowRef>) -> Option<WindowRef> {
        named.or(self.window.map(WindowRef::Handle))
    }

    fn required_window(&self, named: Option<WindowRef>) -> Result<WindowRef> {
        self.window_or(named).ok_or_else(|| Error::invalid("handle", "or pid is required for this kind of wait"))
    }
}

/// The outcome of one look: whether the condition holds, and what was seen.
type Sight = (bool, LastLook);

enum Presence {
    Absent { near_misses: Vec<String> },
    Unknown { reason: String },
    Present(Vec<KnownControl>),
}

/// Tests those of `windows` whose title has the text `title`.
fn judge_windows(list: &WindowList, mut windows: Vec<&Window>, title: &str, test: &WindowTest) -> Sight {
    let title = title.to_lowercase();
    let titles: Vec<_> = windows.iter().map(|window| text::prefix(&window.title, SHOWN_VALUE_CHARS)).collect();
    windows.retain(|window| window.title.to_lowercase().contains(&title));
    let satisfied = match test {
        WindowTest::Exists => !windows.is_empty(),
        WindowTest::Gone => windows.is_empty(),
        WindowTest::Foreground => windows.iter().any(|window| window.foreground),
    };
    let last = LastLook::Windows {
        titles: (windows.is_empty() && !title.is_empty()).then(|| titles.into_iter().map(Into::into).collect()),
        windows: windows.into_iter().cloned().collect(),
        foreground: list.foreground().map(|window| window.handle),
    };
    (satisfied, last)
}

impl Agent {
    pub(crate) fn wait(&self, wait: &Wait, action: &AfterAction, budget: &Budget) -> Result<Waited> {
        let (started, timeout) = (Instant::now(), Duration::from_millis(wait.timeout_ms));
        let until = |look: &mut dyn FnMut() -> Result<Sight>| {
            // An app that does not respond may only be busy, so the wait goes on.
            let done = |sight: &Result<Sight>| {
                sight.as_ref().map_or_else(|error| error.code != Code::TargetNotResponding, |sight| sight.0)
            };
            self.poll(timeout, budget, look, done)?
        };
        let (satisfied, last) = match &wait.condition {
            Condition::Sleep { .. }
            | Condition::Process { .. }
            | Condition::ProcessId { .. }
            | Condition::FileExists { .. } => {
                let waited = crate::system::wait(&*self.desktop.processes, wait, budget)?;
                return waited.ok_or_else(|| Error::failed("the condition cannot be waited for"));
            }
            Condition::WindowOpened => until(&mut || {
                let now = Scene { windows: self.desktop.windows.list()?, pixels: None };
                let opened = action.before.map(|before| now.effect_since(before).opened).unwrap_or_default();
                Ok((!opened.is_empty(), LastLook::Opened { opened }))
            })?,
            Condition::Window { window, test } => {
                let wanted = action.required_window(*window)?;
                until(&mut || self.look_at_windows(Some(wanted), "", test))?
            }
            Condition::Titled { window, part, test } => until(&mut || self.look_at_windows(*window, part, test))?,
            Condition::TrayIcon { pid, part } => until(&mut || {
                let list = self.desktop.windows.list()?;
                let is_meant = |icon: &&Window| icon.is_tray_icon() && pid.is_none_or(|pid| icon.pid == Some(pid));
                Ok(judge_windows(&list, list.iter().filter(is_meant).collect(), part, &WindowTest::Exists))
            })?,
            Condition::Control { subject, test, ocr } => {
                let agent = self.with_ocr(*ocr);
                let wanted = match subject {
                    Subject::Control(wanted) => wanted.clone(),
                    Subject::InTarget(selector) => {
                        ControlRef::Query { window: action.required_window(None)?, selector: selector.clone() }
                    }
                };
                until(&mut || {
                    agent.look_at_control(&wanted, test, budget).map(|(holds, look)| (holds, LastLook::Control(look)))
                })?
            }
            Condition::PageLoaded { window, part } => {
                let wanted = action.required_window(*window)?;
                until(&mut || {
                    let page = self.shown_page(wanted, budget)?;
                    let is_meant = |page: &Control| {
                        // An app that changes its page by script keeps its document, and gives it another title.
                        let is_new = action.page.is_none_or(|old| old.id != page.id || old.name != page.name);
                        is_new && page.name.to_lowercase().contains(&part.to_lowercase())
                    };
                    let loading = page.as_ref().is_some_and(|page| page.internal.loading);
                    let title = page.as_ref().map(|page| text::prefix(&page.name, SHOWN_VALUE_CHARS).into());
                    Ok((!loading && page.as_ref().is_some_and(is_meant), LastLook::Page { page: title, loading }))
                })?
            }
            Condition::ScreenStill { window, duration_ms } => {
                let (mut last, mut since) = (self.pixels_of(action.window_or(*window))?, Instant::now());
                until(&mut || {
                    let now = self.pixels_of(action.window_or(*window))?;
                    if now.differs_from(&last) {
                        (last, since) = (now, Instant::now());
                    }
                    let still_ms = since.elapsed().as_millis() as u64;
                    Ok((still_ms >= *duration_ms, LastLook::Stillness { still_ms }))
                })?
            }
            Condition::ScreenChanged { window, since } => {
                let observed = since
                    .map(|id| self.frames.get(id))
                    .transpose()?
                    .and_then(|frame| frame.pixels.unpack(frame.pixels.rect()));
                let before = match observed.or_else(|| action.before.filter(|_| window.is_none())?.pixels.clone()) {
                    Some(before) => before,
                    None => self.pixels_of(*window)?,
                };
                until(&mut || {
                    Ok((
                        self.capture(before.rect())?.is_none_or(|now| now.differs_from(&before)),
                        LastLook::Area { rect: before.rect() },
                    ))
                })?
            }
        };
        Ok(Waited { satisfied, elapsed_ms: started.elapsed().as_millis() as u64, last })
    }

    fn pixels_of(&self, window: Option<WindowRef>) -> Result<Bitmap> {
        let list = self.desktop.windows.list()?;
        let area = match window {
            Some(wanted) => area_of(&self.view(&list, list.resolve(wanted)?)?),
            None => self.desktop.screen.bounds()?,
        };
        self.capture(area)?.ok_or_else(|| Error::new(Code::NoWindow, "the window lies outside the screen"))
    }

    fn look_at_windows(&self, wanted: Option<WindowRef>, title: &str, test: &WindowTest) -> Result<Sight> {
        let list = self.desktop.windows.list()?;
        let windows: Vec<_> = match wanted {
            Some(wanted) => list.matching(wanted).collect(),
            // An icon often has the title of its app's window, and stays when that has gone.
            None => list.listed().filter(|window| !window.is_transient() && !window.is_tray_icon()).collect(),
        };
        Ok(judge_windows(&list, windows, title, test))
    }

    fn look_at_control(&self, wanted: &ControlRef, test: &ControlTest, budget: &Budget) -> Result<(bool, ControlLook)> {
        let is_gone = matches!(test, ControlTest::Gone);
        let sight = self.presence(wanted, test, budget).and_then(|presence| match presence {
            Presence::Absent { near_misses } => {
                Ok((is_gone, ControlLook::NotFound { reason: None, near_misses: Some(near_misses) }))
            }
            Presence::Unknown { reason } => Ok((false, ControlLook::Incomplete { reason })),
            Presence::Present(found) if found.len() > 1 => {
                // A terminal often shows a text twice, and it is there all the same.
                let is_shown =
                    matches!(test, ControlTest::Exists) && found.iter().all(|own| own.source == SourceId::Pixels);
                Ok((is_shown, ControlLook::Multiple { matches: found.len() }))
            }
            Presence::Present(found) => {
                let list = self.desktop.windows.list()?;
                let window = self.window_holding(&list, &found[0])?;
                self.check_responding(window, budget)?;
                let control = self.relocate(&self.view(&list, window)?, &found[0], WHOLE_VALUE_CHARS, budget)?;
                Ok((passes(&control, test), evidence(&control)))
            }
        });
        let unknown = |reason: &str| (false, ControlLook::Incomplete { reason: reason.into() });
        let list = self.desktop.windows.list()?;
        let window = wanted.window();
        let has_closed = list.matching(window).next().is_none();
        match sight {
            Ok((true, _)) if is_gone && list.matching(window).any(|window| window.minimized) => {
                Ok(unknown("the window is minimized"))
            }
            Err(error) => match (error.code, wanted) {
                (Code::NoWindow | Code::StaleObservation, _) if !has_closed => Ok(unknown(&error.reason)),
                (Code::StaleElement, ControlRef::Known(known)) if known.source == SourceId::Pixels => {
                    Ok(unknown(&format!("{}, which does not prove that it is gone", error.reason)))
                }
                (Code::NoWindow | Code::StaleObservation, _) | (Code::StaleElement, ControlRef::Known(_)) => {
                    Ok((is_gone, ControlLook::NotFound { reason: Some(error.reason), near_misses: None }))
                }
                (Code::Unsupported | Code::StaleElement, _) => Ok(unknown(&error.reason)),
                _ => Err(error),
            },
            sight => sight,
        }
    }

    fn presence(&self, wanted: &ControlRef, test: &ControlTest, budget: &Budget) -> Result<Presence> {
        let (scope, selector) = match wanted {
            ControlRef::Known(known) => return Ok(Presence::Present(vec![known.clone()])),
            ControlRef::Query { window, selector } => (Scope::Window(*window), selector),
        };
        let mut search = self.search(&scope, selector, tree_options(false), budget)?;
        if search.matches.is_empty() && !selector.counts() {
            search = self.search(&scope, selector, tree_options(true), budget)?;
            search.matches.retain(|(_, control)| !control.internal.hidden);
        }
        if let ControlTest::Matches { value: Some(_), .. } = test {
            // A field's label has the field's name, but no value.
            prefer(&mut search.matches, |(_, control)| control.value.is_some() || control.password);
        }
        Ok(match search.incomplete {
            Some(reason) => match search.near_misses.first().filter(|_| search.has_read_pixels) {
                Some(nearest) => Presence::Unknown { reason: format!("{reason}; the nearest is {nearest}") },
                None => Presence::Unknown { reason },
            },
            None if search.matches.is_empty() => match search.unfinished {
                Some(reason) => Presence::Unknown { reason },
                None => Presence::Absent { near_misses: search.near_misses },
            },
            None => Presence::Present(
                search.matches.iter().map(|(window, control)| KnownControl::new(window.handle, control)).collect(),
            ),
        })
    }
}

fn passes(control: &Control, test: &ControlTest) -> bool {
    match test {
        ControlTest::Exists => !control.internal.hidden,
        ControlTest::Gone => control.internal.hidden,
        ControlTest::Matches { enabled, value, state } => {
            enabled.is_none_or(|enabled| Some(enabled) == control.is_enabled())
                && value.as_deref().is_none_or(|value| match &control.internal.phrase {
                    Some(phrase) => phrase.is_named(value) == Some(Likeness::Sure),
                    None => !control.value_truncated && control.shown_value() == Some(value),
                })
                && control.state.satisfies(state)
        }
    }
}

fn evidence(control: &Control) -> ControlLook {
    let summary = ControlSummary {
        control_type: control.control_type,
        name: text::prefix(&control.name, SHOWN_VALUE_CHARS).into(),
        enabled: control.is_enabled(),
        value: control.shown_value().map(|value| text::prefix(value, SHOWN_VALUE_CHARS).into()),
        state: control.state.clone(),
        source: control.shown_source(),
    };
    if control.internal.hidden { ControlLook::Hidden(summary) } else { ControlLook::Unique(summary) }
}
