//! Installed apps, from their freedesktop entries.

use super::spawn::expand;
use super::table;
use deskglove_model::protocol::system::{App, Apps, ListApps};
use deskglove_model::{Error, Result};
use freedesktop_desktop_entry::DesktopEntry;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

const MAX_ENTRIES: usize = 10_000;
/// These programs run other apps, so their processes do not tell which app runs.
const INTERPRETERS: [&str; 9] = ["sh", "bash", "dash", "env", "python", "python3", "perl", "java", "flatpak"];

/// Lists the installed apps with their names in every language, and a warning for each entry that cannot be read.
pub fn installed_apps() -> (Vec<DesktopEntry>, Vec<String>) {
    let variable =
        |name: &str, default: &str| std::env::var(name).ok().filter(|set| !set.is_empty()).unwrap_or(default.into());
    let folders =
        [variable("XDG_DATA_HOME", "~/.local/share"), variable("XDG_DATA_DIRS", "/usr/local/share:/usr/share")];
    let folders = folders.iter().flat_map(|list| list.split(':')).map(|folder| expand(folder).join("applications"));
    let (mut apps, mut warnings, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
    for path in freedesktop_desktop_entry::Iter::new(folders).take(MAX_ENTRIES) {
        match DesktopEntry::from_path(&path, None::<&[&str]>) {
            // The user's own entry comes first, and replaces or hides the system's.
            Ok(app) if !ids.insert(app.id().to_owned()) => {}
            Ok(app) => apps.extend((app.exec().is_some() && !app.hidden()).then_some(app)),
            Err(error) => warnings.push(format!("{path:?} cannot be read: {error}")),
        }
    }
    (apps, warnings)
}

pub fn find_app<'a>(apps: &'a [DesktopEntry], wanted: &str) -> Option<&'a DesktopEntry> {
    let wanted = wanted.trim_end_matches(".desktop").to_lowercase();
    let is_called = |app: &DesktopEntry, key: &str| {
        let names = app.groups.desktop_entry().and_then(|group| group.0.get(key));
        names.is_some_and(|(plain, localised)| {
            localised.values().chain([plain]).any(|name| name.to_lowercase() == wanted)
        })
    };
    let shown = || apps.iter().filter(|app| !app.no_display());
    let by_id = apps.iter().find(|app| app.id().to_lowercase() == wanted);
    by_id
        .or_else(|| shown().find(|app| is_called(app, "Name")))
        .or_else(|| shown().find(|app| is_called(app, "GenericName")))
}

pub fn app_command(app: &DesktopEntry, args: &[String]) -> Result<(PathBuf, Vec<OsString>)> {
    let broken = |cause: &dyn std::fmt::Display| {
        Error::failed(format!("the entry {:?} has no usable Exec line: {cause}", app.path))
    };
    let mut words = app.parse_exec().map_err(|error| broken(&error))?.into_iter();
    let program = words.next().ok_or_else(|| broken(&"it is empty"))?;
    Ok((program.into(), words.chain(args.iter().cloned()).map(OsString::from).collect()))
}

fn mentions(app: &DesktopEntry, query: &str) -> bool {
    let group = app.groups.desktop_entry();
    let fields = ["Name", "GenericName", "Keywords", "Comment", "Exec"].into_iter().filter_map(|key| group?.0.get(key));
    let texts = fields.flat_map(|(plain, localised)| localised.values().chain([plain]).map(String::as_str));
    texts.chain([app.id()]).any(|text| text.to_lowercase().contains(query))
}

/// Lists the languages to try, in order. For example, `de_AT.UTF-8` stands for `de_AT`, then `de`.
fn languages(wanted: Option<&str>) -> Vec<String> {
    let own = || {
        ["LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|set| !set.is_empty()))
    };
    let listed = wanted.map(str::to_owned).or_else(own).unwrap_or_default().replace('-', "_");
    let forms = |locale: &str| {
        [&['.'][..], &['.', '_', '@']].map(|ends| locale.split(ends).next().unwrap_or_default().to_owned())
    };
    listed.split(':').flat_map(forms).collect()
}

pub fn list(request: &ListApps) -> Apps {
    let (entries, warnings) = installed_apps();
    let (query, languages) =
        (request.query.as_deref().unwrap_or_default().to_lowercase(), languages(request.language.as_deref()));
    let running = table::programs();
    let describe = |entry: &DesktopEntry| {
        let command = entry.parse_exec().unwrap_or_default();
        let own = command.first().filter(|word| !INTERPRETERS.contains(&word.rsplit('/').next().unwrap_or(word)));
        let program = own.and_then(|word| which::which(word).ok()?.canonicalize().ok());
        App {
            id: entry.id().into(),
            name: entry.name(&languages).map_or(entry.id().into(), Into::into),
            description: entry.comment(&languages).or(entry.generic_name(&languages)).map(Into::into),
            launch_path: format!("{}.desktop", entry.id()),
            command,
            pids: running.iter().filter(|(_, path)| Some(path) == program.as_ref()).map(|(pid, _)| *pid).collect(),
            window_class: entry.startup_wm_class().map(Into::into),
            windows: Vec::new(),
        }
    };
    let mut apps: Vec<_> =
        entries.iter().filter(|app| !app.no_display() && mentions(app, &query)).map(describe).collect();
    apps.sort_by_key(|app| app.name.to_lowercase());
    Apps { apps, warnings }
}
