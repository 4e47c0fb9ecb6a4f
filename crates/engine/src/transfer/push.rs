//! Copies a host file or folder to a desktop. Nothing there is deleted.

use super::{Tally, Transfer, for_each_file, names_a_folder};
use crate::{HostDirs, blocking};
use deskglove_files::{Folder, hash_file};
use deskglove_model::protocol::transfer::{Entry, Kind, Locate, MakeFolder, Probe};
use deskglove_model::{Error, Result};
use std::path::{Path, PathBuf};

/// A regular file, under the name that it is to get.
fn file_as(real: &Path, name: &str) -> Option<(PathBuf, Entry)> {
    let found = Folder(real.parent()?.into()).probe(real.file_name()?.to_str()?, None, &|| Ok(())).ok()??;
    (found.kind == Kind::File).then(|| (real.into(), Entry { name: name.into(), ..found }))
}

impl Transfer<'_> {
    pub async fn push(&self, host_dirs: &HostDirs, host_path: &str, guest_path: &str, force: bool) -> Result<Tally> {
        let source = host_dirs.resolve(host_path)?;
        let outcome = match source.is_dir() {
            true => self.push_folder(host_dirs, &source, guest_path, force).await,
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
        self.ask(MakeFolder { root: target.parent.clone(), name: String::new() }).await?;
        self.push_file(source, &target.parent, file, force).await
    }

    async fn push_folder(&self, host_dirs: &HostDirs, source: &Path, guest_path: &str, force: bool) -> Result<()> {
        let root = self.guest_folder(guest_path).await?;
        self.name_ends(source, &root);
        let folder = Folder(source.into());
        let (mut folders, mut files) = (vec![String::new()], Vec::new());
        for entry in blocking(move |may_go_on| folder.list(may_go_on)).await? {
            let path = source.join(&entry.name);
            match entry.kind {
                _ if host_dirs.check_readable(&path).is_err() => {
                    self.leave_out(&entry.name, "deskglove's own config or state")
                }
                Kind::Directory => folders.push(entry.name),
                Kind::File => files.push((path, entry)),
                // Builds link their libraries to each other.
                Kind::Link => match host_dirs.resolve(&path).ok().and_then(|real| file_as(&real, &entry.name)) {
                    Some(file) => files.push(file),
                    None => self.leave_out(&entry.name, "a link to something other than a file in the host dirs"),
                },
                Kind::Other => self.leave_out(&entry.name, "not a regular file, or its name is not Unicode"),
            }
        }
        for_each_file(folders, |name| self.ask(MakeFolder { root: root.clone(), name })).await?;
        for_each_file(files, |(path, file)| self.push_file(path, &root, file, force)).await
    }

    /// Its real path. It need not exist.
    pub(super) async fn guest_folder(&self, guest_path: &str) -> Result<String> {
        let target = self.ask(Locate(guest_path.into())).await?;
        match target.kind {
            None | Some(Kind::Directory) => Ok(target.resolved),
            Some(_) => Err(Error::invalid("guest_path", "is a file, but host_path is a folder")),
        }
    }

    async fn push_file(&self, source: PathBuf, root: &str, file: Entry, force: bool) -> Result<()> {
        let probe = Probe { root: root.into(), name: file.name.clone(), hash_if_size: (!force).then_some(file.size) };
        match self.ask(probe).await? {
            Some(Entry { kind: Kind::Directory, name, .. }) => {
                return Err(Error::invalid(
                    "guest_path",
                    format_args!("has a folder where the file {name:?} is to go"),
                ));
            }
            Some(theirs) if theirs.sha256.is_some() => {
                let path = source.clone();
                let sha256 = Some(blocking(move |may_go_on| hash_file(&path, may_go_on)).await?);
                if theirs.is_same_file(&Entry { sha256, ..file.clone() }) {
                    self.tally.lock().skipped += 1;
                    return Ok(());
                }
            }
            _ => {}
        }
        self.upload(&source, root, &file, false).await
    }
}
