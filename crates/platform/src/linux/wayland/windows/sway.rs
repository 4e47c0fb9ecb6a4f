//! Sway's IPC: its tree of containers, and its commands.

use super::apps::hash_of;
use crate::linux::wayland::compositor::ANSWER_TIMEOUT;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Point, Rect, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use tracing::warn;

const MAGIC: &[u8; 6] = b"i3-ipc";
const RUN_COMMAND: u32 = 0;
const GET_TREE: u32 = 4;
const MAX_REPLY_BYTES: u32 = 16 << 20;

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Area {
    x: i32,
    y: i32,
    width: i32,
    height: i32,
}

impl From<Area> for Rect {
    fn from(Area { x, y, width, height }: Area) -> Self {
        Rect::at(x, y, width, height)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub id: u64,
    pub name: Option<String>,
    pub app_id: Option<String>,
    pub pid: Option<u32>,
    /// The window's id in X11, if it is one of Xwayland's.
    pub window: Option<u32>,
    pub focused: bool,
    /// Only a container that is a window has this field.
    pub visible: Option<bool>,
    pub marks: Vec<String>,
    pub fullscreen_mode: u8,
    r#type: String,
    layout: String,
    rect: Area,
    window_rect: Area,
    deco_rect: Area,
    nodes: Vec<Container>,
    floating_nodes: Vec<Container>,
}

/// A window, in the compositor's units.
pub struct Shown<'a> {
    pub container: &'a Container,
    pub frame: Rect,
    pub content: Rect,
    pub is_floating: bool,
    /// The window's workspace, which leaves out the bars.
    pub room: Rect,
}

impl Container {
    fn collect<'a>(&'a self, parent: &Container, room: Rect, is_floating: bool, found: &mut Vec<Shown<'a>>) {
        let (rect, inner) = (Rect::from(self.rect), self.window_rect);
        if self.visible.is_some() {
            let content = Rect::at(
                rect.left.saturating_add(inner.x),
                rect.top.saturating_add(inner.y),
                inner.width,
                inner.height,
            );
            // `rect` lacks the title bar, which tabs and stacks share.
            let has_title = self.r#type == "floating_con" || !["tabbed", "stacked"].contains(&&*parent.layout);
            let top = rect.top.saturating_sub(if has_title { self.deco_rect.height } else { 0 });
            found.push(Shown { container: self, frame: Rect { top, ..rect }, content, is_floating, room });
        }
        let room = if self.r#type == "workspace" { rect } else { room };
        self.floating_nodes.iter().rev().for_each(|child| child.collect(self, room, true, found));
        self.nodes.iter().for_each(|child| child.collect(self, room, is_floating, found));
    }

    /// Lists the windows, topmost first.
    pub fn windows(&self) -> Vec<Shown<'_>> {
        let mut found = Vec::new();
        self.collect(self, Rect::default(), false, &mut found);
        // A window that is visible beside a full-screen one is that one's dialog.
        found.sort_by_key(|shown| {
            (shown.container.visible != Some(true), !shown.is_floating || shown.container.fullscreen_mode != 0)
        });
        found
    }

    /// Tells whether `point` lies on a monitor, but outside the room that it has for windows. A gap between windows and
    /// the edge cannot be told from a bar.
    pub fn has_bar_at(&self, point: Point) -> bool {
        let holds = |container: &Container| Rect::from(container.rect).contains(point);
        self.nodes
            .iter()
            .any(|output| output.name.as_deref() != Some("__i3") && holds(output) && !output.nodes.iter().any(holds))
    }
}

pub struct Sway {
    socket: PathBuf,
    /// This value differs for each start of sway, which numbers its containers anew.
    pub instance: u64,
}

#[derive(Deserialize)]
struct Outcome {
    error: Option<String>,
}

impl Sway {
    pub fn find() -> Option<Self> {
        let socket = PathBuf::from(std::env::var_os("SWAYSOCK")?);
        let made = socket.metadata().ok()?;
        let sway = Self { instance: hash_of((made.ino(), made.mtime(), made.mtime_nsec())), socket };
        let answer =
            sway.tree().inspect_err(|error| warn!(cause = ?error.cause, "SWAYSOCK is set, but sway does not answer"));
        answer.is_ok().then_some(sway)
    }

    fn ask<T: DeserializeOwned>(&self, kind: u32, payload: &str) -> Result<T> {
        let exchange = || -> io::Result<T> {
            let mut stream = UnixStream::connect(&self.socket)?;
            stream.set_read_timeout(Some(ANSWER_TIMEOUT)).and(stream.set_write_timeout(Some(ANSWER_TIMEOUT)))?;
            stream.write_all(
                &[MAGIC, &(payload.len() as u32).to_ne_bytes()[..], &kind.to_ne_bytes(), payload.as_bytes()].concat(),
            )?;
            let mut header = [0; 14];
            stream.read_exact(&mut header)?;
            let length = u32::from_ne_bytes([header[6], header[7], header[8], header[9]]);
            let mut reply = Vec::new();
            stream.take(length.min(MAX_REPLY_BYTES).into()).read_to_end(&mut reply)?;
            // The reply is decoded leniently, since sway passes on a title that is not UTF-8.
            Ok(serde_json::from_str(&String::from_utf8_lossy(&reply))?)
        };
        exchange().doing("cannot ask sway")
    }

    pub fn tree(&self) -> Result<Container> {
        self.ask(GET_TREE, "")
    }

    /// Runs commands on a container. They must hold no text of an app or a caller, since nothing is quoted.
    pub fn run(&self, container: u64, commands: &[String]) -> Result<()> {
        let outcomes: Vec<Outcome> = self.ask(RUN_COMMAND, &format!("[con_id={container}] {}", commands.join(", ")))?;
        outcomes
            .into_iter()
            .find_map(|outcome| outcome.error)
            .map_or(Ok(()), |error| Err(Error::failed(format!("sway refused: {error}"))))
    }
}
