//! The desktop's end of pushes, pulls and mirrors.

use deskglove_files::attributes::mode_of;
use deskglove_files::{Exclusions, Folder, Staged, kind_of, open_regular, read_up_to};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::transfer::{
    ApplyMirror, CHUNK_BYTES, Changes, Download, Entry, Kind, ListTree, Location, MAX_MIRRORED_ENTRIES, Mirrored,
    Upload, Version,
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

pub fn folder(root: &str) -> Folder {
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

    pub fn receive(&self, upload: &Upload, chunk: &[u8]) -> Result<()> {
        let folder = folder(&upload.root);
        let mut staged = match (upload.offset, upload.for_mirror) {
            // A mirror makes no folder before it is applied, so its files wait in the root.
            (0, true) => {
                Staged::within(&folder.0, &folder.path_of(&upload.name)?, upload.transfer)?.with_mode(upload.mode)
            }
            (0, false) => Staged::beside(&folder.path_of(&upload.name)?)?.with_mode(upload.mode),
            _ => self.take(upload.transfer, &upload.name)?,
        };
        staged.append(chunk)?;
        if let Some(sha256) = &upload.sha256 {
            if *sha256 != staged.sha256() {
                return Err(Error::failed(format!("{:?} did not arrive as it was sent", upload.name)));
            }
            staged.complete()?;
            if !upload.for_mirror {
                return staged.put_in_place();
            }
        }
        let mut staging = self.0.lock();
        if staging.files.len() >= MAX_STAGED_FILES {
            return Err(Error::busy(format!("{MAX_STAGED_FILES} files are already being transferred")));
        }
        if !staging.ended.contains(&upload.transfer) {
            staging.files.insert((upload.transfer, upload.name.clone()), staged);
        }
        Ok(())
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
