//! Paths of the host hold on one machine only. This replaces them by paths that start at the scenario's folder.

use crate::steps::references::escaped;
use std::path::{Component, Path, PathBuf};

#[derive(Default)]
pub struct HostPaths {
    /// The folder that the scenario is written to.
    pub folder: PathBuf,
    pub mounts: Vec<PathBuf>,
}

impl HostPaths {
    /// The way from the scenario's folder to `path`, with forward slashes. There is none to another drive.
    pub fn rebased(&self, path: &Path) -> Option<String> {
        let shared = self.folder.components().zip(path.components()).take_while(|(one, other)| one == other).count();
        let up = self.folder.components().skip(shared).map(|_| Component::ParentDir);
        let parts: Vec<_> =
            up.chain(path.components().skip(shared)).map(|part| part.as_os_str().to_string_lossy()).collect();
        (shared > 0).then(|| if parts.is_empty() { ".".into() } else { parts.join("/") })
    }

    /// Puts a reference in place of each mount's path. The text must be escaped already.
    pub fn with_references(&self, mut text: String) -> String {
        let is_of_a_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        for (position, mount) in self.mounts.iter().enumerate() {
            let (path, mut replaced, mut done) = (escaped(&mount.to_string_lossy()), String::new(), 0);
            for (start, _) in text.match_indices(&path) {
                let end = start + path.len();
                if !text[..start].ends_with(is_of_a_name) && !text[end..].starts_with(is_of_a_name) {
                    replaced += &format!("{}${{scenario.mounts.{position}}}", &text[done..start]);
                    done = end;
                }
            }
            text = replaced + &text[done..];
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_are_replaced() {
        let paths = HostPaths { folder: "/app/tests/gui".into(), mounts: vec!["/app".into()] };
        let rebased =
            ["/app/main.py", "/app/tests/gui", "/app/tests/gui/a.png"].map(|path| paths.rebased(path.as_ref()));
        assert_eq!(rebased.map(Option::unwrap), ["../../main.py", ".", "a.png"]);
        let text = paths.with_references("cd /app; /app/run /apple /usr/app".into());
        assert_eq!(text, "cd ${scenario.mounts.0}; ${scenario.mounts.0}/run /apple /usr/app");
    }
}
