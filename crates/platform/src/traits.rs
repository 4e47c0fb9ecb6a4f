//! What the agent needs from a platform, apart from controls. Those come from a `ControlSource`.

use crate::Budget;

use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::keys::{Chord, Modifier};

use deskglove_model::protocol::act::{Arrangement, Button};
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::registry::{Listing, Registry};
use deskglove_model::protocol::system::{Apps, ListApps, Notify, Process, Session, Surroundings};

use deskglove_model::window::Integrity;
use deskglove_model::{Advice, Code, Error, Exit, Point, Rect, Result, Window, WindowList};

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Response {
    Answered,
    Frozen,
    /// The app offers no way to ask.
    Unknown,
}

/// A value that changes whenever keys might start going somewhere else. It is far cheaper to get than a window list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FocusToken(pub u64, pub u64);

pub trait Windows: Send + Sync {
    fn list(&self) -> Result<WindowList>;
    /// Returns the window that a click at `point` would hit, even if `list` leaves it out. `None` is the bare desktop.
    fn at(&self, point: Point) -> Result<Option<Window>>;
    /// Whether a window manager or shell is ready to place new windows.
    fn is_managed(&self) -> bool;
    fn session(&self) -> Result<Session>;
    /// The integrity level of this process, and so of the input that it sends.
    fn own_integrity(&self) -> Integrity;
    /// Returns once the app has handled the input sent so far, and any window that this opened is listed.
    fn catch_up(&self, window: &Window, budget: &Budget) -> Result<Response>;
    /// Like `catch_up`, for when nothing but typed text has been sent since the last call.
    fn catch_up_with_text(&self, window: &Window, budget: &Budget) -> Result<Response> {
        self.catch_up(window, budget)
    }
    /// Asks for a change. The caller reads the result back.
    fn arrange(&self, window: &Window, arrangement: Arrangement) -> Result<()>;
    /// Activates a window by blunter means, for when asking had no effect.
    fn force_foreground(&self, window: &Window) -> Result<()>;
    /// Asks the app to draw the whole window again, where the system has a way to.
    fn redraw(&self, _window: &Window) -> Result<()> {
        Ok(())
    }
    /// Whether an open menu takes all input, wherever it is aimed.
    fn menu_holds_input(&self) -> Result<bool>;
    /// Whether some window takes all keys, whichever has the focus. Only X11 lets an app do that.
    fn keyboard_is_grabbed(&self) -> Result<bool> {
        Ok(false)
    }
    fn focus_token(&self) -> Result<FocusToken>;
    fn diagnose(&self) -> Vec<Check>;
}

pub trait Screen: Send + Sync {
    fn bounds(&self) -> Result<Rect>;
    fn displays(&self) -> Result<Vec<Rect>>;
    /// `area` must lie within `bounds`.
    fn capture(&self, area: Rect) -> Result<Bitmap>;
    /// Captures `area` of a window as it would look if nothing lay on top, if the system can tell.
    fn capture_window(&self, _window: &Window, _area: Rect) -> Option<Bitmap> {
        None
    }
    /// Whether drawing counts as activity. Changes of windows always do.
    fn reports_drawing(&self) -> bool {
        false
    }
    /// How much later than on a local display an app's reaction shows here.
    fn lag(&self) -> Duration {
        Duration::ZERO
    }
    /// Returns a mark to pass to `wait_for_activity`. Take it before looking, so that no change slips in between.
    fn activity_mark(&self) -> u64;
    /// Returns once anything was drawn or a window changed after `mark`, or when the budget ends.
    fn wait_for_activity(&self, mark: u64, budget: &Budget) -> Result<()>;
    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    /// What counts is the character that arrives.
    Text,
    /// What counts is the key.
    Keys,
}

pub trait Input: Send + Sync {
    fn move_pointer(&self, to: Point) -> Result<()>;
    fn set_button(&self, button: Button, down: bool) -> Result<()>;
    /// Turns the wheel by one notch on each axis whose value is not 0. Positive is right and down.
    fn turn_wheel(&self, x: i32, y: i32) -> Result<()>;
    fn keyboard(&self, key_use: KeyUse, budget: &Budget) -> Result<Box<dyn Keyboard + '_>>;
    /// Describes the input method that now composes text from keys, if one is known to.
    fn input_method(&self) -> Option<String> {
        None
    }
    /// Lets time pass between two moves of a drag. An input that queues its events queues the pause too.
    fn pause(&self, time: Duration, budget: &Budget) -> Result<()> {
        budget.sleep(time)
    }
    /// Sends the events that are queued. The agent calls this after each step of an action. Most inputs queue nothing.
    fn flush(&self) -> Result<()> {
        Ok(())
    }
    /// Drops the events that are queued.
    fn discard(&self) {}
    /// Two clicks closer in time than this count as a double click.
    fn double_click_time(&self) -> Duration;
    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

/// A keyboard in use. Dropping it releases every key, and puts locks and layout back as they were.
pub trait Keyboard {
    /// Presses and releases `chord`; `upcoming` lets it prepare for what follows. If the focus is
    /// no longer `expected`, it sends nothing and returns `false`.
    fn press(&mut self, chord: &Chord, upcoming: &[Chord], expected: Option<FocusToken>) -> Result<bool>;
    /// Like `press`, but the keys stay down until this keyboard is dropped.
    fn press_down(&mut self, chord: &Chord, expected: Option<FocusToken>) -> Result<bool>;
    fn hold(&mut self, modifiers: &[Modifier]) -> Result<()>;
}

/// A program that `Processes::launch` started. The program goes on running when this value is dropped.
pub trait Started: Send + Sync {
    fn pid(&self) -> u32;
    fn is_ancestor_of(&self, pid: u32) -> bool;
    /// Whether the path was no program, and was handed to the app for its type of file.
    fn opens_a_document(&self) -> bool {
        false
    }
    /// How the program itself ended, once it has.
    fn exit(&self) -> Option<Exit>;
    /// Whether the program, or something that it started, still runs.
    fn is_running(&self) -> bool;
    /// Hands over all that was printed since the last call, without waiting.
    fn read_output(&self, sink: OutputSink);
    /// Returns when there may be more output, and after `time` at the latest.
    fn await_output(&self, time: Duration);
    /// Frees what was needed to read the output.
    fn release(&self) {}
    /// Kills the program and all that it started.
    fn end(&self);
}

/// Any process, which is followed even after its id has passed to another.
pub trait WatchedProcess: Send + Sync {
    /// Returns `None` while it runs. Its exit code is missing where the system does not tell it.
    fn exit(&self) -> Option<Exit>;
    /// Whether it is on its way out, and only lives on until its memory is saved or freed.
    fn is_dying(&self) -> bool {
        false
    }
}

/// Takes output as it comes: 0 for standard output, 1 for standard error.
pub type OutputSink<'a> = &'a mut dyn FnMut(usize, &[u8]);

pub trait RunningCommand: Send {
    fn pid(&self) -> u32;
    /// Returns the exit code. When the budget ends (`None`) or is cancelled, the whole process tree is killed.
    fn finish(self: Box<Self>, sink: OutputSink, budget: &Budget) -> Result<Option<i32>>;
}

/// The services that a desktop offers its apps.
pub trait Services: Send + Sync {
    /// Returns the clipboard's text, or `None` if it holds no text.
    fn clipboard(&self) -> Result<Option<String>>;
    /// The text that was selected last, which the middle button pastes. Windows has no such thing.
    fn primary_selection(&self) -> Result<Option<String>> {
        Ok(None)
    }
    fn set_clipboard(&self, text: &str) -> Result<()>;
    fn notify(&self, notification: &Notify) -> Result<()>;
}

pub trait Processes: Send + Sync {
    /// `path` is a program, an app's name or id, a document or a URI. `consent` bounds the wait for an elevation prompt.
    fn launch(
        &self,
        path: &str,
        args: &[String],
        surroundings: &Surroundings,
        consent: &Budget,
    ) -> Result<Box<dyn Started>>;
    fn start(&self, command: &Command, consent: &Budget) -> Result<Box<dyn RunningCommand>>;
    fn watch(&self, _pid: u32) -> Option<Box<dyn WatchedProcess>> {
        None
    }
    /// Lists apps with their processes, but without their windows.
    fn apps(&self, request: &ListApps) -> Apps;
    fn list(&self) -> Vec<Process>;
    /// Returns the name of a process, or `None` once it has ended.
    fn name_of(&self, pid: u32) -> Option<String>;
    /// Returns the whole command line of a process, with spaces between its words.
    fn command_line(&self, pid: u32) -> Option<String>;
    /// Ends a process. Without `force`, it only asks the process to end.
    fn end(&self, pid: u32, force: bool) -> Result<()>;
    fn named(&self, name: &str) -> Result<Vec<u32>>;
    /// Whether the process's main thread is computing, not waiting.
    fn is_busy(&self, pid: u32) -> bool;
    /// Expands `~` and environment variables.
    fn expand_path(&self, path: &str) -> Result<std::path::PathBuf>;
    /// What a program's file states as its version, where the system has such a thing.
    fn product_version(&self, _path: &std::path::Path) -> Option<String> {
        None
    }
    fn registry(&self, _request: &Registry) -> Result<Listing> {
        Err(Error::new(Code::Unsupported, "only Windows has a registry").next(Advice::UseSettingsFiles))
    }
}
