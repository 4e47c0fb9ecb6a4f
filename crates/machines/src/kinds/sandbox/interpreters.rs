//! Finds the interpreters that a project needs from outside its folder, such as the Python of its virtualenv.
//!
//! Whoever wrote the project chose its links, so they are trusted no further than to a real installation of Python or
//! Node.js. Of that, only the folders of programs and libraries are granted.

use super::bubblewrap::{PATH, is_reserved, is_system};
use crate::grants::Grants;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The other parts of an installation may hold a user's data, or conda's tokens.
const GRANTED_PARTS: &str =
    "bin lib lib64 libexec plugins qml ssl fonts etc/fonts share/X11 share/glib-2.0 share/icons pyvenv.cfg";
const NODE_COMMANDS: [&str; 5] = ["node", "npm", "npx", "pnpm", "yarn"];
/// A project is searched this many folders deep, and no further than this many folders.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 5000;
const MAX_LINKS: usize = 40;
const MAX_FILE_BYTES: usize = 64 << 10;

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn text_of(file: &Path) -> Option<String> {
    let bytes = deskglove_files::read_up_to(deskglove_files::open_regular(file).ok()?, MAX_FILE_BYTES).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

/// Returns where a path really leads, and each link on the way with its target.
fn follow(path: &Path) -> Option<(PathBuf, Vec<(PathBuf, PathBuf)>)> {
    let (mut real, mut rest, mut links) = (PathBuf::new(), path.is_absolute().then(|| path.to_owned())?, Vec::new());
    loop {
        let mut components = rest.components();
        match components.next() {
            None => return real.exists().then_some((real, links)),
            Some(Component::ParentDir) => _ = real.pop(),
            Some(Component::CurDir) => {}
            Some(part) => real.push(part),
        }
        rest = components.as_path().into();
        if let Ok(target) = fs::read_link(&real) {
            rest = target.join(&rest);
            links.push((real.clone(), target));
            real.pop();
        }
        if links.len() > MAX_LINKS {
            return None;
        }
    }
}

fn is_virtualenv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

fn is_installation(prefix: &Path) -> bool {
    let holds_home =
        std::env::home_dir().is_some_and(|home| home.canonicalize().is_ok_and(|it| it.starts_with(prefix)));
    let has_python = || children(&prefix.join("lib")).any(|library| library.join("os.py").is_file());
    let has_node = || prefix.join("bin/node").is_file() && prefix.join("lib/node_modules").is_dir();
    !holds_home && !is_reserved(prefix) && (is_virtualenv(prefix) || has_python() || has_node())
}

/// Where nvm keeps its versions of Node.js, the newest first.
fn nvm_versions() -> Vec<PathBuf> {
    let home = std::env::var_os("NVM_DIR").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".nvm")));
    let mut versions: Vec<_> = home.iter().flat_map(|home| children(&home.join("versions/node"))).collect();
    let numbers = |folder: &PathBuf| -> Vec<u32> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches('v').split('.').map_while(|number| number.parse().ok()).collect()
    };
    versions.sort_by_key(|folder| std::cmp::Reverse(numbers(folder)));
    versions
}

/// The version that the project's `.nvmrc` names, or else the `node` on this process's `PATH`, or else nvm's newest.
fn node_for(projects: &[PathBuf]) -> Option<PathBuf> {
    let (versions, wanted) = (nvm_versions(), projects.iter().find_map(|project| text_of(&project.join(".nvmrc"))));
    let wanted = wanted.map(|text| format!("v{}.", text.trim_matches(|c: char| !c.is_ascii_digit())));
    let is_wanted = |folder: &&PathBuf| {
        let name = format!("{}.", folder.file_name().unwrap_or_default().to_string_lossy());
        wanted.as_ref().is_some_and(|start| name.starts_with(start))
    };
    let of_nvm = |folder: Option<&PathBuf>| folder.map(|folder| folder.join("bin/node"));
    of_nvm(versions.iter().find(is_wanted)).or_else(|| which::which("node").ok()).or(of_nvm(versions.first()))
}

impl Grants {
    fn shows(&self, path: &Path) -> bool {
        is_system(path) || self.folders.iter().chain(&self.interpreters).any(|shown| path.starts_with(shown))
    }

    /// Grants the installation that `path` leads into. `depth` says how far below its top that path lies.
    fn add_installation(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        let (real, links) = follow(path)?;
        if !self.shows(&real) {
            let prefix = real.ancestors().nth(depth).filter(|prefix| is_installation(prefix))?;
            for part in GRANTED_PARTS.split(' ').map(|part| prefix.join(part)) {
                match fs::read_link(&part) {
                    Ok(target) => _ = self.links.insert(part, target),
                    Err(_) if part.canonicalize().is_ok_and(|real| real == part) => _ = self.interpreters.insert(part),
                    Err(_) => {}
                }
            }
        }
        self.links.extend(links);
        Some(real)
    }

    fn add_environment(&mut self, environment: &Path) {
        let Some(real) = self.add_installation(environment, 0) else { return };
        self.add_installation(&real.join("bin/python"), 2);
        // A virtualenv with a copy of the interpreter still takes its standard library from the original.
        let settings = text_of(&real.join("pyvenv.cfg")).unwrap_or_default();
        let home = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home");
        home.and_then(|(_, folder)| self.add_installation(folder.trim().as_ref(), 1));
    }

    fn add_node(&mut self, node: &Path) {
        let is_on_the_path = std::env::split_paths(PATH).any(|folder| node.parent() == Some(&folder));
        if let Some(real) = self.add_installation(node, 2).filter(|_| !is_on_the_path) {
            self.commands
                .extend(NODE_COMMANDS.map(|name| real.with_file_name(name)).into_iter().filter(|it| it.exists()));
        }
    }

    /// Adds what the virtualenvs and packages in the folders need, and the environment that is active in this process.
    pub(super) fn add_interpreters(&mut self) {
        let (mut level, mut packages, mut visited) = (Vec::from_iter(self.folders.clone()), Vec::new(), 0);
        for _ in 0..=MAX_DEPTH {
            let mut below = Vec::new();
            for folder in level.into_iter().take(MAX_FOLDERS.saturating_sub(visited)) {
                visited += 1;
                if is_virtualenv(&folder) {
                    self.add_environment(&folder);
                } else if !folder.is_symlink() {
                    packages.extend(
                        ["package.json", "node_modules"]
                            .iter()
                            .any(|it| folder.join(it).exists())
                            .then(|| folder.clone()),
                    );
                    let is_searched = |child: &PathBuf| !child.ends_with("node_modules") && !child.ends_with(".git");
                    below.extend(children(&folder).filter(is_searched).filter(|child| child.is_dir()));
                }
            }
            level = below;
        }
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os);
        active.for_each(|environment: OsString| self.add_environment(environment.as_ref()));
        if let Some(node) = (!packages.is_empty()).then(|| node_for(&packages)).flatten() {
            self.add_node(&node);
        }
        let links = std::mem::take(&mut self.links);
        self.links = links.into_iter().filter(|(link, _)| !self.shows(link) && !is_reserved(link)).collect();
    }
}
