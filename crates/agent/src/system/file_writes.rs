//! Writes a file or appends to it, in the encoding that it has, and reads the result back.

use deskglove_files::{Staged, hash_file, open_regular, read_up_to};
use deskglove_model::encoding::{EXAMPLES, Encoding, Reading};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::{Changed, Form};
use deskglove_model::{Dispatched, Error, Result};
use deskglove_platform::Budget;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

const MAX_EXAMINED_BYTES: usize = 16 << 20;

/// Returns the encoding to write in, and whether a byte order mark comes first.
fn choose_encoding(path: &Path, named: Option<Encoding>, append: bool) -> Result<(Encoding, bool)> {
    let old = match path.exists() {
        true => read_up_to(open_regular(path)?, MAX_EXAMINED_BYTES).doing(format_args!("cannot read {path:?}"))?,
        false => Vec::new(),
    };
    let fault_as = |reading: Reading| reading.fault(&reading.decode(0, &old, old.len() < MAX_EXAMINED_BYTES));
    let reading = Reading::of(&old, named);
    let (encoding, is_marked) = (reading.encoding, reading.mark_bytes > 0);
    if named.is_some_and(|named| named != encoding && !(named.is_utf16() && encoding.is_utf16())) {
        return Err(Error::invalid("encoding", format_args!("is not {encoding}, as the mark of {path:?} says"))
            .next("leave encoding out to keep the file's own; to convert the file, delete it first"));
    }
    let must_decode = append || !(is_marked || named.is_some());
    if let Some(fault) = must_decode.then(|| fault_as(reading)).flatten() {
        let other_way = if append { "\"base64\" to add bytes" } else { "\"utf-8\" to replace it with that" };
        return Err(Error::invalid("encoding", format_args!("must be that of {path:?}, which {fault}"))
            .next(format!("pass the file's encoding, such as {EXAMPLES}; or {other_way}")));
    }
    // UTF-16 can be recognised only by its byte order mark. So the file gets one, unless it already is UTF-16 without
    // one.
    let needs_mark = encoding.is_utf16() && fault_as(Reading::of(&old, None)).is_none();
    Ok((encoding, (is_marked || needs_mark) && (old.is_empty() || !append)))
}

/// Appends `content`, and returns whether it reads back from the place where it was put.
fn append_to(path: &Path, content: &[u8]) -> Result<Option<bool>> {
    let mut file = File::options().append(true).create(true).open(path).doing(format_args!("cannot write {path:?}"))?;
    let end = file.write_all(content).and_then(|()| file.stream_position());
    let end =
        end.doing(format_args!("cannot write {path:?}")).map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
    let read_back = || {
        let mut file = open_regular(path).ok()?;
        file.seek(SeekFrom::Start(end.checked_sub(content.len() as u64)?)).ok()?;
        Some(read_up_to(file, content.len()).ok()? == content)
    };
    Ok(read_back())
}

fn replace(path: &Path, content: &[u8], budget: &Budget) -> Result<Option<bool>> {
    let mut staged = Staged::beside(path)?;
    staged.append(content)?;
    let written = staged.sha256();
    staged.put_in_place()?;
    Ok(hash_file(path, &|| budget.check()).ok().map(|found| found == written))
}

pub fn write(path: &Path, content: &[u8], form: Form, append: bool, budget: &Budget) -> Result<Changed> {
    let path = &path.canonicalize().unwrap_or(path.into());
    if path.is_symlink() {
        return Err(Error::invalid("path", format_args!("{path:?} is a link that leads nowhere"))
            .next("write to the path that it names, or delete it first"));
    }
    if path.exists() && !path.is_file() {
        return Err(Error::invalid("path", format_args!("{path:?} is not a file")));
    }
    let (content, encoding) = match form {
        Form::Bytes => (content.into(), None),
        Form::Text(named) => {
            let text = str::from_utf8(content).map_err(|_| Error::invalid("content", "is not text"))?;
            let (encoding, with_mark) = choose_encoding(path, named, append)?;
            (encoding.encode(text, with_mark)?, Some(encoding))
        }
    };
    super::file_changes::make_parent(path)?;
    let verified = if append { append_to(path, &content)? } else { replace(path, &content, budget)? };
    Ok(Changed { verified, encoding, ..Changed::default() })
}
