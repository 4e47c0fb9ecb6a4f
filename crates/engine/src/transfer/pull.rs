//! Copies a desktop's file or folder to the host. The desktop chooses the names and sizes, so none is trusted.

use super::{Tally, Transfer, for_each_file, names_a_folder};
use crate::{HostDirs, blocking};
use deskglove_files::{Folder, MayGoOn, Staged};
use deskglove_model::protocol::transfer::{
    CHUNK_BYTES, Download, Entry, Kind, ListTree, Locate, MAX_COPIED_ENTRIES, Probe,
};
use deskglove_model::{Code, Error, Result};
use std::collections::HashSet;
use std::path::Path;

/// What an entry counts as at least, since an empty one takes room too.
const LEAST_ENTRY_BYTES: u64 = 4096;

struct Pull<'a> {
    host_dirs: &'a HostDirs,
    force: bool,
    max_bytes: u64,
}

impl Pull<'_> {
    fn check_size(&self, entries: &[Entry]) -> Result<()> {
        let total = entries.iter().fold(0u64, |total, entry| total.saturating_add(entry.size));
        let overhead = entries.len().saturating_sub(1) as u64 * LEAST_ENTRY_BYTES;
        if total.max(overhead) <= self.max_bytes && entries.len() <= MAX_COPIED_ENTRIES {
            return Ok(());
        }
        let reason =
            format!("guest_path holds {total} bytes in {} entries; max_bytes is {}", entries.len(), self.max_bytes);
        Err(Error::new(Code::LimitExceeded, reason).next("pull less, or raise max_bytes"))
    }
}

/// Every folder must be an entry of its own, or one name could make thousands that nothing counted.
fn check_names(folder: &Folder, entries: &[Entry], may_go_on: MayGoOn) -> Result<()> {
    let mut folders = HashSet::new();
    entries.iter().try_for_each(|entry| {
        may_go_on().and_then(|()| folder.path_of(&entry.name))?;
        if entry.name.rsplit_once('/').is_some_and(|(parent, _)| !folders.contains(parent)) {
            return Err(Error::new(Code::NotAllowed, "the desktop lists something in a folder that it does not list"));
        }
        folders.extend((entry.kind == Kind::Directory).then_some(entry.name.as_str()));
        Ok(())
    })
}

impl Transfer<'_> {
    pub async fn pull(
        &self,
        host_dirs: &HostDirs,
        guest_path: &str,
        host_path: &str,
        force: bool,
        max_bytes: u64,
    ) -> Result<Tally> {
        let (pull, mut target) = (Pull { host_dirs, force, max_bytes }, host_dirs.resolve(host_path)?);
        let source = self.ask(Locate(guest_path.into())).await?;
        if source.kind == Some(Kind::File) && (target.is_dir() || names_a_folder(host_path)) {
            // The caller's word for it, not the desktop's.
            let name = guest_path.rsplit(['/', '\\']).next().unwrap_or_default();
            target = Folder(target).path_of(name)?;
        }
        host_dirs.check_writable(&target)?;
        self.name_ends(&target, &source.resolved);
        let outcome = match source.kind {
            Some(Kind::Directory) => self.pull_folder(&pull, &source.resolved, Folder(target)).await,
            Some(Kind::File) => self.pull_single(&pull, &source.parent, source.name, &target).await,
            _ => Err(Error::invalid("guest_path", format_args!("{:?} is no file or folder", source.resolved))
                .next("call vm_file_info to check the path")),
        };
        self.conclude(outcome)
    }

    async fn pull_single(&self, pull: &Pull<'_>, root: &str, name: String, target: &Path) -> Result<()> {
        let vanished = || Error::failed("the file has vanished");
        let file = self.ask(Probe { root: root.into(), name, hash_if_size: None }).await?.ok_or_else(vanished)?;
        pull.check_size(std::slice::from_ref(&file))?;
        let folder = Folder(target.parent().unwrap_or(target).into());
        folder.make_folder("")?;
        self.pull_file(pull, root, file, folder, target.file_name().unwrap_or_default().to_string_lossy().into()).await
    }

    async fn pull_folder(&self, pull: &Pull<'_>, root: &str, folder: Folder) -> Result<()> {
        let entries = self.ask(ListTree { root: root.into(), as_manifest: false }).await?;
        pull.check_size(&entries)?;
        let checked = folder.clone();
        let entries = blocking(move |may_go_on| check_names(&checked, &entries, may_go_on).map(|()| entries)).await?;
        let (mut folders, mut files) = (vec![String::new()], Vec::new());
        for entry in entries {
            match entry.kind {
                _ if pull.host_dirs.check_writable(&folder.0.join(&entry.name)).is_err() => {
                    self.leave_out(&entry.name, "it would lie in .git, or in deskglove's own config or state")
                }
                Kind::Directory => folders.push(entry.name),
                Kind::File => files.push(entry),
                Kind::Link => self.leave_out(&entry.name, "a link; pull it by its own path to get what it leads to"),
                Kind::Other => self.leave_out(&entry.name, "not a regular file, or its name is not Unicode"),
            }
        }
        let top = folder.clone();
        blocking(move |may_go_on| folders.iter().try_for_each(|name| may_go_on().and_then(|()| top.make_folder(name))))
            .await?;
        for_each_file(files, |file| {
            let name = file.name.clone();
            self.pull_file(pull, root, file, folder.clone(), name)
        })
        .await
    }

    async fn pull_file(
        &self,
        pull: &Pull<'_>,
        root: &str,
        file: Entry,
        folder: Folder,
        own_name: String,
    ) -> Result<()> {
        let (target, hash_if_size) = (folder.path_of(&own_name)?, (!pull.force).then_some(file.size));
        let ours = blocking(move |may_go_on| folder.probe(&own_name, hash_if_size, may_go_on)).await?;
        if let Some(ours) = ours.filter(|ours| ours.sha256.is_some()) {
            let theirs = self.ask(Probe { root: root.into(), name: file.name.clone(), hash_if_size }).await?;
            if theirs.is_some_and(|theirs| theirs.is_same_file(&ours)) {
                self.tally.lock().skipped += 1;
                return Ok(());
            }
        }
        let download = |offset| self.send(Download { root: root.into(), name: file.name.clone(), offset }, &[]);
        let (mut staged, (first, mut chunk)) = (Staged::beside(&target)?.with_mode(file.mode), download(0).await?);
        let mut version = first;
        loop {
            let (length, expected) = (chunk.len(), (file.size - staged.length()).min(CHUNK_BYTES as u64));
            if version != first || version.size != file.size || length as u64 != expected {
                return Err(Error::failed(format!("{:?} changed while it was read", file.name))
                    .next("repeat the call once it is finished, or pull a copy of it"));
            }
            let offset = staged.length() + expected;
            let write = blocking(move |_| staged.append(&chunk).map(|()| staged));
            self.count_chunk(length);
            if offset == file.size {
                let mut staged = write.await?;
                blocking(move |may_go_on| {
                    staged.complete()?;
                    may_go_on().and_then(|()| staged.put_in_place())
                })
                .await?;
                self.count_copy(offset);
                return Ok(());
            }
            (staged, (version, chunk)) = tokio::try_join!(write, download(offset))?;
        }
    }
}
