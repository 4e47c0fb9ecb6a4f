//! `config.toml`: the desktops that the user has named.

use deskglove_model::error::IoContext;
use deskglove_model::text::did_you_mean;
use deskglove_model::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::Read;
use std::ops::{Range, RangeInclusive};
use std::path::{Component, Path, PathBuf};
use toml::Spanned;

const FORMAT_VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NAME_CHARS: usize = 64;
const SCREEN_SIDES: RangeInclusive<u16> = 200..=8192;

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub desktops: Vec<(String, Kind)>,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    Local,
    Sandbox(SandboxSettings),
    /// Run in the config's folder.
    Command {
        words: Vec<String>,
        folder: PathBuf,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    pub screen: (u16, u16),
    pub network: bool,
    /// Host paths that appear, read-only, under the same name inside.
    pub mounts: Vec<PathBuf>,
    pub isolate: bool,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self { screen: (1280, 800), network: false, mounts: Vec::new(), isolate: true }
    }
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    #[serde(default)]
    vm: BTreeMap<Spanned<String>, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [vm.work]")]
struct Entry {
    kind: KindName,
    screen: Option<Spanned<String>>,
    display: Option<Spanned<DisplayName>>,
    network: Option<Spanned<bool>>,
    mounts: Option<Spanned<Vec<PathBuf>>>,
    isolate: Option<Spanned<bool>>,
    command: Option<Spanned<Vec<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum KindName {
    Sandbox,
    Local,
    Command,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DisplayName {
    X11,
}

/// A complaint about a stretch of the file.
struct Problem(Range<usize>, String);

impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        // Serde puts the unknown word in backticks, and then the known ones.
        let mut words = error.message().split('`').skip(1).step_by(2);
        let unknown = words.next().filter(|_| error.message().starts_with("unknown"));
        let suggestion = unknown.map(|word| did_you_mean(word, words)).unwrap_or_default();
        Self(error.span().unwrap_or_default(), format!("{}{suggestion}", error.message()))
    }
}

impl Config {
    /// A file that the user named must exist. The default one need not.
    pub fn load(named: Option<&Path>, default: &Path) -> Result<Self> {
        let path = std::path::absolute(named.unwrap_or(default)).doing("cannot resolve the config's path")?;
        if named.is_none() && !path.exists() {
            return Ok(Self::default());
        }
        let mut bytes = Vec::new();
        let read = std::fs::File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        let refuse = |problem: &str| Error::new(Code::InvalidArgument, format!("{}: {problem}", path.display()));
        if read.doing(format_args!("cannot read {}", path.display()))? as u64 > MAX_FILE_BYTES {
            return Err(refuse("the file is larger than 1 MiB"));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(refuse("the file is not Unicode text; save it as UTF-8"));
        }
        Self::parse(&text, path.parent().unwrap_or(&path)).map_err(|Problem(span, problem)| {
            let line = 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
            refuse(&format!("line {line}: {problem}"))
        })
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, Problem> {
        // First, since a newer format may have keys that this one would call misspelt.
        if let Some(version) =
            toml::from_str::<Versioned>(text)?.version.filter(|version| *version.get_ref() != FORMAT_VERSION)
        {
            let problem = format!("this deskglove reads format version {FORMAT_VERSION}, not {}", version.get_ref());
            return Err(Problem(version.span(), problem));
        }
        let mut desktops: Vec<(String, Kind)> = Vec::new();
        for (name, entry) in toml::from_str::<File>(text)?.vm {
            let (span, name) = (name.span(), name.into_inner());
            let is_plain = name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
            if !is_plain || name.chars().count() > MAX_NAME_CHARS {
                let problem = format!(
                    "a name starts with a letter or digit, may also hold spaces and -_., and has at most {MAX_NAME_CHARS} characters"
                );
                return Err(Problem(span, problem));
            }
            if let Some((twin, _)) = desktops.iter().find(|(other, _)| other.to_lowercase() == name.to_lowercase()) {
                return Err(Problem(
                    span,
                    format!("`{name}` and `{twin}` are the same name, since letter case is ignored"),
                ));
            }
            desktops.push((name, entry.into_kind(span, folder)?));
        }
        Ok(Self { desktops })
    }
}

impl Entry {
    fn into_kind(self, name: Range<usize>, folder: &Path) -> Result<Kind, Problem> {
        fn span<T>(value: &Option<Spanned<T>>) -> Option<Range<usize>> {
            value.as_ref().map(Spanned::span)
        }
        if let Some(span) = span(&self.command).filter(|_| !matches!(self.kind, KindName::Command)) {
            return Err(Problem(span, "only the kind `command` has this setting".into()));
        }
        if !matches!(self.kind, KindName::Sandbox) {
            let set =
                [span(&self.screen), span(&self.display), span(&self.network), span(&self.mounts), span(&self.isolate)];
            if let Some(stray) = set.into_iter().flatten().next() {
                return Err(Problem(stray, "only a sandbox has this setting".into()));
            }
            return match (self.kind, self.command.map(Spanned::into_inner).unwrap_or_default()) {
                (KindName::Local, _) => Ok(Kind::Local),
                (_, words) if words.first().is_some_and(|program| !program.is_empty()) => {
                    Ok(Kind::Command { words, folder: folder.into() })
                }
                _ => Err(Problem(
                    name,
                    r#"needs a command, such as ["ssh", "lab", "deskglove", "agent", "--stdio"]"#.into(),
                )),
            };
        }
        if !cfg!(target_os = "linux") {
            return Err(Problem(name, "sandboxes exist only on Linux".into()));
        }
        let defaults = SandboxSettings::default();
        let isolate = self.isolate.map_or(defaults.isolate, Spanned::into_inner);
        if let Some(network) = self.network.as_ref().filter(|network| !isolate && !network.get_ref()) {
            return Err(Problem(network.span(), "with `isolate = false` the network cannot be taken away".into()));
        }
        Ok(Kind::Sandbox(SandboxSettings {
            screen: self.screen.as_ref().map_or(Ok(defaults.screen), parse_screen)?,
            network: self.network.map_or(!isolate, Spanned::into_inner),
            mounts: self
                .mounts
                .map(Spanned::into_inner)
                .unwrap_or_default()
                .iter()
                .map(|mount| resolve(mount, folder))
                .collect(),
            isolate,
        }))
    }
}

fn parse_screen(text: &Spanned<String>) -> Result<(u16, u16), Problem> {
    let side = |side: &str| side.trim().parse().ok().filter(|side| SCREEN_SIDES.contains(side));
    let size = text.get_ref().split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)));
    let (least, most) = SCREEN_SIDES.into_inner();
    size.ok_or_else(|| {
        Problem(text.span(), format!("screen must look like \"1280x800\", with each side from {least} to {most}"))
    })
}

/// Relative to the config's folder, with `~` for the home folder and no `..` left.
fn resolve(mount: &Path, folder: &Path) -> PathBuf {
    let in_home = mount.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let mut resolved = PathBuf::new();
    for component in in_home.unwrap_or_else(|| folder.join(mount)).components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
    }
    resolved
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn load(bytes: impl AsRef<[u8]>) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Config::load(Some(file.path()), Path::new("unused"))
    }

    #[test]
    fn every_setting_is_read() {
        let text = "version = 1\n[vm.work]\nkind = 'sandbox'\nscreen = '800x600'\ndisplay = 'x11'\nnetwork = true\nmounts = ['../build']";
        let config = Config::parse(text, Path::new("/project/config")).ok().unwrap();
        let settings =
            SandboxSettings { screen: (800, 600), network: true, mounts: vec!["/project/build".into()], isolate: true };
        assert_eq!(config.desktops, [("work".into(), Kind::Sandbox(settings))]);
    }

    #[test]
    fn files_saved_on_windows_read_the_same() {
        let (plain, windows) = ("[vm.'é']\nkind = 'sandbox'\n", "\u{feff}[vm.'é']\r\nkind = 'sandbox'\r\n");
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(load(plain).unwrap().desktops.len(), 1);
        assert_eq!(load(windows), load(plain));
        assert_eq!(load(utf16), load(plain));
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        let cases = [
            ("[vm.a]\nkind = 'sandbox'\nnetwrok = true", "line 3: unknown field `netwrok`", "did you mean `network`?"),
            ("[vm.a]\nkind = 'sandbx'", "line 2:", "did you mean `sandbox`?"),
            ("[vm.a]\nkind = 'sandbox'\nscreen = '9x9'", "line 3:", "1280x800"),
            ("[vm.a]\nkind = 'local'\nnetwork = true", "line 3:", "only a sandbox"),
            ("[vm.a]\nkind = 'sandbox'\nisolate = false\nnetwork = false", "line 4:", "cannot be taken away"),
            ("[vm.A]\nkind = 'local'\n[vm.a]\nkind = 'local'", "line 3:", "the same name"),
            ("[vm.a]\nkind = 'command'\ncommand = []", "line 1:", "needs a command"),
            ("[vm.a]\nkind = 'sandbox'\ncommand = ['x']", "line 3:", "only the kind `command`"),
            ("[vm.'../up']\nkind = 'sandbox'", "line 1:", "a name starts with"),
            ("version = 2\nnew_key = 1", "line 1:", "format version 1, not 2"),
        ];
        for (text, place, advice) in cases {
            let reason = load(text).unwrap_err().reason;
            assert!(reason.contains(place) && reason.contains(advice), "{reason}");
        }
    }
}
