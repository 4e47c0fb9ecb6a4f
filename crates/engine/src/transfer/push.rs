//! Copies a host file or folder to a desktop. Nothing there is deleted.

use super::batches::in_batches;
use super::tally::Cause;
use super::upload::Source;
use super::{Tally, Transfer, WindowsNames, clash, names_a_folder, only};
use crate::{HostDirs, blocking};
use deskglove_files::attributes::mode_of;
use deskglove_files::{Exclusions, Folder, MayGoOn, hash_file};
use deskglove_model::protocol::transfer::{Entry, Kind, Locate, Probe};
use deskglove_model::{Error, Result};
use std::path::Path;

/// What a push does with a file.
#[derive(Clone, Copy)]
enum Verdict {
    Copy,
    Skip,
    /// Something else has the file's name on the desktop.
    Clash(&'static str),
}

/// A regular file, under the name that it is to get.
fn file_as(real: &Path, name: &str) -> Option<Source> {
    let found = Folder(real.parent()?.into()).paths().probe(real.file_name()?.to_str()?, None, &|| Ok(())).ok()??;
    let file = Entry { name: name.into(), ..found };
    (file.kind == Kind::File).then(|| Source { path: real.into(), file, is_link: false })
}

fn judge(source: &Source, theirs: Option<Entry>, may_go_on: MayGoOn) -> Result<Verdict> {
    let Some(theirs) = theirs else { return Ok(Verdict::Copy) };
    if theirs.sha256.is_none() || theirs.kind != Kind::File {
        return Ok(clash(theirs.kind).map_or(Verdict::Copy, Verdict::Clash));
    }
    let ours = Entry { sha256: Some(hash_file(&source.path, may_go_on)?), ..source.file.clone() };
    Ok(if theirs.is_same_file(&ours) { Verdict::Skip } else { Verdict::Copy })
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
        let source = file_as(source, &target.name).ok_or_else(missing)?;
        self.name_ends(&source.path, &target.resolved);
        self.make_root(&target.parent, None).await?;
        match only(self.push_files(&target.parent, &[source], force).await?)? {
            Verdict::Clash(clash) => {
                Err(Error::invalid("guest_path", format_args!("cannot take {:?}: {clash}", target.name)))
            }
            Verdict::Copy | Verdict::Skip => Ok(()),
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
        self.make_root(&root, source.metadata().ok().as_ref().and_then(mode_of)).await?;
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
                    files.push(Source { path, file: entry, is_link: false });
                    continue;
                }
                // Builds link their libraries to each other.
                (Kind::Link, _) => match host_dirs.resolve(&path).ok().and_then(|real| file_as(&real, &entry.name)) {
                    Some(real) => {
                        files.push(Source { is_link: true, ..real });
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
            in_batches(level, |_| 0, |batch| self.push_subfolders(&root, batch)).await?;
        }
        in_batches(files, |source| source.file.size, |batch| self.push_batch(&root, batch, force)).await
    }

    async fn push_subfolders(&self, root: &str, mut batch: Vec<Entry>) -> Result<()> {
        batch.retain(|folder| !self.tally.lock().passes_over(folder));
        let folders = batch.iter().map(|folder| (folder.name.clone(), folder.mode)).collect();
        let outcomes = self.make_folders(root, folders).await?;
        self.tally.lock().tolerate_each(batch.iter().zip(outcomes))
    }

    async fn push_batch(&self, root: &str, mut batch: Vec<Source>, force: bool) -> Result<()> {
        batch.retain(|source| !self.tally.lock().passes_over(&source.file));
        let outcomes = self.push_files(root, &batch, force).await?;
        let mut tally = self.tally.lock();
        for (Source { file, is_link, .. }, outcome) in batch.iter().zip(&outcomes) {
            match outcome {
                Ok(Verdict::Clash(clash)) => tally.leave_out(file, Cause::Failure, clash),
                Ok(_) if *is_link => tally.followed_links.push(file.name.clone()),
                _ => {}
            }
        }
        tally.tolerate_each(batch.iter().zip(outcomes).map(|(source, outcome)| (&source.file, outcome.map(drop))))
    }

    /// Returns the folder's resolved path on the desktop. The folder need not exist.
    pub(super) async fn guest_folder(&self, guest_path: &str) -> Result<String> {
        let target = self.ask(Locate(guest_path.into())).await?;
        match target.kind {
            None | Some(Kind::Directory) => Ok(target.resolved),
            Some(_) => Err(Error::invalid("guest_path", "is a file, but host_path is a folder")),
        }
    }

    /// Sends those files of a batch that differ, and returns what became of each.
    async fn push_files(&self, root: &str, batch: &[Source], force: bool) -> Result<Vec<Result<Verdict>>> {
        let probe = |Source { file, .. }: &Source| Probe {
            name: file.name.clone(),
            hash_if_size: (!force).then_some(file.size),
        };
        let probes = batch.iter().map(probe).collect();
        let (found, sources) = (self.probe(root, probes, true).await?, batch.to_vec());
        let (mut verdicts, differing) = blocking(move |may_go_on| {
            let pairs = sources.iter().zip(found);
            let verdicts: Vec<_> = pairs.map(|(source, theirs)| judge(source, theirs?, may_go_on)).collect();
            let differing =
                sources.into_iter().zip(&verdicts).filter(|(_, verdict)| matches!(verdict, Ok(Verdict::Copy)));
            let differing: Vec<_> = differing.map(|(source, _)| source).collect();
            Ok((verdicts, differing))
        })
        .await?;
        self.tally.lock().skipped += verdicts.iter().filter(|verdict| matches!(verdict, Ok(Verdict::Skip))).count();
        let outcomes = self.upload(root, &differing, false).await?;
        for (verdict, outcome) in
            verdicts.iter_mut().filter(|verdict| matches!(verdict, Ok(Verdict::Copy))).zip(outcomes)
        {
            *verdict = outcome.map(|()| Verdict::Copy);
        }
        Ok(verdicts)
    }
}
