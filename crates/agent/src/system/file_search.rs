//! Lists a folder, or searches it by name and content. Whatever is passed over is reported.

use super::file_reads::modified;
use super::resolve;
use deskglove_files::tree::{Item, children};
use deskglove_files::{kind_of, open_regular, read_up_to};
use deskglove_model::encoding::{Encoding, Reading};
use deskglove_model::error::IoContext;
use deskglove_model::protocol::files::{FindFiles, FoundFile, FoundFiles, FoundLine};
use deskglove_model::protocol::transfer::{Kind, MAX_COPIED_ENTRIES, Remarks};
use deskglove_model::{Error, Result, text};
use deskglove_platform::{Budget, Processes};
use globset::{GlobBuilder, GlobMatcher};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_SEARCHED_BYTES: usize = 16 << 20;
const SEARCH_TIMEOUT: Duration = Duration::from_secs(20);
const SHOWN_LINE_CHARS: usize = 200;

/// Finds the first line that holds `wanted`. An error means that the text was not found, but that the file may hold it
/// all the same.
fn first_line_with(path: &Path, wanted: &str, named: Option<Encoding>) -> Result<Option<FoundLine>> {
    let bytes = read_up_to(open_regular(path)?, MAX_SEARCHED_BYTES + 1).doing(format_args!("cannot read {path:?}"))?;
    let (reading, is_whole) = (Reading::of(&bytes, named), bytes.len() <= MAX_SEARCHED_BYTES);
    let decoded = reading.decode(0, &bytes, is_whole);
    let Some(position) = decoded.text.find(wanted) else {
        let fault = reading.fault(&decoded).map(|fault| format!("it {fault}; if it is text, pass its encoding"));
        let doubts: Vec<_> = fault.into_iter().chain((!is_whole).then(|| "only 16 MiB were searched".into())).collect();
        return if doubts.is_empty() { Ok(None) } else { Err(Error::failed(doubts.join("; "))) };
    };
    let before = &decoded.text[..position];
    let line = decoded.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default().trim();
    let shown = text::prefix(line, SHOWN_LINE_CHARS);
    Ok(Some(FoundLine {
        line: before.matches('\n').count() + 1,
        text: shown.into(),
        text_truncated: (shown.len() < line.len()).then_some(true),
        encoding_warning: reading.fault(&decoded).map(|fault| format!("the file {fault}; pass its encoding")),
    }))
}

struct Search<'a> {
    request: &'a FindFiles,
    root: PathBuf,
    glob: GlobMatcher,
    left_out: Remarks,
}

impl Search<'_> {
    /// Returns the item if it matches. An error says why it is not known whether it does.
    fn examine(&self, item: &Item) -> Result<Option<FoundFile>> {
        let (name, metadata) = (item.name(), item.metadata.as_ref().map_err(Error::clone)?);
        let has_folders = self.glob.glob().glob().contains('/');
        if !self.glob.is_match(if has_folders { &name } else { name.rsplit('/').next().unwrap_or_default() }) {
            return Ok(None);
        }
        let (path, kind) = (item.under(&self.root), kind_of(metadata));
        let line = match (&self.request.contains, kind) {
            (None, _) => None,
            (Some(_), Kind::Directory) => return Ok(None),
            (Some(_), Kind::Link) if path.is_dir() => return Ok(None),
            (Some(_), Kind::Link) => return Err(Error::failed("a link, which a search does not follow")),
            (Some(_), Kind::Other) => return Err(Error::failed("a pipe, socket or device")),
            (Some(wanted), Kind::File) => match first_line_with(&path, wanted, self.request.encoding)? {
                None => return Ok(None),
                line => line,
            },
        };
        Ok(Some(FoundFile {
            path: name,
            path_is_inexact: item.path.to_str().is_none().then_some(true),
            kind,
            size: if kind == Kind::File { metadata.len() } else { 0 },
            modified: modified(metadata),
            line,
        }))
    }

    fn inside(&mut self, item: &Item) -> Vec<Item> {
        // A plain listing shows a link as an entry. Only a search can miss something by not following it.
        let may_hide_links = self.request.pattern.is_some() || self.request.contains.is_some();
        if item.is_folder() {
            let found = children(&self.root, &item.path, MAX_COPIED_ENTRIES + 1);
            return found.inspect_err(|error| self.left_out.add(&item.name(), &error.reason)).unwrap_or_default();
        }
        let is_link = item.metadata.as_ref().is_ok_and(|metadata| metadata.is_symlink());
        if may_hide_links && is_link && item.under(&self.root).is_dir() {
            self.left_out.add(&item.name(), "a link to a folder, which a search does not follow");
        }
        Vec::new()
    }
}

pub fn find_files(processes: &dyn Processes, request: &FindFiles, budget: &Budget) -> Result<FoundFiles> {
    let (root, patience) = (resolve(processes, &request.path)?, budget.within(SEARCH_TIMEOUT));
    let glob = GlobBuilder::new(request.pattern.as_deref().unwrap_or("*"))
        .case_insensitive(true)
        .literal_separator(true)
        .build()
        .map_err(|error| Error::invalid("pattern", format_args!("is no glob: {}", error.kind())))?;
    let mut found = FoundFiles { resolved: root.to_string_lossy().into(), ..FoundFiles::default() };
    let mut queue = VecDeque::from(children(&root, Path::new(""), MAX_COPIED_ENTRIES + 1)?);
    let mut search = Search { request, root, glob: glob.compile_matcher(), left_out: Remarks::default() };
    let (mut seen, mut to_skip) = (queue.len(), request.skip);
    while let Some(item) = queue.pop_front() {
        budget.check()?;
        if patience.expired() {
            found.incomplete.push(format!("the search took over {SEARCH_TIMEOUT:?}"));
            break;
        }
        if request.recursive && seen <= MAX_COPIED_ENTRIES {
            let inside = search.inside(&item);
            seen += inside.len();
            queue.extend(inside);
        }
        match search.examine(&item) {
            Err(doubt) => search.left_out.add(&item.name(), &doubt.reason),
            Ok(None) => {}
            Ok(Some(_)) if to_skip > 0 => to_skip -= 1,
            Ok(Some(_)) if found.entries.len() == request.limit => {
                found.has_more = true;
                break;
            }
            Ok(Some(entry)) => found.entries.push(entry),
        }
    }
    if seen > MAX_COPIED_ENTRIES {
        found.incomplete.push(format!("there are over {MAX_COPIED_ENTRIES} entries"));
    }
    Ok(FoundFiles { left_out: search.left_out, ..found })
}
