//! Patterns that leave parts of a folder out of a transfer.

use deskglove_model::text::quoted;
use deskglove_model::{Error, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use std::path::Path;

#[derive(Clone, Default)]
pub struct Exclusions(GlobSet);

impl Exclusions {
    /// As in `.gitignore`, a pattern with no slash before its end matches a name at any depth. Any other starts at the top.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let refusal =
                |why: &dyn std::fmt::Display| Error::invalid("exclude", format_args!("has {}: {why}", quoted(pattern)));
            let written = pattern.trim().replace('\\', "/");
            let written = written.trim_end_matches('/');
            let below_the_top = written.trim_start_matches("./").trim_start_matches('/');
            if below_the_top.is_empty() || written.starts_with('!') {
                return Err(refusal(&"a pattern cannot be empty, or begin with !"));
            }
            let glob = if written.contains('/') { below_the_top.into() } else { format!("**/{written}") };
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(|error| refusal(error.kind()))?);
        }
        set.build().map(Self).map_err(|error| Error::invalid("exclude", error))
    }

    /// `path` is relative to the top, which is never excluded itself.
    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        !path.as_ref().as_os_str().is_empty() && self.0.is_match(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_at_any_depth_and_a_path_from_the_top() {
        let exclusions = Exclusions::new(&[".venv/", "*.pyc", "./build", r"docs\*.png"].map(String::from)).unwrap();
        assert!([".venv", "a/.venv", "a/b.pyc", "build", "docs/a.png"].iter().all(|path| exclusions.has(path)));
        assert!(!["", "a.venv", "a/build", "docs/b/a.png"].iter().any(|path| exclusions.has(path)));
        assert!(["", "/", "!a", "a[b"].iter().all(|bad| Exclusions::new(&[bad.to_string()]).is_err()));
    }
}
