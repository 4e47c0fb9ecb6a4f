//! Works out what a launch is to run, and explains why it cannot.

use super::apps::{app_command, find_app, installed_apps};
use super::spawn::{expand, working_folder};
use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Advice, Error, Result, text};
use freedesktop_desktop_entry::DesktopEntry;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The kernel reads no more of a script's first line.
const FIRST_LINE_BYTES: u64 = 256;

pub struct Resolved {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub opens_a_document: bool,
}

/// Explains a script that cannot start because the program on its first line is missing. The system's own error blames
/// the script.
pub fn missing_interpreter(script: &Path) -> Option<Error> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let interpreter = start.strip_prefix("#!")?.trim_start_matches(' ').split([' ', '\t', '\n']).next()?;
    let hint = if interpreter.ends_with('\r') { "; the script has Windows line ends" } else { "" };
    let problem = format!("{script:?} is run by {interpreter:?}, which is not on that desktop{hint}");
    (!Path::new(interpreter).exists()).then(|| Error::invalid("path", problem).next("mend the script's first line"))
}

/// Explains a program that is missing because a link is, as is usual in a virtualenv that was copied.
fn missing_link(program: &Path) -> Option<Error> {
    let is_in_virtualenv = program.parent()?.parent()?.join("pyvenv.cfg").exists();
    let is_python =
        program.file_name()?.to_string_lossy().strip_prefix("python").is_some_and(|version| !version.contains(' '));
    let problem = match std::fs::read_link(program) {
        _ if program.exists() => return None,
        Ok(target) => format!("{program:?} is a link to {target:?}, which leads to nothing on that desktop"),
        Err(_) if is_in_virtualenv && is_python => {
            format!("{program:?} is missing: in a virtualenv it is a link to the interpreter, which a push leaves out")
        }
        Err(_) => return None,
    };
    let advice = if is_in_virtualenv { Advice::MountProject } else { Advice::LaunchInstalledProgram };
    Some(Error::invalid("path", problem).next(advice))
}

/// Works out the program to run, and its arguments.
pub fn resolve(path: &str, args: &[String], surroundings: &Surroundings) -> Result<Resolved> {
    let cwd = working_folder(surroundings)?.unwrap_or_else(|| std::env::current_dir().unwrap_or_default());
    let search_path = surroundings.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"));
    let find = |program: &Path| which::which_in(program, search_path.as_ref(), &cwd).ok();
    // No shell stands between, so a leading ~ would reach the app as it is.
    let home_expanded = |arg: &String| {
        if arg == "~" || arg.starts_with("~/") { expand(arg).to_string_lossy().into() } else { arg.clone() }
    };
    let args: Vec<String> = args.iter().map(home_expanded).collect();

    if let Some(program) = find(&expand(path)) {
        return Ok(Resolved { program, args: args.into_iter().map(OsString::from).collect(), opens_a_document: false });
    }
    let document = cwd.join(expand(path));
    missing_link(&document).map_or(Ok(()), Err)?;
    let apps = installed_apps().0;
    let own_entry =
        path.ends_with(".desktop").then(|| DesktopEntry::from_path(&document, None::<&[&str]>).ok()).flatten();
    if let Some(app) = own_entry.as_ref().or_else(|| find_app(&apps, path)) {
        return app_command(app, &args).map(|(program, args)| Resolved { program, args, opens_a_document: false });
    }
    let opens_a_document = document.exists();
    let subject = match (opens_a_document, text::is_uri(path)) {
        (true, _) => document.into_os_string(),
        (false, true) => path.into(),
        (false, false) if path.split_once(' ').is_some_and(|(first, _)| find(&expand(first)).is_some()) => {
            let problem = format!("{} is a program with its arguments", text::quoted(path));
            return Err(Error::invalid("path", problem).next("pass the program alone as path, and the rest as args"));
        }
        (false, false) if path.contains('/') && expand(path).is_relative() => {
            let problem = format!("{} is no program, app or file in {cwd:?}", text::quoted(path));
            return Err(Error::invalid("path", problem).next(Advice::MountProject));
        }
        (false, false) => {
            let suggestion = text::did_you_mean(path, apps.iter().filter_map(|app| app.desktop_entry("Name")));
            let problem = format!("{} is no program, app or file on that desktop{suggestion}", text::quoted(path));
            return Err(Error::invalid("path", problem).next(Advice::LaunchInstalledProgram));
        }
    };
    let gio = find("gio".as_ref()).map(|gio| (gio, vec!["open".into(), subject.clone()]));
    let opener = gio.or_else(|| find("xdg-open".as_ref()).map(|opener| (opener, vec![subject])));
    opener.map(|(program, args)| Resolved { program, args, opens_a_document }).ok_or_else(|| {
        Error::failed("opening a document or URI needs gio or xdg-open, and neither is installed")
            .next(Advice::LaunchAppWithDocument)
    })
}
