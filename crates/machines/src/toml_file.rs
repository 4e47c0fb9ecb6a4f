//! Reading a TOML file that a person wrote. Every complaint names the file and the line.

use deskglove_model::error::IoContext;
use deskglove_model::text::did_you_mean;
use deskglove_model::{Code, Error, Result};
use serde::Deserialize;
use std::ops::Range;
use std::path::Path;
use toml::Spanned;

const MAX_FILE_BYTES: usize = 1 << 20;

/// A complaint about a stretch of the file.
pub struct Problem(pub Range<usize>, pub String);

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        // Serde puts the unknown word in backticks, and then the known ones.
        let mut words = error.message().split('`').skip(1).step_by(2);
        let unknown = words.next().filter(|_| error.message().starts_with("unknown"));
        let suggestion = unknown.map(|word| did_you_mean(word, words)).unwrap_or_default();
        Self(error.span().unwrap_or_default(), format!("{}{suggestion}", error.message()))
    }
}

pub fn line_of(text: &str, span: &Range<usize>) -> usize {
    1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
}

/// The version is checked first, since a newer format may have keys that this version would call misspelt.
fn check_version(text: &str, known: u32) -> Result<(), Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<Spanned<u32>>,
    }
    match toml::from_str::<Versioned>(text)?.version.filter(|version| *version.get_ref() != known) {
        Some(other) => {
            Err(Problem(other.span(), format!("this deskglove reads format version {known}, not {}", other.get_ref())))
        }
        None => Ok(()),
    }
}

pub fn load<T>(path: &Path, version: u32, parse: impl FnOnce(&str) -> Result<T, Problem>) -> Result<T> {
    let read = std::fs::File::open(path).and_then(|file| deskglove_files::read_up_to(file, MAX_FILE_BYTES + 1));
    let bytes = read.doing(format_args!("cannot read {}", path.display()))?;
    let refuse = |problem: &str| Error::new(Code::InvalidArgument, format!("{}: {problem}", path.display()));
    if bytes.len() > MAX_FILE_BYTES {
        return Err(refuse("the file is larger than 1 MiB"));
    }
    let text = deskglove_model::encoding::unicode_text(&bytes)
        .ok_or_else(|| refuse("the file is not Unicode text; save it as UTF-8"))?;
    let parsed = check_version(&text, version).and_then(|()| parse(&text));
    parsed.map_err(|Problem(span, problem)| refuse(&format!("line {}: {problem}", line_of(&text, &span))))
}
