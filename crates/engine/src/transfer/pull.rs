//! Copies a desktop's file or folder to the host. The desktop chooses the names and sizes, so none is trusted.

use super::batches::in_batches;
use super::download::{Arrival, Place};
use super::tally::{Cause, first_listed};
use super::{Tally, Transfer, WindowsNames, clash, names_a_folder, only};
use crate::{HostDirs, blocking};
use deskglove_files::{Folder, MayGoOn, remove_leftover};
use deskglove_model::protocol::transfer::{Entry, Kind, ListTree, Locate, Location, MAX_COPIED_ENTRIES, Probe};
use deskglove_model::{Advice, Code, Error, Result};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::path::Path;

/// Each entry counts as at least this much toward the limit, since an empty file takes room too.
const LEAST_ENTRY_BYTES: u64 = 4096;

pub struct Pull<'a> {
    pub host_dirs: &'a HostDirs,
    /// Copies the files that are the same, too.
    pub force: bool,
    /// Replaces the files that differ.
    pub overwrite: bool,
    pub max_bytes: u64,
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

    fn check_replaceable(&self, arrivals: &[Arrival]) -> Result<()> {
        let different = arrivals.iter().filter(|arrival| arrival.place == Place::Different);
        let mut names: Vec<_> = different.map(|arrival| &arrival.own_name).collect();
        names.sort();
        let Some(first) = names.first().filter(|_| !self.overwrite) else { return Ok(()) };
        let others = if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
        let problem = format!("is needed, since the host has another version of {first:?}{others}; nothing was copied");
        Err(Error::invalid("overwrite", problem)
            .with_differing(first_listed(names.iter().copied()))
            .with_differing_count(names.len())
            .next("pass another host_path, or overwrite: true to replace the host's files that `differing` lists"))
    }

    /// Why an entry of a folder stays on the desktop.
    fn rule_against(&self, entry: &Entry, folder: &Folder, folder_existed: bool) -> Option<&'static str> {
        let path = folder.0.join(&entry.name);
        // Windows also knows `.vscode` by a short name such as `VSCODE~1`.
        let real = if cfg!(windows) { path.canonicalize().unwrap_or(path.clone()) } else { path.clone() };
        let is_hidden = [&path, &real]
            .iter()
            .filter_map(|path| path.file_name())
            .any(|name| name.as_encoded_bytes().starts_with(b"."));
        match entry.kind {
            _ if self.host_dirs.check_writable(&path).is_err() => {
                Some("it would lie in .git, or in deskglove's own config or state")
            }
            // Editors, shells and agents run what they find under such names.
            _ if is_hidden && folder_existed => {
                Some("its name starts with a dot, and host_path existed; pull into a new folder, or pull it by itself")
            }
            Kind::Link => Some("a link; pull it by its own path to get what it leads to"),
            Kind::Other => Some("a pipe, socket or device"),
            Kind::File | Kind::Directory => None,
        }
    }
}

/// Every folder must be an entry of its own, or one name could make thousands that nothing counted.
fn check_names(folder: &Folder, entries: &[Entry], may_go_on: MayGoOn) -> Result<()> {
    let (mut folders, mut paths) = (HashSet::new(), folder.paths());
    entries.iter().try_for_each(|entry| {
        may_go_on().and_then(|()| paths.of(&entry.name))?;
        if entry.name.rsplit_once('/').is_some_and(|(parent, _)| !folders.contains(parent)) {
            return Err(Error::new(Code::NotAllowed, "the desktop lists something in a folder that it does not list"));
        }
        folders.extend((entry.kind == Kind::Directory).then_some(entry.name.as_str()));
        Ok(())
    })
}

impl Transfer<'_> {
    pub async fn pull(&self, pull: &Pull<'_>, guest_path: &str, host_path: &str) -> Result<Tally> {
        let mut target = pull.host_dirs.resolve(host_path)?;
        let source = self.ask(Locate(guest_path.into())).await?;
        if source.kind == Some(Kind::File) && (target.is_dir() || names_a_folder(host_path)) {
            // The name comes from the caller's path, since the desktop is not trusted to choose it.
            let name = guest_path.rsplit(['/', '\\']).next().unwrap_or_default();
            target = Folder(target).path_of(name)?;
        }
        pull.host_dirs.check_writable(&target)?;
        self.name_ends(&target, &source.resolved);
        let outcome = match source.kind {
            Some(Kind::Directory) => self.pull_folder(pull, &source, Folder(target)).await,
            Some(Kind::File) => self.pull_single(pull, &source.parent, source.name, &target).await,
            _ => Err(Error::invalid("guest_path", format_args!("{:?} is no file or folder", source.resolved))
                .next(Advice::CheckPath)),
        };
        self.conclude(outcome)
    }

    async fn pull_single(&self, pull: &Pull<'_>, root: &str, name: String, target: &Path) -> Result<()> {
        let vanished = || Error::failed("the file has vanished");
        let file =
            only(self.probe(root, vec![Probe { name, hash_if_size: None }], false).await?)?.ok_or_else(vanished)?;
        pull.check_size(std::slice::from_ref(&file))?;
        let folder = Folder(target.parent().unwrap_or(target).into());
        let own_name = target.file_name().and_then(|name| name.to_str());
        let own_name = own_name.ok_or_else(|| Error::invalid("host_path", "leads to a name that is not Unicode"))?;
        let place = only(self.places_of(root, vec![(file.clone(), own_name.into())], &folder).await?)?;
        if let Place::Clash(clash) = place {
            return Err(Error::invalid("host_path", format_args!("cannot take {own_name:?}: {clash}")));
        }
        let arrivals = vec![Arrival { file, own_name: own_name.into(), place }];
        pull.check_replaceable(&arrivals)?;
        folder.make_folder("")?;
        let wanted = self.skip_the_same(pull, arrivals, &folder).await?;
        self.download(root, &wanted, &folder).await?.into_iter().collect()
    }

    /// Returns the entries that may be copied to the host.
    async fn entries_for(&self, pull: &Pull<'_>, root: &str, folder: &Folder) -> Result<Vec<Entry>> {
        let mut entries = self.ask(ListTree { root: root.into(), as_manifest: false, exclude: Vec::new() }).await?;
        pull.check_size(&entries)?;
        let (folder_existed, mut windows_names) = (folder.0.exists(), cfg!(windows).then(WindowsNames::default));
        let mut name_problem = |entry: &Entry| windows_names.as_mut()?.problem_with(&entry.name);
        entries.retain(|entry| {
            let mut tally = self.tally.lock();
            !tally.passes_over(entry)
                && name_problem(entry).inspect(|problem| tally.leave_out(entry, Cause::Rule, problem)).is_none()
        });
        let checked = folder.clone();
        entries = blocking(move |may_go_on| check_names(&checked, &entries, may_go_on).map(|()| entries)).await?;
        entries.retain(|entry| {
            let (mut tally, rule) = (self.tally.lock(), pull.rule_against(entry, folder, folder_existed));
            let is_blocked = || folder.0.join(&entry.name).symlink_metadata().is_ok_and(|there| !there.is_dir());
            match rule {
                _ if tally.passes_over(entry) => {}
                Some(rule) => tally.leave_out(entry, Cause::Rule, rule),
                None if entry.kind == Kind::Directory && is_blocked() => {
                    tally.leave_out(entry, Cause::Failure, "the destination has that name for what is no folder")
                }
                None => return true,
            }
            false
        });
        Ok(entries)
    }

    /// Compares everything before it writes anything.
    async fn pull_folder(&self, pull: &Pull<'_>, source: &Location, folder: Folder) -> Result<()> {
        if folder.0.exists() && !folder.0.is_dir() {
            return Err(Error::invalid("host_path", "is a file, but guest_path is a folder"));
        }
        let (root, folder, arrivals) = (source.resolved.as_str(), &folder, &Mutex::new(Vec::new()));
        let entries = self.entries_for(pull, root, folder).await?;
        let (files, folders): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.kind == Kind::File);
        in_batches(files, |file| file.size, |batch| self.compare_batch(root, batch, folder, arrivals)).await?;
        let mut arrivals = std::mem::take(&mut *arrivals.lock());
        pull.check_replaceable(&arrivals)?;

        folder.make_folder_like("", source.mode)?;
        for entry in folders {
            if !self.tally.lock().passes_over(&entry) {
                let (top, name, mode) = (folder.clone(), entry.name.clone(), entry.mode);
                let outcome = blocking(move |_| top.make_folder_like(&name, mode)).await;
                self.tally.lock().tolerate(&entry, outcome)?;
            }
        }
        arrivals.retain(|arrival| !self.tally.lock().passes_over(&arrival.file));
        let wanted = self.skip_the_same(pull, arrivals, folder).await?;
        in_batches(wanted, |arrival| arrival.file.size, |batch| self.pull_batch(root, batch, folder)).await
    }

    /// Adds the files that have a place on the host to `arrivals`.
    async fn compare_batch(
        &self,
        root: &str,
        batch: Vec<Entry>,
        folder: &Folder,
        arrivals: &Mutex<Vec<Arrival>>,
    ) -> Result<()> {
        let named = batch.iter().map(|file| (file.clone(), file.name.clone())).collect();
        let places = self.places_of(root, named, folder).await?;
        let mut tally = self.tally.lock();
        for (file, place) in batch.into_iter().zip(places) {
            match place {
                Ok(Place::Clash(clash)) => tally.leave_out(&file, Cause::Failure, clash),
                Ok(place) => arrivals.lock().push(Arrival { own_name: file.name.clone(), file, place }),
                Err(error) => tally.tolerate(&file, Err(error))?,
            }
        }
        Ok(())
    }

    async fn pull_batch(&self, root: &str, batch: Vec<Arrival>, folder: &Folder) -> Result<()> {
        let outcomes = self.download(root, &batch, folder).await?;
        self.tally.lock().tolerate_each(batch.iter().map(|arrival| &arrival.file).zip(outcomes))
    }

    /// Says for each of the desktop's files what the host has under the name that comes with it.
    async fn places_of(&self, root: &str, files: Vec<(Entry, String)>, folder: &Folder) -> Result<Vec<Result<Place>>> {
        let folder = folder.clone();
        let (found, probes) = blocking(move |may_go_on| {
            let (mut paths, mut found, mut probes) = (folder.paths(), Vec::new(), Vec::new());
            for (file, own_name) in files {
                let ours = paths.probe(&own_name, Some(file.size), may_go_on);
                if matches!(ours, Ok(Some(Entry { sha256: Some(_), .. }))) {
                    probes.push(Probe { name: file.name, hash_if_size: Some(file.size) });
                }
                found.push(ours);
            }
            Ok((found, probes))
        })
        .await?;
        let mut answers = self.probe(root, probes, false).await?.into_iter();
        let place_of = |ours: Result<Option<Entry>>| {
            let Some(ours) = ours? else { return Ok(Place::Free) };
            let Some(sha256) = ours.sha256.clone() else {
                return Ok(clash(ours.kind).map_or(Place::Different, Place::Clash));
            };
            let theirs = answers.next().transpose()?.flatten();
            Ok(if theirs.is_some_and(|theirs| theirs.is_same_file(&ours)) {
                Place::Same(sha256)
            } else {
                Place::Different
            })
        };
        Ok(found.into_iter().map(place_of).collect())
    }

    /// Returns the files that are to be copied. Of the others, it removes what a killed pull has left.
    async fn skip_the_same(&self, pull: &Pull<'_>, arrivals: Vec<Arrival>, folder: &Folder) -> Result<Vec<Arrival>> {
        let is_skipped = |arrival: &Arrival| matches!(arrival.place, Place::Same(_)) && !pull.force;
        let ((skipped, wanted), folder): ((Vec<_>, _), _) =
            (arrivals.into_iter().partition(is_skipped), folder.clone());
        self.tally.lock().skipped += skipped.len();
        blocking(move |may_go_on| {
            let mut paths = folder.paths();
            for path in skipped.iter().filter_map(|arrival| paths.of(&arrival.own_name).ok()) {
                may_go_on()?;
                remove_leftover(&path);
            }
            Ok(wanted)
        })
        .await
    }
}
