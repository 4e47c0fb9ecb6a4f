use crate::parts::paging::keep_first;
use crate::prelude::*;
use deskglove_model::protocol::system;

const MAX_WARNINGS: usize = 10;

/// List the installed apps, with their open windows. `launch` holds the arguments for vm_launch.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Apps {
    /// Part of a name in any language, an id or a keyword.
    pub query: Option<String>,
    /// For the names, such as "de". Default: the desktop's.
    pub language: Option<String>,
    #[serde(default = "default_of::<50>")]
    #[schemars(range(min = 1, max = 1000))]
    pub limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// The apps that match.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AppsOutput {
    pub apps: Vec<App>,
    pub total: usize,
    pub truncated: bool,
    /// The sources that could not be read.
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct App {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub command: Vec<String>,
    /// The arguments for vm_launch.
    pub launch: LaunchPath,
    pub running: bool,
    /// The handles of its windows.
    pub windows: Vec<Handle>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LaunchPath {
    pub path: String,
}

impl Definition for Apps {
    type Output = AppsOutput;
    const NAME: &str = "vm_apps";
    const TITLE: &str = "List apps";
    const ACCESS: Access = Access::Reads;
}

impl DesktopTool for Apps {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (listed, _) = context.ask(system::ListApps { query: self.query, language: self.language }, 0).await?;
        let describe = |app: system::App| App {
            id: app.id,
            name: app.name,
            description: app.description,
            command: app.command,
            launch: LaunchPath { path: app.launch_path },
            running: !app.pids.is_empty() || !app.windows.is_empty(),
            windows: app.windows,
        };
        let mut apps = listed.apps.into_iter().map(describe).collect();
        let (total, mut next) = keep_first(&mut apps, self.limit, self.max_chars);
        if total == 0 {
            next = Some("call vm_apps without query; vm_launch also takes a program that has no entry".into());
        }
        let warnings = listed.warnings.into_iter().take(MAX_WARNINGS).collect();
        Ok(AppsOutput { truncated: apps.len() < total, apps, total, warnings, next })
    }
}
