//! Starts a program, an installed app, a document or a URI.

use super::app_log::AppLog;
use super::elevation;
use super::lookup::{Resolved, missing_interpreter, resolve};
use super::spawn;
use super::table::{ProcessTree, name_of};
use crate::linux::accessibility;
use crate::{OutputSink, Started};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Exit, Result};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tracing::debug;

/// With these, Python prints at once and names the line of a crash, and Qt does not log our own questions.
const FOR_A_CLEAR_LOG: [(&str, &str); 3] =
    [("PYTHONUNBUFFERED", "1"), ("PYTHONFAULTHANDLER", "1"), ("QT_LOGGING_RULES", "qt.accessibility*=false")];

pub struct Launched {
    tree: ProcessTree,
    exit: Arc<OnceLock<Exit>>,
    log: AppLog,
    opens_a_document: bool,
    /// A process of the tree that ran at the last look. Asking about it saves a look at every process.
    survivor: Mutex<Option<u32>>,
}

pub fn launch(path: &str, args: &[String], surroundings: &Surroundings) -> Result<Launched> {
    let Resolved { program, args, opens_a_document } = resolve(path, args, surroundings)?;
    let mark = ProcessTree::new_mark();
    let mut command = spawn::prepare(&program, &accessibility::switched_on(surroundings), &mark)?;
    let is_unset = |name: &str| !surroundings.env.contains_key(name) && std::env::var_os(name).is_none();
    command.envs(FOR_A_CLEAR_LOG.into_iter().filter(|(name, _)| is_unset(name)));
    let (log, [stdout, stderr]) = AppLog::start()?;
    let mut child = command
        .args(args)
        .stdout(stdout)
        .stderr(stderr)
        .spawn()
        .doing(format_args!("cannot start {program:?}"))
        .map_err(|error| missing_interpreter(&program).unwrap_or(error))?;
    debug!(pid = child.id(), "launched an app");
    let tree = ProcessTree { leader: child.id(), mark, elevated: elevation::is_needed(surroundings) };
    let launched = Launched { tree, exit: Arc::default(), log, opens_a_document, survivor: Some(child.id()).into() };
    let exit = launched.exit.clone();
    std::thread::spawn(move || exit.set(child.wait().map(spawn::exit_of).unwrap_or_default()));
    Ok(launched)
}

impl Started for Launched {
    fn pid(&self) -> u32 {
        self.tree.leader
    }

    fn is_ancestor_of(&self, pid: u32) -> bool {
        self.tree.includes(pid)
    }

    fn opens_a_document(&self) -> bool {
        self.opens_a_document
    }

    fn exit(&self) -> Option<Exit> {
        self.exit.get().cloned()
    }

    fn is_running(&self) -> bool {
        let mut survivor = self.survivor.lock();
        if self.exit.get().is_some() && survivor.is_some_and(|pid| name_of(pid).is_none() || !self.tree.includes(pid)) {
            *survivor = self.tree.members().first().copied();
        }
        survivor.is_some()
    }

    fn read_output(&self, sink: OutputSink) {
        self.log.read(sink)
    }

    fn await_output(&self, time: Duration) {
        self.log.wait(time)
    }

    fn release(&self) {
        self.log.release()
    }

    fn end(&self) {
        // Once the tree is gone, its id may pass to another.
        if self.is_running() {
            self.tree.end()
        }
    }
}
