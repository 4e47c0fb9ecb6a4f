//! The config's `[plugin.NAME]` tables.

use crate::settings::check_name;
use crate::toml_file::Problem;
use deskglove_model::protocol::inspect::Plugin;
use serde::Deserialize;
use std::collections::BTreeMap;
use toml::Spanned;

const MAX_PLUGINS: usize = 32;
const BUILT_IN: [&str; 5] = ["accessibility", "chromium", "dotnet", "winui3", "xaml"];

#[derive(Debug, Clone, PartialEq)]
pub struct PluginSettings {
    pub plugin: Plugin,
    /// The plugin runs only on these desktops. An empty list allows every desktop.
    pub vms: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [plugin.tk]")]
pub(super) struct Entry {
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    processes: Vec<String>,
    #[serde(default)]
    vms: Vec<String>,
}

pub(super) fn settings(entries: BTreeMap<Spanned<String>, Entry>) -> Result<Vec<PluginSettings>, Problem> {
    let check = |(position, (name, entry)): (usize, (Spanned<String>, Entry))| {
        let (span, name, Entry { command, processes, vms }) = (name.span(), name.into_inner(), entry);
        let problem = match check_name(&name) {
            Err(problem) => format!("a name {problem}"),
            _ if BUILT_IN.contains(&name.as_str()) => format!("`{name}` is the name of a provider that is built in"),
            _ if command.first().is_none_or(String::is_empty) => {
                format!(r#"`{name}` needs a command, such as ["python3", "~/plugins/tk.py"]"#)
            }
            _ if position >= MAX_PLUGINS => format!("there can be at most {MAX_PLUGINS} plugins"),
            _ => return Ok(PluginSettings { plugin: Plugin { name, command, processes }, vms }),
        };
        Err(Problem(span, problem))
    };
    entries.into_iter().enumerate().map(check).collect()
}
