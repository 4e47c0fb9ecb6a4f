//! The parts of a desktop that a console lacks. Each list is empty, and each other request is refused.

use deskglove_model::control::Tree;
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::system::{Apps, ListApps, Notify, Process, Session, Surroundings};
use deskglove_model::window::Integrity;
use deskglove_model::{Code, Error, Point, Result, Window, WindowList};
use deskglove_platform::{
    Budget, ControlSource, FocusToken, Processes, Response, RunningCommand, Services, Started, TreeOptions, View,
    Windows,
};
use std::path::PathBuf;

pub struct Absent;

fn refusal<T>() -> Result<T> {
    Err(Error::new(Code::Unsupported, "a console has only a screen, a keyboard and a pointer"))
}

impl Windows for Absent {
    fn list(&self) -> Result<WindowList> {
        Ok(WindowList::default())
    }

    fn at(&self, _: Point) -> Result<Option<Window>> {
        Ok(None)
    }

    fn is_managed(&self) -> bool {
        false
    }

    /// A console takes input whatever the guest shows, a lock screen too.
    fn session(&self) -> Result<Session> {
        Ok(Session::default())
    }

    fn own_integrity(&self) -> Integrity {
        Integrity::System
    }

    fn catch_up(&self, _: &Window, _: &Budget) -> Result<Response> {
        Ok(Response::Unknown)
    }

    fn arrange(&self, _: &Window, _: Arrangement) -> Result<()> {
        refusal()
    }

    fn force_foreground(&self, _: &Window) -> Result<()> {
        refusal()
    }

    fn menu_holds_input(&self) -> Result<bool> {
        Ok(false)
    }

    fn focus_token(&self) -> Result<FocusToken> {
        refusal()
    }

    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

impl ControlSource for Absent {
    fn tree(&self, _: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        refusal()
    }
}

impl Services for Absent {
    fn clipboard(&self) -> Result<Option<String>> {
        refusal()
    }

    fn set_clipboard(&self, _: &str) -> Result<()> {
        refusal()
    }

    fn notify(&self, _: &Notify) -> Result<()> {
        refusal()
    }
}

impl Processes for Absent {
    fn launch(&self, _: &str, _: &[String], _: &Surroundings, _: &Budget) -> Result<Box<dyn Started>> {
        refusal()
    }

    fn start(&self, _: &Command, _: &Budget) -> Result<Box<dyn RunningCommand>> {
        refusal()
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
        refusal()
    }

    fn named(&self, _: &str) -> Result<Vec<u32>> {
        refusal()
    }

    fn is_busy(&self, _: u32) -> bool {
        false
    }

    fn expand_path(&self, _: &str) -> Result<PathBuf> {
        refusal()
    }
}
