//! The parts of a desktop that a console lacks. Each list is empty, and each other request is refused.

use deskglove_model::control::Tree;
use deskglove_model::protocol::command::Command;
use deskglove_model::protocol::system::{Apps, ListApps, Notify, Process, Surroundings};
use deskglove_model::{Code, Error, Result};
use deskglove_platform::{Budget, ControlSource, Processes, RunningCommand, Services, Started, TreeOptions, View};
use std::path::PathBuf;

pub struct Absent;

pub fn refusal<T>() -> Result<T> {
    Err(Error::new(Code::Unsupported, "a console has only a screen, a keyboard and a pointer"))
}

impl ControlSource for Absent {
    fn tree(&self, _: &View, _: TreeOptions, _: &Budget) -> Result<Tree> {
        Err(Error::new(Code::Unsupported, "a console has no controls but the text in its pixels")
            .next("leave `ocr` out"))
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
