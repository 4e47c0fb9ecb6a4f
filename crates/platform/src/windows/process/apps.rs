//! Installed apps: Start Menu shortcuts, packaged apps and App Paths. No drive is scanned.

use super::spawn::words_of;
use deskglove_model::protocol::system::{App, Apps, ListApps};
use deskglove_windows_base::folders::{expand, expand_variables};
use deskglove_windows_base::os::{Apartment, OsResult, size, take_com_text, text_of};
use deskglove_windows_base::process::Process;
use deskglove_windows_base::process_table;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use windows::Win32::Storage::FileSystem::GetLongPathNameW;
use windows::Win32::System::Com::{CLSCTX_INPROC_SERVER, CoCreateInstance, IPersistFile, STGM_READ};
use windows::Win32::UI::Shell::*;
use windows::core::{GUID, HSTRING, Interface};
use windows_registry::{CURRENT_USER, LOCAL_MACHINE};

const MAX_ENTRIES: usize = 10_000;
const MAX_FOLDER_DEPTH: usize = 8;
const MAX_FIELD_UNITS: usize = 8192;
const APP_PATHS: &str = r"Software\Microsoft\Windows\CurrentVersion\App Paths";
/// These programs run other apps, so their processes do not tell which app runs.
const HOSTS: [&str; 9] = ["cmd", "control", "explorer", "javaw", "mmc", "powershell", "pythonw", "rundll32", "wscript"];

pub enum Target {
    Program {
        path: PathBuf,
        arguments: String,
        folder: Option<PathBuf>,
    },
    /// A packaged app, which is started by its id.
    Packaged,
    /// A shortcut that only the shell can follow.
    Shell,
}

pub struct Entry {
    pub id: String,
    /// The name as the desktop shows it, in its own language.
    pub name: String,
    description: Option<String>,
    pub launch_path: String,
    pub target: Target,
}

fn stem_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

fn shown_name(path: &Path) -> Option<String> {
    let mut info = SHFILEINFOW::default();
    // SAFETY: the size of `info` is passed with it.
    unsafe {
        SHGetFileInfoW(
            &HSTRING::from(path),
            Default::default(),
            Some(&mut info),
            size::<SHFILEINFOW>(),
            SHGFI_DISPLAYNAME,
        )
    };
    // The field is copied, since the structure is packed on x86.
    Some(text_of(&{ info.szDisplayName }).trim_end_matches(".lnk").to_owned()).filter(|name| !name.is_empty())
}

/// Reads a shortcut through IShellLinkW, since the scripting object loses characters that the system's code page lacks.
pub fn shortcut(file: &Path) -> OsResult<Entry> {
    let _com = Apartment::for_the_shell();
    let field = |read: &dyn Fn(&mut [u16]) -> OsResult<()>| {
        let mut units = vec![0; MAX_FIELD_UNITS];
        read(&mut units).ok().map(|()| text_of(&units)).filter(|text| !text.is_empty())
    };
    // SAFETY: COM is set up on this thread, and each buffer's length is passed with it.
    let [target, arguments, folder, description] = unsafe {
        let link: IShellLinkW = CoCreateInstance(&ShellLink, None, CLSCTX_INPROC_SERVER)?;
        link.cast::<IPersistFile>()?.Load(&HSTRING::from(file), STGM_READ)?;
        // A shortcut from Windows Installer names its icon as its target, so that target is ignored.
        let flags = link.cast::<IShellLinkDataList>().and_then(|data| data.GetFlags()).unwrap_or(0);
        [
            field(&|units| link.GetPath(units, std::ptr::null_mut(), 0))
                .filter(|_| flags & SLDF_HAS_DARWINID.0 as u32 == 0),
            field(&|units| link.GetArguments(units)),
            field(&|units| link.GetWorkingDirectory(units)),
            field(&|units| link.GetDescription(units)),
        ]
    };
    let (arguments, folder) = (expand_variables(&arguments.unwrap_or_default()), folder.as_deref().map(expand));
    Ok(Entry {
        id: stem_of(file),
        name: shown_name(file).unwrap_or_else(|| stem_of(file)),
        // A description that starts with @ is only a reference into a program's resources.
        description: description.filter(|text| !text.starts_with('@')),
        launch_path: file.to_string_lossy().into(),
        target: target.map_or(Target::Shell, |target| Target::Program { path: expand(&target), arguments, folder }),
    })
}

#[derive(Default)]
struct Catalogue {
    entries: Vec<Entry>,
    warnings: Vec<String>,
}

impl Catalogue {
    fn add_start_menu(&mut self, id: &GUID) -> OsResult<()> {
        // SAFETY: the path comes from COM's allocator.
        let top = PathBuf::from(unsafe { take_com_text(SHGetKnownFolderPath(id, KF_FLAG_DONT_VERIFY, None)?) });
        let mut folders = vec![(top.clone(), 0)];
        while let Some((folder, depth)) =
            folders.pop().filter(|_| self.entries.len() + self.warnings.len() < MAX_ENTRIES)
        {
            for child in std::fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_ENTRIES) {
                let path = child.path();
                if child.file_type().is_ok_and(|kind| kind.is_dir()) && depth < MAX_FOLDER_DEPTH {
                    folders.push((path, depth + 1));
                } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lnk")) {
                    let id = path.strip_prefix(&top).unwrap_or(&path).with_extension("").to_string_lossy().into();
                    match shortcut(&path) {
                        Ok(entry) => self.entries.push(Entry { id, ..entry }),
                        Err(error) => self.warnings.push(format!("{path:?} cannot be read: {error}")),
                    }
                }
            }
        }
        Ok(())
    }

    fn add_packaged(&mut self) -> OsResult<()> {
        // SAFETY: COM is set up on this thread, and each name comes from its allocator.
        unsafe {
            let folder: IShellItem = SHGetKnownFolderItem(&FOLDERID_AppsFolder, KF_FLAG_DEFAULT, None)?;
            let items: IEnumShellItems = folder.BindToHandler(None, &BHID_EnumItems)?;
            for _ in 0..MAX_ENTRIES {
                let mut next = [None];
                items.Next(&mut next, None)?;
                let [Some(item)] = next else { break };
                let [id, name] = [SIGDN_PARENTRELATIVEPARSING, SIGDN_NORMALDISPLAY]
                    .map(|form| item.GetDisplayName(form).map(|name| take_com_text(name)).unwrap_or_default());
                // Only the id of a packaged app has a "!". The folder's other items repeat the shortcuts.
                if id.contains('!') {
                    let launch_path = format!(r"shell:AppsFolder\{id}");
                    self.entries.push(Entry { id, name, description: None, launch_path, target: Target::Packaged });
                }
            }
        }
        Ok(())
    }

    fn add_app_paths(&mut self, hive: &windows_registry::Key) -> OsResult<()> {
        let Ok(key) = hive.open(APP_PATHS) else { return Ok(()) };
        for id in key.keys()?.take(MAX_ENTRIES) {
            let Ok(target) = key.open(&id).and_then(|app| app.get_string("")) else { continue };
            let path = expand(target.trim().trim_matches('"'));
            if path.is_file() {
                let (name, launch_path) = (stem_of(id.as_ref()), path.to_string_lossy().into());
                let target = Target::Program { path, arguments: String::new(), folder: None };
                self.entries.push(Entry { id, name, description: None, launch_path, target });
            }
        }
        Ok(())
    }
}

/// Lists the installed apps, and a warning for each source that cannot be read.
pub fn installed() -> (Vec<Entry>, Vec<String>) {
    let (_com, mut catalogue) = (Apartment::for_the_shell(), Catalogue::default());
    let sources = [
        ("the user's Start Menu", catalogue.add_start_menu(&FOLDERID_Programs)),
        ("the common Start Menu", catalogue.add_start_menu(&FOLDERID_CommonPrograms)),
        ("the packaged apps", catalogue.add_packaged()),
        ("the user's App Paths", catalogue.add_app_paths(CURRENT_USER)),
        ("the common App Paths", catalogue.add_app_paths(LOCAL_MACHINE)),
    ];
    let Catalogue { mut entries, mut warnings } = catalogue;
    warnings.extend(
        sources.into_iter().filter_map(|(source, read)| Some(format!("{source} cannot be read: {}", read.err()?))),
    );
    // The user's own entry comes first, and replaces the common one.
    let mut ids = HashSet::new();
    entries.retain(|entry| ids.insert(entry.id.to_lowercase()));
    (entries, warnings)
}

/// Finds an app by its id, by its shown name, or by the name of its file, which stays English on a translated desktop.
pub fn position(entries: &[Entry], wanted: &str) -> Option<usize> {
    let wanted = wanted.to_lowercase();
    let by = |text: fn(&Entry) -> &str| entries.iter().position(|entry| text(entry).to_lowercase() == wanted);
    by(|entry| &entry.id).or(by(|entry| &entry.name)).or(by(|entry| entry.id.rsplit('\\').next().unwrap_or_default()))
}

/// Spells a path so that its short and long forms compare equal.
fn comparable(path: &Path) -> String {
    let mut units = vec![0; MAX_FIELD_UNITS];
    // SAFETY: the buffer's length is passed with it.
    match unsafe { GetLongPathNameW(&HSTRING::from(path), Some(&mut units)) } as usize {
        1..MAX_FIELD_UNITS => text_of(&units),
        _ => path.to_string_lossy().into(),
    }
    .to_lowercase()
}

pub fn list(request: &ListApps) -> Apps {
    let (entries, warnings) = installed();
    let has_packaged = entries.iter().any(|entry| matches!(entry.target, Target::Packaged));
    let mut running = Vec::new();
    for (pid, process) in process_table::running().filter_map(|entry| Some((entry.pid, Process::open(entry.pid).ok()?)))
    {
        let names = [process.path().as_deref().map(comparable), has_packaged.then(|| process.app_id()).flatten()];
        running.extend(names.into_iter().flatten().map(|name| (pid, name)));
    }
    let describe = |entry: Entry| {
        let (command, runs_as) = match &entry.target {
            Target::Program { path, arguments, .. } => {
                let is_host = !arguments.is_empty() && HOSTS.contains(&stem_of(path).to_lowercase().as_str());
                (
                    [vec![path.to_string_lossy().into()], words_of(arguments)].concat(),
                    (!is_host).then(|| comparable(path)),
                )
            }
            Target::Packaged => (Vec::new(), Some(entry.id.clone())),
            Target::Shell => (Vec::new(), None),
        };
        let pids = running.iter().filter(|(_, name)| Some(name) == runs_as.as_ref()).map(|(pid, _)| *pid).collect();
        let Entry { id, name, description, launch_path, .. } = entry;
        App { id, name, description, launch_path, command, pids, window_class: None, windows: Vec::new() }
    };
    let query = request.query.as_deref().unwrap_or_default().to_lowercase();
    let mentions = |app: &App| {
        let program = app.command.first().map(|path| stem_of(path.as_ref()));
        [&app.id, &app.name]
            .into_iter()
            .chain(&app.description)
            .chain(&program)
            .any(|text| text.to_lowercase().contains(&query))
    };
    let mut apps: Vec<_> = entries.into_iter().map(describe).filter(mentions).collect();
    apps.sort_by_key(|app| app.name.to_lowercase());
    Apps { apps, warnings }
}
