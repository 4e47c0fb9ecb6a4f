//! Copies a host file or folder to a desktop. Nothing there is deleted.

use super::tally::Cause;
use super::{Tally, Transfer, WindowsNames, clash, for_each_file, names_a_folder};
use crate::{HostDirs, blocking};
use deskglove_files::attributes::mode_of;
use deskglove_files::{Exclusions, Folder, hash_file};
use deskglove_model::protocol::transfer::{Entry, Kind, Locate, MakeFolder, Probe};
use deskglove_model::{Error, Result};
use std::path::{Path, PathBuf};

/// A regular file, under the name that it is to get.
fn file_as(real: &Path, name: &str) -> Option<(PathBuf, Entry)> {
    let found = Folder(real.parent()?.into()).probe(real.file_name()?.to_str()?, None, &|| Ok(())).ok()??;
    (found.kind == Kind::File).then(|| (real.into(), Entry { name: name.into(), ..found }))
}

impl Transfer<'_> {
    pub async fn push(
        &self,
        host_dirs: &HostDirs,
        host_path: &str,
        guest_path: &str,
        force: bool,
        excluded: Exclusions,
    ) -> Result<Tally> {
        let source = host_dirs.resolve(host_path)?;
        let outcome = match source.is_dir() {
            true => self.push_folder(host_dirs, &source, guest_path, force, excluded).await,
            false => self.push_single(&source, host_path, guest_path, force).await,
        };
        self.conclude(outcome)
    }

    async fn push_single(&self, source: &Path, host_path: &str, guest_path: &str, force: bool) -> Result<()> {
        let mut target = self.ask(Locate(guest_path.into())).await?;
        if target.kind == Some(Kind::Directory) || names_a_folder(guest_path) {
            target.name = Path::new(host_path).file_name().unwrap_or_default().to_string_lossy().into();
            target.parent = target.resolved.clone();
            target.resolved = format!("{}/{}", target.parent.trim_end_matches('/'), target.name);
        }
        let missing = || Error::invalid("host_path", format_args!("{source:?} is no file or folder"));
        let (source, file) = file_as(source, &target.name).ok_or_else(missing)?;
        self.name_ends(&source, &target.resolved);
        self.ask(MakeFolder { root: target.parent.clone(), name: String::new(), mode: None }).await?;
        match self.push_file(source, &target.parent, &file, force).await? {
            Some(clash) => Err(Error::invalid("guest_path", format_args!("cannot take {:?}: {clash}", file.name))),
            None => Ok(()),
        }
    }

    async fn push_folder(
        &self,
        host_dirs: &HostDirs,
        source: &Path,
        guest_path: &str,
        force: bool,
        excluded: Exclusions,
    ) -> Result<()> {
        let root = self.guest_folder(guest_path).await?;
        self.name_ends(source, &root);
        let folder = Folder(source.into());
        let entries = blocking(move |may_go_on| folder.list(&excluded, may_go_on)).await?;
        let make = |name, mode| self.ask(MakeFolder { root: root.clone(), name, mode });
        make(String::new(), source.metadata().ok().as_ref().and_then(mode_of)).await?;
        let mut windows_names = self.guest_is_windows().then(WindowsNames::default);
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for entry in entries {
            let (path, mut tally) = (source.join(&entry.name), self.tally.lock());
            if tally.passes_over(&entry) {
                continue;
            }
            let name_problem = windows_names.as_mut().and_then(|names| names.problem_with(&entry.name));
            let reason = match (entry.kind, name_problem) {
                _ if host_dirs.check_readable(&path).is_err() => "deskglove's own config or state",
                (_, Some(problem)) => problem,
                (Kind::Directory, _) => {
                    folders.push(entry);
                    continue;
                }
                (Kind::File, _) => {
                    files.push((path, entry, false));
                    continue;
                }
                // Builds link their libraries to each other.
                (Kind::Link, _) => match host_dirs.resolve(&path).ok().and_then(|real| file_as(&real, &entry.name)) {
                    Some((real, file)) => {
                        files.push((real, file, true));
                        continue;
                    }
                    None => "a link to something other than a file in the host dirs",
                },
                (Kind::Other, _) => "a pipe, socket or device",
            };
            tally.leave_out(&entry, Cause::Rule, reason);
        }
        // A folder gets its mode only as it is made, so none may be made as the parent of another.
        let depth = |folder: &Entry| folder.name.matches('/').count();
        for level in folders.chunk_by(|a, b| depth(a) == depth(b)).map(<[Entry]>::to_vec).collect::<Vec<_>>() {
            for_each_file(level, |folder| async move {
                self.attempt(&folder, make(folder.name.clone(), folder.mode)).await
            })
            .await?;
        }
        let root = &root;
        for_each_file(files, |(path, file, is_link)| async move {
            let push = async {
                match self.push_file(path, root, &file, force).await? {
                    Some(clash) => self.tally.lock().leave_out(&file, Cause::Failure, clash),
                    None => self.tally.lock().followed_links.extend(is_link.then(|| file.name.clone())),
                }
                Ok(())
            };
            self.attempt(&file, push).await
        })
        .await
    }

    /// Returns the folder's resolved path on the desktop. The folder need not exist.
    pub(super) async fn guest_folder(&self, guest_path: &str) -> Result<String> {
        let target = self.ask(Locate(guest_path.into())).await?;
        match target.kind {
            None | Some(Kind::Directory) => Ok(target.resolved),
            Some(_) => Err(Error::invalid("guest_path", "is a file, but host_path is a folder")),
        }
    }

    /// If something else has the file's name on the desktop, the file is not sent, and this returns why.
    async fn push_file(&self, source: PathBuf, root: &str, file: &Entry, force: bool) -> Result<Option<&'static str>> {
        let probe = Probe { root: root.into(), name: file.name.clone(), hash_if_size: (!force).then_some(file.size) };
        match self.ask(probe).await? {
            Some(theirs) if theirs.kind != Kind::File => return Ok(clash(theirs.kind)),
            Some(theirs) if theirs.sha256.is_some() => {
                let path = source.clone();
                let sha256 = Some(blocking(move |may_go_on| hash_file(&path, may_go_on)).await?);
                if theirs.is_same_file(&Entry { sha256, ..file.clone() }) {
                    self.tally.lock().skipped += 1;
                    return Ok(None);
                }
            }
            _ => {}
        }
        self.upload(&source, root, file, false).await.map(|()| None)
    }
}
