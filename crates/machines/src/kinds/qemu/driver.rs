//! How QEMU VMs are opened and created.

use super::disk::DISK_FILE;
use super::hypervisor::Qemu;
use super::image::Image;
use super::settings::QemuSettings;
use super::{KIND, requirements};
use crate::created::Store;
use crate::driver::{Claim, CreateRequest, Driver, Host, Settings, Table, TaggedSettings};
use crate::hypervisor::Hypervisor;
use crate::settings::Display;
use crate::toml_file::Problem;
use crate::vm::Vm;
use crate::vm::on_demand::OnDemand;
use crate::{Identity, Machine, Power};
use async_trait::async_trait;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type QemuVm = Vm<OnDemand<QemuSettings>>;

#[derive(Serialize)]
struct Facts {
    network: bool,
}

fn open(identity: Identity, settings: QemuSettings, folder: PathBuf) -> Arc<dyn Machine> {
    Arc::new(QemuVm {
        identity: identity.with_facts(Facts { network: settings.network }),
        agent: settings.agent.clone(),
        transport: OnDemand { kind: &KIND, settings, folder, requirements: requirements::check },
    })
}

impl Settings for QemuSettings {
    fn open(&self, name: &str, host: Host) -> Arc<dyn Machine> {
        let key = name.to_lowercase();
        let identity = Identity { shared_as: Some(format!("vms {key}")), ..KIND.identity(name) };
        open(identity, self.clone(), host.paths.state.join("vms").join(key))
    }
}

/// `image` is the name of a configured VM, the end of such a VM's image path, or a path that the caller may read.
fn settings_for_image(host: Host, image: &str, request: &CreateRequest) -> Result<QemuSettings> {
    let is_meant = |(name, own): &(&str, &QemuSettings)| name.eq_ignore_ascii_case(image) || own.image.ends_with(image);
    if let Some((_, own)) = host.configured().find(is_meant) {
        return Image::open(&own.image).map(|_| own.clone());
    }
    let path = (request.readable)(image.as_ref())?;
    Image::open(&path).map_err(|error| Error::invalid("image", format_args!("is no image: {}", error.reason)))?;
    Ok(QemuSettings::new(path))
}

async fn settings_for(host: Host<'_>, request: &CreateRequest<'_>) -> Result<QemuSettings> {
    let source = request.source::<QemuVm>();
    let usual = match (source, request.image) {
        (Some(source), _) => source.transport.settings.clone(),
        (None, Some(image)) => settings_for_image(host, image, request)?,
        (None, None) => return Err(Error::invalid("image", "or from is required for the kind qemu")),
    };
    if matches!(request.display, Some(Display::Wayland { .. })) {
        return Err(Error::invalid("display", "is for sandboxes; a VM has that of its image"));
    }
    request.check_kind(&KIND)?;
    let changes_hardware = request.memory_mb.or(request.cpus).is_some() || request.screen.is_some();
    if let Some(source) = source.filter(|_| changes_hardware)
        && source.state().await?.power != Power::Off
    {
        let problem = "is not off, so its copy keeps its hardware; leave out screen, memory_mb and cpus";
        return Err(Error::invalid("from", problem));
    }
    Ok(QemuSettings {
        screen: request.screen.unwrap_or(usual.screen),
        memory_mb: request.memory_mb.unwrap_or(usual.memory_mb),
        cpus: request.cpus.unwrap_or(usual.cpus),
        // Only the config may give out the network.
        network: false,
        ..usual
    })
}

/// Links the image into the VM's own folder, since a caller could otherwise swap it after it has been checked. Returns
/// its path relative to that folder.
fn adopt_image(image: &Path, folder: &Path, request: &CreateRequest) -> Result<PathBuf> {
    let resolve = |file: &Path| if request.from.is_some() { Ok(file.into()) } else { (request.readable)(file) };
    let adopted = Image::open(image)?.link_into(&folder.join("image"), resolve)?;
    Image::open(&adopted)?.check_stands_alone()?;
    Ok(adopted.strip_prefix(folder).unwrap_or(&adopted).into())
}

pub struct QemuDriver;

#[async_trait]
impl Driver for QemuDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        Ok(Arc::new(QemuSettings::read(table)?))
    }

    fn claim(&self, _: Host, request: &CreateRequest) -> Claim {
        match (request.from, request.image) {
            (Some(_), _) if request.source::<QemuVm>().is_some() => Claim::Yes,
            (None, Some(_)) => Claim::ByDefault,
            (None, None) if request.asks_for(&KIND) => Claim::Yes,
            _ => Claim::No,
        }
    }

    async fn create(&self, host: Host<'_>, request: &CreateRequest<'_>) -> Result<()> {
        let store = Store::in_state(&host.paths.state);
        store.check_limit()?;
        let mut settings = settings_for(host, request).await?;
        let finish = |folder: &Path| {
            if !host.configured::<QemuSettings>().any(|(_, own)| own.image == settings.image) {
                settings.image = store.folder_of(request.name).join(adopt_image(&settings.image, folder, request)?);
            }
            TaggedSettings::new(KIND.name, &settings)
        };
        store.create(request, finish).await
    }

    fn open_created(
        &self,
        _: Host,
        identity: Identity,
        folder: &Path,
        settings: &TaggedSettings,
    ) -> Option<serde_json::Result<Arc<dyn Machine>>> {
        Some(settings.read().map(|settings| open(identity, settings, folder.into())))
    }

    fn salvage(&self, _: Host, identity: Identity, folder: &Path) -> Option<Arc<dyn Machine>> {
        folder.join(DISK_FILE).exists().then(|| open(identity, QemuSettings::new(PathBuf::new()), folder.into()))
    }

    fn open_hypervisor(&self, settings: &TaggedSettings, folder: &Path) -> Result<Box<dyn Hypervisor>> {
        Ok(Box::new(Qemu::new(settings.read().doing("cannot read the VM's settings")?, folder)?))
    }
}
