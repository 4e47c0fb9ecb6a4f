//! Finds the stretches of a text that are an app's, or the host's.

use deskglove_engine::quoted_spans;
use std::ops::Range;
use std::path::Path;

const BARE_ID: &str = " id=";

/// The app's texts in an outline, in their order: those in quotes, and the ids that need none.
pub fn app_texts(outline: &str) -> Vec<Range<usize>> {
    let (mut spans, mut done) = (Vec::new(), 0);
    for quoted in quoted_spans(outline).chain(Some(outline.len()..outline.len())) {
        for (position, _) in outline[done..quoted.start].match_indices(BARE_ID) {
            let start = done + position + BARE_ID.len();
            let length = outline[start..quoted.start].find([' ', '\n']).unwrap_or(quoted.start - start);
            spans.push(start..start + length);
        }
        done = quoted.end;
        spans.push(quoted);
    }
    spans
}

/// Where a message names `host_path`, or a folder above it.
pub fn host_paths_in(message: &str, host_path: &str) -> Vec<Range<usize>> {
    let folders = Path::new(host_path).ancestors().filter(|path| path.is_absolute() && path.parent().is_some());
    let spellings = folders.flat_map(|path| [path.display().to_string(), format!("{path:?}").trim_matches('"').into()]);
    let places =
        |path: String| message.match_indices(&path).map(|(start, _)| start..start + path.len()).collect::<Vec<_>>();
    spellings.flat_map(places).collect()
}

pub fn lies_in(found: &Range<usize>, span: &Range<usize>) -> bool {
    span.start <= found.start && found.end <= span.end
}
