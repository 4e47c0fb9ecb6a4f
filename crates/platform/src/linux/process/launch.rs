//! Starts a program, an installed app, a document or a URI.

use super::app_log::AppLog;
use super::apps::{app_command, find_app, installed_apps};
use super::elevation;
use super::spawn::{self, expand};
use super::table::{ProcessTree, name_of};
use crate::linux::accessibility;
use crate::{OutputSink, Started};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Advice, Error, Exit, Result, text};
use freedesktop_desktop_entry::DesktopEntry;
use parking_lot::Mutex;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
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
    /// A process of the tree that ran at the last look. Asking about it saves a look at every process.
    survivor: Mutex<Option<u32>>,
}

pub fn launch(path: &str, args: &[String], surroundings: &Surroundings) -> Result<Launched> {
    let (program, args) = resolve(path, args, surroundings)?;
    let mark = ProcessTree::new_mark();
    let mut command = spawn::prepare(&program, &accessibility::switched_on(surroundings), &mark)?;
    let is_unset = |name: &str| !surroundings.env.contains_key(name) && std::env::var_os(name).is_none();
    command.envs(FOR_A_CLEAR_LOG.into_iter().filter(|(name, _)| is_unset(name)));
    let (log, [stdout, stderr]) = AppLog::start()?;
    let mut child =
        command.args(args).stdout(stdout).stderr(stderr).spawn().doing(format_args!("cannot start {program:?}"))?;
    debug!(pid = child.id(), "launched an app");
    let tree = ProcessTree { leader: child.id(), mark, elevated: elevation::is_needed(surroundings) };
    let launched = Launched { tree, exit: Arc::default(), log, survivor: Some(child.id()).into() };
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

/// Explains a program that is missing because a link is, as is usual in a virtualenv that was copied.
fn missing_link(program: &Path) -> Option<Error> {
    let is_in_virtualenv = program.parent()?.parent()?.join("pyvenv.cfg").exists();
    let is_python = program.file_name()?.to_string_lossy().starts_with("python");
    let problem = match std::fs::read_link(program) {
        _ if program.exists() => return None,
        Ok(target) => format!("{program:?} is a link to {target:?}, which leads to nothing on that desktop"),
        Err(_) if is_in_virtualenv && is_python => {
            format!("{program:?} is missing: in a virtualenv it is a link to the interpreter, which a push leaves out")
        }
        Err(_) => return None,
    };
    let advice = if is_in_virtualenv { Advice::MountVirtualenv } else { Advice::LaunchInstalledProgram };
    Some(Error::invalid("path", problem).next(advice))
}

/// Works out the program to run, and its arguments.
fn resolve(path: &str, args: &[String], surroundings: &Surroundings) -> Result<(PathBuf, Vec<OsString>)> {
    let cwd = surroundings.cwd.as_deref().map_or_else(|| std::env::current_dir().unwrap_or_default(), expand);
    let search_path = surroundings.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
    let find = |program: &Path| which::which_in(program, search_path.as_ref(), &cwd).ok();
    // No shell stands between, so a leading ~ would reach the app as it is.
    let home_expanded = |arg: &String| {
        if arg == "~" || arg.starts_with("~/") { expand(arg).to_string_lossy().into() } else { arg.clone() }
    };
    let args: Vec<String> = args.iter().map(home_expanded).collect();

    if let Some(program) = find(&expand(path)) {
        return Ok((program, args.into_iter().map(OsString::from).collect()));
    }
    let document = cwd.join(expand(path));
    missing_link(&document).map_or(Ok(()), Err)?;
    let apps = installed_apps().0;
    let own_entry =
        path.ends_with(".desktop").then(|| DesktopEntry::from_path(&document, None::<&[&str]>).ok()).flatten();
    if let Some(app) = own_entry.as_ref().or_else(|| find_app(&apps, path)) {
        return app_command(app, &args);
    }
    let subject = match (document.exists(), text::is_uri(path)) {
        (true, _) => document.into_os_string(),
        (false, true) => path.into(),
        (false, false) => {
            let suggestion = text::did_you_mean(path, apps.iter().filter_map(|app| app.desktop_entry("Name")));
            let problem = format!("{} is no program, app or file on that desktop{suggestion}", text::quoted(path));
            return Err(Error::invalid("path", problem).next(Advice::LaunchInstalledProgram));
        }
    };
    let gio = find("gio".as_ref()).map(|gio| (gio, vec!["open".into(), subject.clone()]));
    gio.or_else(|| find("xdg-open".as_ref()).map(|opener| (opener, vec![subject]))).ok_or_else(|| {
        Error::failed("opening a document or URI needs gio or xdg-open, and neither is installed")
            .next(Advice::LaunchAppWithDocument)
    })
}
