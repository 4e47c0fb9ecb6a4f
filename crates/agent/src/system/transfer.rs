//! The desktop's end of pushes, pulls and mirrors.

use deskglove_files::attributes::mode_of;
use deskglove_files::{
    Exclusions, Folder, Staged, append_whole, kind_of, open_regular, read_up_to, remove_leftover, stage_together,
};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::transfer::{
    ApplyMirror, CHUNK_BYTES, Changes, Download, DownloadFiles, Entry, Kind, ListTree, Location, MAX_MIRRORED_ENTRIES,
    MakeFolders, Mirrored, Packed, Probe, ProbeFiles, Upload, UploadFiles, Version,
};
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_platform::{Budget, Processes};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::{Seek, SeekFrom};
use std::path::Path;

const MAX_STAGED_FILES: usize = 2 * MAX_MIRRORED_ENTRIES;
const REMEMBERED_ENDINGS: usize = 64;

fn folder(root: &str) -> Folder {
    Folder(root.into())
}

pub fn locate(processes: &dyn Processes, path: &str) -> Result<Location> {
    let path = super::resolve(processes, path)?;
    let path = path.canonicalize().unwrap_or(path);
    if path.to_str().is_none() {
        return Err(Error::invalid("guest_path", format_args!("leads to {path:?}, which is not Unicode"))
            .next(Advice::RenameFile));
    }
    let metadata = fs::metadata(&path).ok();
    let text = |path: &Path| path.to_string_lossy().into_owned();
    Ok(Location {
        resolved: text(&path),
        parent: path.parent().map(text).unwrap_or_default(),
        name: path.file_name().map(Path::new).map(text).unwrap_or_default(),
        kind: metadata.as_ref().map(kind_of),
        mode: metadata.as_ref().and_then(mode_of),
    })
}

pub fn list_tree(request: &ListTree, budget: &Budget) -> Result<Vec<Entry>> {
    let (folder, may_go_on) = (folder(&request.root), || budget.check());
    let excluded = Exclusions::new(&request.exclude)?;
    if request.as_manifest { folder.manifest(&excluded, &may_go_on) } else { folder.list(&excluded, &may_go_on) }
}

pub fn probe_files(request: &ProbeFiles, budget: &Budget) -> Vec<Result<Option<Entry>>> {
    let folder = folder(&request.root);
    let mut paths = folder.paths();
    let look = |probe: &Probe| {
        let found = paths.probe(&probe.name, probe.hash_if_size, &|| budget.check())?;
        if request.removes_leftovers && found.as_ref().is_some_and(|found| found.sha256.is_some()) {
            remove_leftover(&paths.of(&probe.name)?);
        }
        Ok(found)
    };
    request.probes.iter().map(look).collect()
}

pub fn make_folders(request: &MakeFolders) -> Vec<Result<()>> {
    let root = folder(&request.root);
    request.folders.iter().map(|(name, mode)| root.make_folder_like(name, *mode)).collect()
}

pub fn download_files(request: &DownloadFiles) -> (Vec<Result<()>>, Vec<u8>) {
    let (folder, mut payload) = (folder(&request.root), Vec::new());
    let mut paths = folder.paths();
    let read = |(name, size): &(String, usize)| {
        let start = payload.len();
        if *size > CHUNK_BYTES - start {
            return Err(Error::new(Code::LimitExceeded, format!("the files hold over {CHUNK_BYTES} bytes together")));
        }
        if append_whole(&paths.of(name)?, *size, &mut payload)? && payload.len() - start == *size {
            return Ok(());
        }
        payload.truncate(start);
        Err(Error::changed_while_read(name))
    };
    (request.files.iter().map(read).collect(), payload)
}

pub fn download(request: &Download) -> Result<(Version, Vec<u8>)> {
    let path = folder(&request.root).path_of(&request.name)?;
    let mut file = open_regular(&path)?;
    let mut read = || -> std::io::Result<_> {
        file.seek(SeekFrom::Start(request.offset))?;
        let (chunk, metadata) = (read_up_to(&file, CHUNK_BYTES)?, file.metadata()?);
        let age = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        Ok((Version { size: metadata.len(), modified_ns: age.as_nanos() as u64 }, chunk))
    };
    read().doing(format_args!("cannot read {path:?}"))
}

/// A mirror makes no folder before it is applied, so its files wait in the root.
fn stage(root: &Folder, destination: &Path, transfer: u64, for_mirror: bool) -> Result<Staged> {
    if for_mirror { Staged::within(&root.0, destination, transfer) } else { Staged::beside(destination) }
}

fn check_arrival(staged: &Staged, name: &str, sha256: &str) -> Result<()> {
    if sha256 == staged.sha256() {
        Ok(())
    } else {
        Err(Error::failed(format!("{name:?} did not arrive as it was sent")))
    }
}

#[derive(Default)]
struct Staging {
    /// The files are keyed by the transfer's id and the file's name.
    files: HashMap<(u64, String), Staged>,
    /// The transfers that ended last. A chunk may still be under way when its transfer ends, and must not be kept.
    ended: VecDeque<u64>,
}

/// The uploaded files of one connection that have not replaced their destinations yet.
#[derive(Default)]
pub struct Uploads(Mutex<Staging>);

impl Uploads {
    fn take(&self, transfer: u64, name: &str) -> Result<Staged> {
        let staged = self.0.lock().files.remove(&(transfer, name.to_owned()));
        staged
            .ok_or_else(|| Error::failed(format!("the start of {name:?} is missing: the agent was replaced meanwhile")))
    }

    fn keep(&self, transfer: u64, name: &str, staged: Staged) -> Result<()> {
        let mut staging = self.0.lock();
        if staging.files.len() >= MAX_STAGED_FILES {
            return Err(Error::busy(format!("{MAX_STAGED_FILES} files are already being transferred")));
        }
        if !staging.ended.contains(&transfer) {
            staging.files.insert((transfer, name.into()), staged);
        }
        Ok(())
    }

    pub fn receive(&self, upload: &Upload, chunk: &[u8]) -> Result<()> {
        let (Upload { transfer, name, for_mirror, .. }, folder) = (upload, folder(&upload.root));
        let mut staged = match upload.offset {
            0 => stage(&folder, &folder.path_of(name)?, *transfer, *for_mirror)?.with_mode(upload.mode),
            _ => self.take(*transfer, name)?,
        };
        staged.append(chunk)?;
        if let Some(sha256) = &upload.sha256 {
            check_arrival(&staged, name, sha256)?;
            staged.complete()?;
            if !for_mirror {
                return staged.put_in_place();
            }
        }
        self.keep(*transfer, name, staged)
    }

    /// Returns the outcome for each file. An error means that nothing was changed.
    pub fn receive_files(&self, upload: &UploadFiles, mut payload: &[u8], budget: &Budget) -> Result<Vec<Result<()>>> {
        let (UploadFiles { transfer, for_mirror, files, .. }, folder) = (upload, folder(&upload.root));
        let contents: Option<Vec<_>> = files.iter().map(|file| payload.split_off(..file.size)).collect();
        let contents = contents.ok_or_else(|| Error::failed("the files did not arrive as they were sent"))?;
        let mut paths = folder.paths();
        let write = |(file, content): (&Packed, &[u8])| {
            let mut staged = stage(&folder, &paths.of(&file.name)?, *transfer, *for_mirror)?.with_mode(file.mode);
            staged.append(content)?;
            check_arrival(&staged, &file.name, &file.sha256).map(|()| staged)
        };
        let finish = |(file, _): (&Packed, _), staged: Staged| match for_mirror {
            true => self.keep(*transfer, &file.name, staged),
            false => staged.put_in_place(),
        };
        Ok(stage_together(files.iter().zip(contents), write, finish, &|| budget.check()))
    }

    pub fn end(&self, transfer: u64) {
        let mut staging = self.0.lock();
        staging.files.retain(|(owner, _), _| *owner != transfer);
        staging.ended.push_front(transfer);
        staging.ended.truncate(REMEMBERED_ENDINGS);
    }

    /// Applies a mirror's plan. An error means that nothing was changed; a later failure is reported in the result.
    pub fn apply_mirror(&self, request: &ApplyMirror, budget: &Budget) -> Result<Mirrored> {
        let (folder, changes) = (folder(&request.root), &request.changes);
        let staged = changes.copies.iter().map(|name| self.take(request.transfer, name)).collect::<Result<Vec<_>>>()?;
        if folder.manifest(&Exclusions::new(&request.exclude)?, &|| budget.check())? != request.expected {
            return Err(Error::new(Code::PlanStale, "the desktop's folder changed while the files were sent"));
        }
        let mut done = Changes::default();
        let apply = || -> Result<()> {
            for name in &changes.directories {
                folder.make_folder_like(name, request.folder_modes.get(name).copied())?;
                done.directories.push(name.clone());
            }
            for (name, staged) in changes.copies.iter().zip(staged) {
                staged.put_in_place()?;
                done.copies.push(name.clone());
            }
            let folders = request.expected.iter().filter(|entry| entry.kind == Kind::Directory);
            folders.map(|entry| entry.name.as_str()).chain([""]).for_each(|name| folder.sweep(name));
            for name in &changes.deletions {
                budget.check()?;
                let path = folder.path_of(name)?;
                if path.is_dir() { fs::remove_dir(&path) } else { fs::remove_file(&path) }
                    .doing(format_args!("cannot delete {path:?}"))?;
                done.deletions.push(name.clone());
            }
            Ok(())
        };
        let stopped_by = apply().err();
        Ok(Mirrored { done, stopped_by })
    }
}
