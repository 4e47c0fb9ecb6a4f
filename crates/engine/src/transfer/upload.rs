//! Sends the content of host files: small ones together, and a large one in chunks.

use super::Transfer;
use super::batches::is_small;
use crate::blocking;
use deskglove_files::{Hasher, append_whole, hash_of, open_regular, read_up_to, version_of};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::AgentRequest;
use deskglove_model::protocol::transfer::{CHUNK_BYTES, Entry, Packed, Upload, UploadFiles};
use deskglove_model::{Dispatched, Error, Result};
use std::path::PathBuf;
use std::sync::Arc;

/// A host file, and the entry that it is to become. If that has a hash, the content must still match it.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub file: Entry,
    /// The path is what a link of the entry's name leads to.
    pub is_link: bool,
}

impl Source {
    fn check_hash(&self, sha256: &str) -> Result<()> {
        match &self.file.sha256 {
            Some(planned) if planned != sha256 => Err(Error::changed_while_read(&self.path)),
            _ => Ok(()),
        }
    }

    /// Adds the content to `payload`. Returns `None` if the file is large, or has outgrown its room there.
    fn pack(&self, payload: &mut Vec<u8>) -> Result<Option<Packed>> {
        let start = payload.len();
        if !is_small(self.file.size) || !append_whole(&self.path, CHUNK_BYTES - start, payload)? {
            return Ok(None);
        }
        let (size, sha256) = (payload.len() - start, hash_of(&payload[start..]));
        self.check_hash(&sha256).inspect_err(|_| payload.truncate(start))?;
        Ok(Some(Packed { name: self.file.name.clone(), mode: self.file.mode, size, sha256 }))
    }
}

impl Transfer<'_> {
    /// Sends a request that may replace files, and keeps count of it for as long as its outcome is unknown.
    async fn deliver<C: AgentRequest>(&self, request: C, payload: &[u8]) -> Result<C::Reply> {
        self.tally.lock().unanswered += 1;
        let sent = self.send(request, payload).await;
        if !sent.as_ref().is_err_and(|error| error.details.dispatched == Some(Dispatched::Unknown)) {
            self.tally.lock().unanswered -= 1;
        }
        Ok(sent?.0)
    }

    /// Sends one batch, and returns the outcome for each of its files.
    pub(super) async fn upload(&self, root: &str, sources: &[Source], for_mirror: bool) -> Result<Vec<Result<()>>> {
        let to_pack = sources.to_vec();
        let (packings, payload) = blocking(move |_| {
            let mut payload = Vec::new();
            Ok((to_pack.iter().map(|source| source.pack(&mut payload)).collect::<Vec<_>>(), payload))
        })
        .await?;
        let mut outcomes: Vec<_> =
            packings.iter().map(|packed| packed.as_ref().map(drop).map_err(Error::clone)).collect();
        let (mut files, mut sent, mut unpacked) = (Vec::new(), Vec::new(), Vec::new());
        for (position, packing) in packings.into_iter().enumerate() {
            match packing {
                Ok(Some(packed)) => {
                    sent.push((position, packed.size));
                    files.push(packed);
                }
                Ok(None) => unpacked.push(position),
                Err(_) => {}
            }
        }
        if !files.is_empty() {
            let request = UploadFiles { transfer: self.id, root: root.into(), for_mirror, files };
            let answers = super::one_for_each(self.deliver(request, &payload).await?, sent.len())?;
            for ((position, size), answer) in sent.into_iter().zip(answers) {
                outcomes[position] = answer.inspect(|()| self.count_copy(size as u64));
            }
            self.count_chunk(payload.len());
        }
        for position in unpacked {
            outcomes[position] = self.upload_in_chunks(root, &sources[position], for_mirror).await;
        }
        Ok(outcomes)
    }

    async fn upload_in_chunks(&self, root: &str, source: &Source, for_mirror: bool) -> Result<()> {
        let opened = Arc::new(open_regular(&source.path)?);
        let read = |mut hasher: Hasher| {
            let (opened, path) = (opened.clone(), source.path.clone());
            blocking(move |_| {
                let chunk = read_up_to(&*opened, CHUNK_BYTES).doing(format_args!("cannot read {path:?}"))?;
                hasher.add(&chunk);
                Ok((chunk, hasher))
            })
        };
        let (before, mut offset) = (version_of(&opened), 0);
        let (mut chunk, mut hasher) = read(Hasher::default()).await?;
        let request = |offset, sha256| Upload {
            transfer: self.id,
            root: root.into(),
            name: source.file.name.clone(),
            offset,
            for_mirror,
            mode: source.file.mode,
            sha256,
        };
        while chunk.len() == CHUNK_BYTES {
            (_, (chunk, hasher)) = tokio::try_join!(self.send(request(offset, None), &chunk), read(hasher))?;
            offset += CHUNK_BYTES as u64;
            self.count_chunk(CHUNK_BYTES);
        }
        if version_of(&opened) != before {
            return Err(Error::changed_while_read(&source.path));
        }
        let sha256 = hasher.hex();
        source.check_hash(&sha256)?;
        self.deliver(request(offset, Some(sha256)), &chunk).await?;
        self.count_chunk(chunk.len());
        self.count_copy(offset + chunk.len() as u64);
        Ok(())
    }
}
