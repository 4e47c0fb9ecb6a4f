//! The host folders that a caller may read and write.

use deskglove_machines::paths::Paths;
use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result};
use std::path::{Component, Path, PathBuf};

#[derive(Clone)]
pub struct HostDirs {
    /// A relative path starts at the first of these folders.
    allowed: Vec<PathBuf>,
    /// These may be read, but not written.
    readable: Vec<PathBuf>,
    /// deskglove's own config and state, which no caller may touch.
    own: Vec<PathBuf>,
}

/// Resolves every link in `path`, even if the last parts of the path do not exist yet.
fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => _ = real.pop(),
            other => real.push(other),
        }
        if real.has_root() && real.symlink_metadata().is_ok() {
            real = real.canonicalize()?;
        }
    }
    Ok(real)
}

fn if_narrow(folder: &Path) -> Option<PathBuf> {
    let home = std::env::home_dir().and_then(|home| real_path(&home).ok());
    let is_narrow = |folder: &PathBuf| folder.parent().is_some() && !home.is_some_and(|home| home.starts_with(folder));
    folder.canonicalize().ok().filter(is_narrow)
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::new(Code::NotAllowed, format!("the host path {path:?} {why}"))
        .with_argument("host_path")
        .next("pass another host_path")
}

impl HostDirs {
    pub fn named(folders: &[PathBuf], paths: &Paths) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            folder.join(".").canonicalize().doing(format_args!("cannot use the host dir {folder:?}"))
        };
        let own = [&paths.state, &paths.config_file, &paths.usual_config_file]
            .into_iter()
            .filter_map(|path| real_path(path).ok())
            .collect();
        Ok(Self { allowed: folders.iter().map(resolve).collect::<Result<_>>()?, readable: Vec::new(), own })
    }

    /// Adds a client's working folder. Nobody chose that on purpose, so it is left out if it is or holds the home folder.
    pub fn at(&self, working_folder: &Path) -> Self {
        let mut allowed: Vec<_> = if_narrow(working_folder).into_iter().chain(self.allowed.clone()).collect();
        allowed.dedup();
        Self { allowed, ..self.clone() }
    }

    /// Adds a folder that may only be read, on the same terms as `at`.
    pub fn reading(mut self, folder: Option<&Path>) -> Self {
        self.readable.extend(folder.and_then(if_narrow));
        self
    }

    /// The links in `real` must be resolved already.
    pub fn check_readable(&self, real: &Path) -> Result<()> {
        self.check_within(real, &self.readable)
    }

    fn check_within(&self, real: &Path, further: &[PathBuf]) -> Result<()> {
        if !self.allowed.iter().chain(further).any(|folder| real.starts_with(folder)) {
            let folders: Vec<_> = self.allowed.iter().map(|folder| folder.to_string_lossy().into_owned()).collect();
            return Err(refusal(real, "lies outside the host dirs")
                .with_host_dirs(folders)
                .next("use a path under one of host_dirs, or ask the user to start the server with --host-dir"));
        }
        // The state holds the token, and folders that guests write to.
        match self.own.iter().any(|own| real.starts_with(own)) {
            true => Err(refusal(real, "is deskglove's own config or state")),
            false => Ok(()),
        }
    }

    pub fn check_writable(&self, real: &Path) -> Result<()> {
        self.check_within(real, &[])?;
        let is_git = |part: Component| [".git", "git~1"].iter().any(|git| part.as_os_str().eq_ignore_ascii_case(git));
        if real.components().any(is_git) {
            Err(refusal(real, "lies in .git, where a file can run as a hook"))
        } else {
            Ok(())
        }
    }

    /// Returns the path with its links resolved, if a caller may read it.
    pub fn resolve(&self, given: impl AsRef<Path>) -> Result<PathBuf> {
        let given = given.as_ref();
        if given.as_os_str().is_empty() {
            return Err(Error::invalid("host_path", "is empty"));
        }
        let in_home = given.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        if self.allowed.is_empty() && in_home.is_none() && given.is_relative() {
            let why =
                "lies outside the host dirs: there are none, since your home folder and what holds it never count";
            let advice = "work in a project's own folder, or ask the user to start the server with --host-dir";
            return Err(refusal(given, why).with_host_dirs(Vec::new()).next(advice));
        }
        let path = in_home.unwrap_or_else(|| self.allowed.first().map_or(given.into(), |first| first.join(given)));
        let real = real_path(&path).map_err(|error| refusal(&path, &format!("cannot be resolved: {error}")))?;
        self.check_readable(&real).map(|()| real)
    }
}
