//! `config.toml`: the desktops and plugins that the user has named.

mod desktops;
mod plugins;

pub use crate::grants::parse_port;
pub use crate::kinds::kubernetes::settings::parse_namespace;
pub use crate::settings::{CPUS, Display, MEMORY_MB, check_name, parse_screen};
pub use plugins::PluginSettings;

use crate::driver::table::{ports, resolve};
use crate::driver::{Settings, Table};
use crate::toml_file::{self, Problem};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use serde::Deserialize;
use serde::de::{IgnoredAny, IntoDeserializer};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::Spanned;
use toml::de::DeTable;

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub desktops: Vec<(String, Arc<dyn Settings>)>,
    pub plugins: Vec<PluginSettings>,
    pub ocr_models: Option<PathBuf>,
    /// The ports that every sandbox gets.
    pub ports: Vec<u16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    ocr_models: Option<Spanned<String>>,
    ports: Option<Spanned<Vec<i64>>>,
    /// The keys of these tables depend on their kinds, so each is read from the document afterwards.
    #[serde(default)]
    vm: BTreeMap<Spanned<String>, IgnoredAny>,
    #[serde(default)]
    plugin: BTreeMap<Spanned<String>, plugins::Entry>,
}

impl Config {
    /// A file that the user named must exist. The default one need not.
    pub fn load(named: Option<&Path>, default: &Path) -> Result<Self> {
        let path = std::path::absolute(named.unwrap_or(default)).doing("cannot resolve the config's path")?;
        if named.is_none() && !path.exists() {
            return Ok(Self::default());
        }
        toml_file::load(&path, FORMAT_VERSION, |text| Self::parse(text, path.parent().unwrap_or(&path)))
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, Problem> {
        let document = DeTable::parse(text)?;
        let file = File::deserialize(document.clone().into_deserializer())?;
        let content_of = |name: &str| document.get_ref().get("vm")?.get_ref().get(name);
        let mut desktops = Vec::<(String, Arc<dyn Settings>)>::new();
        for (spanned, content) in file.vm.keys().filter_map(|name| Some((name, content_of(name.get_ref())?))) {
            let (span, name) = (spanned.span(), spanned.get_ref().clone());
            check_name(&name).map_err(|problem| Problem(span.clone(), format!("a name {problem}")))?;
            if let Some((twin, _)) = desktops.iter().find(|(other, _)| other.to_lowercase() == name.to_lowercase()) {
                return Err(Problem(
                    span,
                    format!("`{name}` and `{twin}` are the same name, since letter case is ignored"),
                ));
            }
            desktops.push((name, desktops::read(&Table { name: spanned, folder, content })?));
        }
        if let Some(empty) = file.ocr_models.as_ref().filter(|path| path.get_ref().trim().is_empty()) {
            return Err(Problem(empty.span(), "`ocr_models` must name a folder".into()));
        }
        let ocr_models = file.ocr_models.map(|path| resolve(folder, path.get_ref()));
        Ok(Self { desktops, plugins: plugins::settings(file.plugin)?, ocr_models, ports: ports(file.ports)? })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::kinds::sandbox::settings::SandboxSettings;
    use std::any::Any;

    fn load(bytes: impl AsRef<[u8]>) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Config::load(Some(file.path()), Path::new("unused"))
    }

    #[test]
    fn every_setting_is_read() {
        let text = "version = 1\n[vm.work]\nkind = 'sandbox'\nscreen = '800x600'\ndisplay = 'wayland'\nscale = 2\nnetwork = true\nmounts = ['../build']\nports = [5173]\ntmp_mb = 256";
        let config = Config::parse(text, Path::new("/project/config")).ok().unwrap();
        let settings = SandboxSettings {
            screen: (800, 600),
            display: Display::Wayland { scale: 2.0 },
            network: true,
            mounts: vec!["/project/build".into()],
            ports: vec![5173],
            isolate: true,
            tmp_mb: 256,
        };
        let read = config.desktops.iter().map(|(name, own)| (name.as_str(), (&**own as &dyn Any).downcast_ref()));
        assert_eq!(Vec::from_iter(read), [("work", Some(&settings))]);
    }

    #[test]
    fn files_saved_on_windows_read_the_same() {
        let (plain, windows) = ("[vm.'é']\nkind = 'sandbox'\n", "\u{feff}[vm.'é']\r\nkind = 'sandbox'\r\n");
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(load(plain).unwrap().desktops.len(), 1);
        assert_eq!(format!("{:?}", load(windows)), format!("{:?}", load(plain)));
        assert_eq!(format!("{:?}", load(utf16)), format!("{:?}", load(plain)));
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        let cases = [
            ("[vm.a]\nkind = 'sandbox'\nnetwrok = true", "line 3: unknown field `netwrok`", "did you mean `network`?"),
            ("[vm.a]\nkind = 'sandbx'", "line 2:", "did you mean `sandbox`?"),
            ("[vm.a]\nkind = 'sandbox'\nscreen = '9x9'", "line 3:", "1280x800"),
            ("[vm.a]\nkind = 'local'\nnetwork = true", "line 3:", "only a sandbox"),
            ("[vm.a]\nkind = 'sandbox'\nisolate = false\nnetwork = false", "line 4:", "cannot be taken away"),
            ("[vm.a]\nkind = 'sandbox'\ntmp_mb = 0", "line 3:", "from 160 to"),
            ("[vm.a]\nkind = 'sandbox'\nisolate = false\ntmp_mb = 256", "line 4:", "the host's /tmp"),
            ("ports = [80]", "line 1:", "from 1024 to 65535"),
            ("[vm.a]\nkind = 'sandbox'\nports = [70000]", "line 3:", "from 1024 to 65535"),
            ("[vm.A]\nkind = 'local'\n[vm.a]\nkind = 'local'", "line 3:", "the same name"),
            ("[vm.a]\nkind = 'command'\ncommand = []", "line 1:", "needs a command"),
            ("[vm.a]\nkind = 'sandbox'\ncommand = ['x']", "line 3:", "only the kind `command`"),
            ("[vm.'../up']\nkind = 'sandbox'", "line 1:", "a name starts with"),
            ("[vm.a]\nkind = 'qemu'", "line 1:", "needs an image"),
            ("[vm.a]\nkind = 'qemu'\nimage = 'a'\ncpus = 0", "line 4:", "from 1 to"),
            ("[vm.a]\nkind = 'libvirt'\nimage = 'a'", "line 3:", "only the kind `qemu`"),
            ("[vm.a]\nkind = 'kubernetes'", "line 1:", "needs an image"),
            ("[vm.a]\nkind = 'kubernetes'\nimage = 'a'\nnamespace = '../a'", "line 4:", "lower-case letters"),
            ("[vm.a]\nkind = 'kubernetes'\nimage = 'a'\ndeadline_minutes = 0", "line 4:", "from 1 to"),
            ("[vm.a]\nkind = 'kubernetes'\nimage = 'a'\nmounts = []", "line 4:", "only a sandbox"),
            ("[vm.a]\nkind = 'sandbox'\ncontext = 'a'", "line 3:", "only the kind `kubernetes`"),
            ("[vm.a]\nkind = 'hyperv'", "line 1:", "only on Windows"),
            ("[plugin.a]\ncommand = []", "line 1:", "needs a command"),
            ("[plugin.a]\ncommand = ['x']\nproceses = []", "line 3:", "did you mean `processes`?"),
            ("[plugin.dotnet]\ncommand = ['x']", "line 1:", "built in"),
            ("[vm.a]\nknid = 'sandbox'", "line 2: unknown field `knid`", "did you mean `kind`?"),
            ("\n[vm.a]\nnetwork = true", "line 2:", "missing field `kind`"),
            ("[vm]\na = 1", "line 2:", "a table such as [vm.work]"),
            ("[vm.a]\nkind = 'sandbox'\nmounts = [\n'a',\n1]", "line 5:", "invalid type"),
            ("version = 2\nnew_key = 1", "line 1:", "format version 1, not 2"),
        ];
        for (text, place, advice) in cases {
            let reason = load(text).unwrap_err().reason;
            assert!(reason.contains(place) && reason.contains(advice), "{reason}");
        }
    }
}
