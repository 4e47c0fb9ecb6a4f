//! Fetches the content of a desktop's files, and puts it in place: small ones together, and a large one in chunks.

use super::batches::is_small;
use super::{Transfer, one_for_each};
use crate::blocking;
use deskglove_files::{Folder, MayGoOn, Staged, hash_file, stage_together};
use deskglove_model::protocol::transfer::{CHUNK_BYTES, Download, DownloadFiles, Entry};
use deskglove_model::{Advice, Error, Result};

/// What the host has where a file is to go.
#[derive(Clone, PartialEq)]
pub enum Place {
    Free,
    /// A file with this SHA-256, which the desktop says its own has.
    Same(String),
    Different,
    Clash(&'static str),
}

/// A file of the desktop's, and its name in the host's folder.
#[derive(Clone)]
pub struct Arrival {
    pub file: Entry,
    pub own_name: String,
    pub place: Place,
}

impl Arrival {
    fn put_in_place(&self, mut staged: Staged, may_go_on: MayGoOn) -> Result<()> {
        staged.complete()?;
        // Either side may have changed since they were compared, and the desktop may have lied about its hash.
        if let Place::Same(sha256) = &self.place {
            if *sha256 != staged.sha256() {
                return Err(Error::changed_while_read(&self.file.name));
            }
            if *sha256 != hash_file(staged.destination(), may_go_on)? {
                return Err(Error::changed_while_read(staged.destination()));
            }
        }
        may_go_on()?;
        if self.place == Place::Free { staged.put_in_free_place() } else { staged.put_in_place() }
    }
}

fn wrong_length(file: &Entry) -> Error {
    Error::failed(format!("{:?} is not as long as the desktop says", file.name)).next(Advice::PullACopy)
}

/// Cuts `payload` into the content of each file that the desktop could read.
fn unpack<'a>(batch: &[Arrival], answers: Vec<Result<()>>, mut payload: &'a [u8]) -> Result<Vec<Result<&'a [u8]>>> {
    let (mut contents, mut last_read) = (Vec::new(), None);
    for (Arrival { file, .. }, answer) in batch.iter().zip(answers) {
        contents.push(match answer {
            Ok(()) => {
                last_read = Some(file);
                Ok(payload.split_off(..file.size as usize).ok_or_else(|| wrong_length(file))?)
            }
            Err(error) => Err(error),
        });
    }
    last_read.filter(|_| !payload.is_empty()).map_or(Ok(contents), |file| Err(wrong_length(file)))
}

impl Transfer<'_> {
    /// Fetches one batch, and returns the outcome for each of its files.
    pub(super) async fn download(&self, root: &str, batch: &[Arrival], folder: &Folder) -> Result<Vec<Result<()>>> {
        let outcomes = match batch {
            [] => Vec::new(),
            [large] if !is_small(large.file.size) => vec![self.download_in_chunks(root, large, folder).await],
            small => self.download_together(root, small.to_vec(), folder.clone()).await?,
        };
        for (arrival, _) in batch.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok()) {
            self.count_copy(arrival.file.size);
            self.tally.lock().replaced.extend((arrival.place == Place::Different).then(|| arrival.own_name.clone()));
        }
        Ok(outcomes)
    }

    async fn download_together(&self, root: &str, batch: Vec<Arrival>, folder: Folder) -> Result<Vec<Result<()>>> {
        let files = batch.iter().map(|Arrival { file, .. }| (file.name.clone(), file.size as usize)).collect();
        let (answers, payload) = self.send(DownloadFiles { root: root.into(), files }, &[]).await?;
        let answers = one_for_each(answers, batch.len())?;
        self.count_chunk(payload.len());
        blocking(move |may_go_on| {
            let (contents, mut paths) = (unpack(&batch, answers, &payload)?, folder.paths());
            let stage = |(arrival, content): (&Arrival, &Result<&[u8]>)| {
                let content = content.clone()?;
                let mut staged = Staged::beside(&paths.of(&arrival.own_name)?)?.with_mode(arrival.file.mode);
                staged.append(content).map(|()| staged)
            };
            let finish = |(arrival, _): (&Arrival, _), staged| arrival.put_in_place(staged, may_go_on);
            Ok(stage_together(batch.iter().zip(&contents), stage, finish, may_go_on))
        })
        .await
    }

    async fn download_in_chunks(&self, root: &str, arrival: &Arrival, folder: &Folder) -> Result<()> {
        let (file, target) = (&arrival.file, folder.path_of(&arrival.own_name)?);
        let chunk_at = |offset| self.send(Download { root: root.into(), name: file.name.clone(), offset }, &[]);
        let (mut staged, (first, mut chunk)) = (Staged::beside(&target)?.with_mode(file.mode), chunk_at(0).await?);
        let mut version = first;
        loop {
            let (length, expected) = (chunk.len(), (file.size - staged.length()).min(CHUNK_BYTES as u64));
            if version != first || version.size != file.size {
                return Err(Error::changed_while_read(&file.name));
            }
            if length as u64 != expected {
                return Err(wrong_length(file));
            }
            let offset = staged.length() + expected;
            let write = blocking(move |_| staged.append(&chunk).map(|()| staged));
            self.count_chunk(length);
            if offset == file.size {
                let (staged, arrival) = (write.await?, arrival.clone());
                return blocking(move |may_go_on| arrival.put_in_place(staged, may_go_on)).await;
            }
            (staged, (version, chunk)) = tokio::try_join!(write, chunk_at(offset))?;
        }
    }
}
