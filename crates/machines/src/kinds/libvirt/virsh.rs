//! One domain, through `virsh`, which reaches every URI and keeps libvirt's library out of this program.

use super::settings::LibvirtSettings;
use crate::programs::output_of;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use std::process::Command;
use std::time::Duration;

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
pub const LONG_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub struct Virsh {
    pub uri: String,
    pub domain: String,
}

/// virsh splits a line of several commands by itself, so each word is quoted by its rules.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""))
}

pub fn parse(xml: &str) -> Result<roxmltree::Document<'_>> {
    roxmltree::Document::parse(xml).map_err(|error| Error::failed(format!("libvirt's XML cannot be read: {error}")))
}

pub fn child<'a, 'i>(node: roxmltree::Node<'a, 'i>, name: &str) -> Option<roxmltree::Node<'a, 'i>> {
    node.children().find(|child| child.has_tag_name(name))
}

impl Virsh {
    pub fn new(settings: &LibvirtSettings) -> Result<Self> {
        let usual =
            || output_of(Command::new("virsh").args(["--quiet", "uri"]), USUAL_TIMEOUT).map(|uri| uri.trim().into());
        Ok(Self { uri: settings.uri.clone().map_or_else(usual, Ok)?, domain: settings.domain.clone() })
    }

    /// Each command is a verb and its options. They share one connection, and only the last one's failure is noticed.
    pub fn run_all(&self, commands: &[Vec<&str>], timeout: Duration) -> Result<String> {
        let line = |words: &Vec<&str>| {
            let options = ["--domain", &self.domain].into_iter().chain(words.iter().copied().skip(1));
            words.iter().copied().take(1).chain(options).map(quoted).collect::<Vec<_>>().join(" ")
        };
        tracing::debug!(
            verb = commands.first().and_then(|words| words.first()),
            count = commands.len(),
            "running virsh"
        );
        let lines = commands.iter().map(line).collect::<Vec<_>>().join("; ");
        output_of(Command::new("virsh").args(["--quiet", "--connect", &self.uri, "--", &lines]), timeout)
    }

    pub fn run(&self, words: &[&str]) -> Result<String> {
        self.run_all(&[words.into()], USUAL_TIMEOUT)
    }

    pub fn run_long(&self, words: &[&str]) -> Result<()> {
        self.run_all(&[words.into()], LONG_TIMEOUT).map(drop)
    }

    /// Runs a command whose last option takes a file, and gives it `xml` in a temporary file.
    pub fn run_with_xml(&self, words: &[&str], xml: &str) -> Result<()> {
        let file = tempfile::NamedTempFile::new()
            .and_then(|file| std::fs::write(&file, xml).map(|()| file))
            .doing("cannot write libvirt's XML")?;
        self.run(&[words, &[&file.path().to_string_lossy()]].concat()).map(drop)
    }
}
