//! Starts a program, an installed app, a document or a URI.

use super::app_log::AppLog;
use super::apps::{app_command, find_app, installed_apps};
use super::spawn::{self, expand};
use super::table::ProcessTree;
use crate::linux::accessibility;
use crate::{LaunchState, Started};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Advice, Error, Result, text};
use freedesktop_desktop_entry::DesktopEntry;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use tracing::debug;

pub struct Launched {
    tree: ProcessTree,
    exit_code: Arc<OnceLock<i32>>,
    log: Arc<AppLog>,
}

pub fn launch(path: &str, args: &[String], surroundings: &Surroundings) -> Result<Launched> {
    let (program, args) = resolve(path, args, surroundings)?;
    let mark = ProcessTree::new_mark();
    let mut command = spawn::prepare(&program, &accessibility::switched_on(surroundings), &mark)?;
    let (log, output) = AppLog::start()?;
    command.args(args).stdout(output.try_clone().doing("cannot share the app's log")?).stderr(output);
    let mut child = command.spawn().doing(format_args!("cannot start {program:?}"))?;
    debug!(pid = child.id(), "launched an app");
    let launched =
        Launched { tree: ProcessTree { leader: child.id(), mark, elevated: false }, exit_code: Arc::default(), log };
    let exit_code = launched.exit_code.clone();
    std::thread::spawn(move || exit_code.set(child.wait().map_or(-1, spawn::exit_code)));
    Ok(launched)
}

impl Started for Launched {
    fn pid(&self) -> u32 {
        self.tree.leader
    }

    fn is_ancestor_of(&self, pid: u32) -> bool {
        self.tree.includes(pid)
    }

    fn state(&self) -> LaunchState {
        let Some(&exit_code) = self.exit_code.get().filter(|_| self.tree.members().is_empty()) else {
            return LaunchState::Running;
        };
        LaunchState::Ended { exit_code, output: self.log.end() }
    }
}

/// Works out the program to run, and its arguments.
fn resolve(path: &str, args: &[String], surroundings: &Surroundings) -> Result<(PathBuf, Vec<OsString>)> {
    let cwd = surroundings.cwd.as_deref().map_or_else(|| std::env::current_dir().unwrap_or_default(), expand);
    let search_path = surroundings.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
    let find = |program: &std::path::Path| which::which_in(program, search_path.as_ref(), &cwd).ok();
    // No shell stands between, so a leading ~ would reach the app as it is.
    let home_expanded = |arg: &String| {
        if arg == "~" || arg.starts_with("~/") { expand(arg).to_string_lossy().into() } else { arg.clone() }
    };
    let args: Vec<String> = args.iter().map(home_expanded).collect();

    if let Some(program) = find(&expand(path)) {
        return Ok((program, args.into_iter().map(OsString::from).collect()));
    }
    let document = cwd.join(expand(path));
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
