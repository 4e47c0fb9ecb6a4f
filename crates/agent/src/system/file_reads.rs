//! Facts about files, and their content.

use super::resolve;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use deskglove_files::{hash_file, kind_of, open_regular, read_up_to};
use deskglove_model::encoding::{EXAMPLES, MAX_BYTES_PER_CHAR, MAX_MARK_BYTES, Reading};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::{Content, Excerpt, FileInfo, Form, ReadFile};
use deskglove_model::{Advice, Error, Result};
use deskglove_platform::{Budget, Processes};
use std::fs;
use std::io::{ErrorKind, Seek, SeekFrom};

const MAX_HASHED_BYTES: u64 = 1 << 30;

pub fn modified(metadata: &fs::Metadata) -> Option<String> {
    Some(jiff::Timestamp::try_from(metadata.modified().ok()?).ok()?.to_string())
}

pub fn describe(processes: &dyn Processes, path: &str, budget: &Budget) -> FileInfo {
    let mut info = FileInfo { path: path.into(), ..FileInfo::default() };
    let mut fill = || -> Result<()> {
        let path = resolve(processes, path)?;
        info.resolved = path.to_string_lossy().into();
        let metadata = match fs::metadata(&path).or_else(|_| fs::symlink_metadata(&path)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                info.exists = Some(false);
                return Ok(());
            }
            metadata => metadata.doing("cannot look at it")?,
        };
        (info.exists, info.kind, info.modified) = (Some(true), Some(kind_of(&metadata)), modified(&metadata));
        if metadata.is_file() {
            (info.size, info.version) = (Some(metadata.len()), processes.product_version(&path));
            if metadata.len() > MAX_HASHED_BYTES {
                return Err(Error::failed("it is over 1 GiB, and was not hashed"));
            }
            info.sha256 = Some(hash_file(&path, &|| budget.check())?);
        }
        Ok(())
    };
    let error = fill().err().map(|error| error.reason);
    FileInfo { error, ..info }
}

pub fn read_file(processes: &dyn Processes, request: &ReadFile) -> Result<Content> {
    let (path, offset, max_chars) = (resolve(processes, &request.path)?, request.offset, request.max_chars);
    let file = open_regular(&path).map_err(|error| error.next(Advice::ListFolder))?;
    let read_at = |start, most| {
        let read = (&file).seek(SeekFrom::Start(start)).and_then(|_| read_up_to(&file, most));
        read.doing(format_args!("cannot read {path:?}"))
    };
    let excerpt = |text, start, used: usize, bytes: &[u8]| -> Result<Excerpt> {
        let size = file.metadata().doing(format_args!("cannot read {path:?}"))?.len();
        // Files in /proc report a size of 0, so the bytes that were read count too.
        let total = if bytes.is_empty() { size } else { size.max(start + bytes.len() as u64) };
        Ok(Excerpt { text, start, end: start + used as u64, total })
    };
    let Form::Text(named) = request.form else {
        let most = (max_chars / 4).max(1) * 3;
        let bytes = read_at(offset, most + 1)?;
        let used = bytes.len().min(most);
        let excerpt = excerpt(BASE64_STANDARD.encode(&bytes[..used]), offset, used, &bytes)?;
        return Ok(Content { excerpt, encoding: None, has_mark: false });
    };
    let reading = Reading::of(&read_at(0, MAX_MARK_BYTES)?, named);
    // An offset inside a character stands for the start of that character.
    let mut starts = (offset.saturating_sub(MAX_BYTES_PER_CHAR as u64 - 1)..=offset).rev();
    let spans_offset = |start: &u64| {
        let bytes = read_at(*start, 2 * MAX_BYTES_PER_CHAR).unwrap_or_default();
        reading.encoding.can_start(*start, &bytes) && start + reading.page(*start, &bytes, 1, true).1 as u64 > offset
    };
    let (start, most) = (starts.find(spans_offset).unwrap_or(offset), (max_chars + 1) * MAX_BYTES_PER_CHAR);
    let bytes = read_at(start, most)?;
    let (decoded, used) = reading.page(start, &bytes, max_chars, bytes.len() < most);
    if let Some(fault) = reading.fault(&decoded) {
        let advice = match reading.mark_bytes {
            0 => format!("pass its encoding, such as {EXAMPLES}; or \"base64\" for its bytes"),
            _ => "pass encoding \"base64\" for its bytes".into(),
        };
        return Err(Error::invalid("encoding", format_args!("does not fit {path:?}, which {fault}")).next(advice));
    }
    let excerpt = excerpt(decoded.text, start, used, &bytes)?;
    Ok(Content { excerpt, encoding: Some(reading.encoding), has_mark: reading.mark_bytes > 0 })
}
