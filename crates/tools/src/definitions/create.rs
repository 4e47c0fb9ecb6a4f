use crate::parts::desktop::Facts;
use crate::prelude::*;
use crate::tool::Caller;
use deskglove_machines::catalog::CreateRequest;
use deskglove_machines::config::{self, parse_screen};
use deskglove_machines::driver::Kind;
use deskglove_machines::kinds;
use deskglove_model::Power;
use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

static NEW_KIND_NAMES: LazyLock<Vec<&str>> =
    LazyLock::new(|| kinds::ALL.iter().filter(|kind| kind.can_be_created).map(|kind| kind.name).collect());

/// A kind of desktop that can be created. The list of kinds decides which those are, so a new kind needs no change here.
#[derive(Clone, Copy)]
pub struct NewKind(pub &'static Kind);

impl Serialize for NewKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.name)
    }
}

impl<'de> Deserialize<'de> for NewKind {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let kind = kinds::named(&name).filter(|kind| kind.can_be_created);
        kind.map(Self).ok_or_else(|| serde::de::Error::unknown_variant(&name, &NEW_KIND_NAMES))
    }
}

impl JsonSchema for NewKind {
    fn schema_name() -> Cow<'static, str> {
        "NewKind".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": *NEW_KIND_NAMES })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DisplayServer {
    X11,
    Wayland,
}

/// Make a sandbox, a VM or a pod from an image, or a copy of another desktop. A copy of a saved or running VM starts in seconds, with
/// its apps open. None has a network. It stays until vm_delete.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Create {
    /// The new name.
    pub vm: OwnText,
    pub kind: Option<NewKind>,
    /// The desktop to copy.
    pub from: Option<OwnText>,
    /// A configured desktop's name or image, or a path under a host dir.
    pub image: Option<OwnText>,
    /// Such as "1280x800".
    pub screen: Option<OwnText>,
    pub display: Option<DisplayServer>,
    #[schemars(range(min = 128, max = 1_048_576))]
    pub memory_mb: Option<u32>,
    #[schemars(range(min = 1, max = 128))]
    pub cpus: Option<u32>,
}

/// The new desktop.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreateOutput {
    pub vm: OwnText,
    pub state: Power,
    #[serde(flatten)]
    pub facts: Facts,
    pub next: OwnText,
}

impl Definition for Create {
    type Output = CreateOutput;
    const NAME: &str = "vm_create";
    const TITLE: &str = "Create a desktop";
    const ACCESS: Access = Access::Starts;
    const SET: Set = Set::Machine;
    const RETURNS_DESKTOP_TEXT: bool = false;
}

impl ServerTool for Create {
    async fn run(self, &ServerContext { caller, task, .. }: &ServerContext<'_>) -> Result<Self::Output> {
        let Caller { engine, host_dirs, progress, .. } = caller;
        let source = match self.from.as_deref().filter(|name| !name.is_empty()) {
            Some(name) => engine.find_desktop(name).await.map(Some),
            None => Ok(None),
        };
        let source = source.map_err(|error| match error.code {
            Code::InvalidArgument => Error {
                reason: error.reason.replacen("vm", "from", 1),
                ..error.with_argument("from").next("call vm_list")
            },
            _ => error,
        })?;
        if let Some(source) = &source {
            // A running desktop stands still while it is copied, which would disturb another owner.
            if source.machine.state().await?.power == Power::Running {
                source.ownership.check_open_to(caller.claimant(task)).await?;
            }
        }
        let readable =
            |path: &Path| host_dirs.resolve(path).and_then(|real| host_dirs.check_readable(&real).map(|()| real));
        let screen = self.screen.as_deref().map(parse_screen).transpose();
        let request = CreateRequest {
            name: self.vm.trim(),
            kind: self.kind.map(|NewKind(kind)| kind),
            from: source.as_ref().map(|source| &*source.machine),
            image: self.image.as_deref(),
            readable: &readable,
            screen: screen.map_err(|problem| Error::invalid("screen", problem))?,
            display: self.display.map(|display| match display {
                DisplayServer::X11 => config::Display::X11,
                DisplayServer::Wayland => config::Display::Wayland { scale: 1.0 },
            }),
            memory_mb: self.memory_mb,
            cpus: self.cpus,
            progress,
        };
        engine.desktops.catalog.create(request).await?;
        engine.desktops.find_pods(Some(self.vm.trim())).await;
        let made = engine.desktop(Some(&self.vm))?;
        source.inspect(|source| made.secrets.inherit(&source.secrets));
        let state = made.machine.state().await?.power;
        Ok(CreateOutput {
            vm: made.name().into(),
            state,
            facts: Facts::of(engine, &made),
            next: "call vm_start".into(),
        })
    }
}
