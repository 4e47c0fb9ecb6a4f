//! Making and removing desktops. Each appears and goes by one rename.

use super::pods::as_pod;
use super::{Catalog, Wish};
use crate::config::{Display, Kind, QemuSettings, SandboxSettings, check_name};
use crate::created::{Entry, Record};
use crate::folder::{Folder, blame_a_full_disk};
use crate::image::Image;
use crate::kubernetes::Origin;
use crate::{Identity, Machine, Power};
use deskglove_model::text::quoted;
use deskglove_model::{Advice, Code, Error, Result};
use std::mem::discriminant;
use std::path::Path;
use std::time::{Duration, Instant};

const MAX_CREATED: usize = 256;
const KEEPER_EXIT_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn taken(name: &str) -> Error {
    Error::invalid("vm", format_args!("{} exists already", quoted(name))).next("pass another name, or use that desktop")
}

pub(super) fn misfit_kind() -> Error {
    Error::invalid("kind", "does not fit from or image; leave it out")
}

impl Wish<'_> {
    /// A copy of a Wayland desktop keeps its scale.
    pub(super) fn display_over(&self, usual: Display) -> Display {
        self.display.filter(|new| discriminant(new) != discriminant(&usual)).unwrap_or(usual)
    }
}

impl Catalog {
    /// `None` for a built-in desktop.
    pub(super) fn kind_of(&self, identity: &Identity) -> Option<Kind> {
        self.configured_kind(&identity.name).cloned().or_else(|| self.entry_of(identity)?.settings.ok())
    }

    fn settings_of(&self, source: &dyn Machine) -> Result<Kind> {
        let identity = source.identity();
        if let Some(Entry { settings: Err(cause), .. }) = self.entry_of(identity) {
            return Err(cause);
        }
        match self.kind_of(identity) {
            // Only the config gives out the network and the host's files.
            Some(Kind::Sandbox(own)) => Ok(Kind::Sandbox(SandboxSettings {
                screen: own.screen,
                display: own.display,
                tmp_mb: own.tmp_mb,
                ..self.plain_sandbox_settings()
            })),
            None if identity.kind == "sandbox" => Ok(Kind::Sandbox(self.plain_sandbox_settings())),
            Some(Kind::Qemu(own)) => Ok(Kind::Qemu(QemuSettings { network: false, ..own })),
            _ => Err(identity.cannot("be copied", "a sandbox or a qemu VM")),
        }
    }

    /// By the name of a configured VM, by the end of its image's path, or in a folder that the caller may read.
    fn settings_for_image(&self, image: &str, wish: &Wish) -> Result<QemuSettings> {
        let configured = self.config.desktops.iter().find_map(|(name, kind)| match kind {
            Kind::Qemu(own) if name.eq_ignore_ascii_case(image) || own.image.ends_with(image) => Some(own),
            _ => None,
        });
        if let Some(own) = configured {
            return Image::open(&own.image).map(|_| QemuSettings { network: false, ..own.clone() });
        }
        let path = (wish.readable)(image.as_ref())?;
        Image::open(&path).map_err(|error| Error::invalid("image", format_args!("is no image: {}", error.reason)))?;
        Ok(QemuSettings::new(path))
    }

    /// An image that the config does not name goes with its VM, since a caller could swap it once it is checked.
    fn adopt_image(&self, settings: &mut QemuSettings, folder: &Path, wish: &Wish) -> Result<()> {
        if self.config.desktops.iter().any(|(_, kind)| matches!(kind, Kind::Qemu(own) if own.image == settings.image)) {
            return Ok(());
        }
        let resolve = |file: &Path| if wish.from.is_some() { Ok(file.into()) } else { (wish.readable)(file) };
        let adopted = Image::open(&settings.image)?.link_into(&folder.join("image"), resolve)?;
        settings.image = self.shelf().folder_of(wish.name).join(adopted.strip_prefix(folder).unwrap_or(&adopted));
        Image::open(&adopted)?.check_stands_alone()
    }

    async fn settings_for(&self, wish: &Wish<'_>) -> Result<Kind> {
        let mut settings = match (wish.from, wish.image.filter(|image| !image.is_empty()), wish.kind) {
            (Some(source), ..) => self.settings_of(source)?,
            (None, Some(image), _) => Kind::Qemu(self.settings_for_image(image, wish)?),
            (None, None, Some("qemu")) => return Err(Error::invalid("image", "or from is required for the kind qemu")),
            (None, None, _) => Kind::Sandbox(self.plain_sandbox_settings()),
        };
        let is_resized = wish.memory_mb.or(wish.cpus).is_some();
        match (&mut settings, wish.kind) {
            (Kind::Sandbox(_), _) if is_resized => {
                return Err(Error::invalid("memory_mb", "and cpus are for VMs and pods"));
            }
            (Kind::Sandbox(own), None | Some("sandbox")) => {
                own.screen = wish.screen.unwrap_or(own.screen);
                own.display = wish.display_over(own.display);
            }
            (Kind::Qemu(_), _) if matches!(wish.display, Some(Display::Wayland { .. })) => {
                return Err(Error::invalid("display", "is for sandboxes; a VM has that of its image"));
            }
            (Kind::Qemu(own), None | Some("qemu")) => {
                if let (Some(source), true) = (wish.from, is_resized || wish.screen.is_some())
                    && source.state().await?.power != Power::Off
                {
                    return Err(Error::invalid(
                        "from",
                        "is not off, so its copy keeps its hardware; leave out screen, memory_mb and cpus",
                    ));
                }
                own.screen = wish.screen.unwrap_or(own.screen);
                (own.memory_mb, own.cpus) = (wish.memory_mb.unwrap_or(own.memory_mb), wish.cpus.unwrap_or(own.cpus));
            }
            _ => return Err(misfit_kind()),
        }
        Ok(settings)
    }

    pub async fn create(&self, wish: Wish<'_>) -> Result<()> {
        check_name(wish.name).map_err(|problem| Error::invalid("vm", format_args!("must be a name that {problem}")))?;
        if self.is_name_fixed(wish.name)
            || self.shelf().has(wish.name)
            || self.is_reserved(wish.name)
            || !self.pods(Some(wish.name)).await.0.is_empty()
        {
            return Err(taken(wish.name));
        }
        if wish.from.is_some() && wish.image.is_some_and(|image| !image.is_empty()) {
            return Err(Error::invalid("image", "does not go with from"));
        }
        if let Some((cluster, usual)) = self.template_for(&wish)? {
            return self.create_pod(&wish, cluster, usual).await;
        }
        if self.created().len() >= MAX_CREATED {
            return Err(Error::new(Code::LimitExceeded, format!("{MAX_CREATED} desktops were created already"))
                .next(Advice::DeleteDesktop));
        }
        let (mut record, shelf) = (Record::new(wish.name, self.settings_for(&wish).await?), self.shelf());
        let staging = shelf.stage().map_err(|error| blame_a_full_disk(&shelf.path, error))?;
        let fill = async {
            if let Some(source) = wish.from {
                source.copy_into(&staging.path).await?;
            }
            if let Kind::Qemu(own) = &mut record.settings {
                self.adopt_image(own, &staging.path, &wish)?;
            }
            if shelf.place(&staging.path, &record)? { Ok(()) } else { Err(taken(wish.name)) }
        };
        fill.await.inspect_err(|_| staging.discard()).map_err(|error| blame_a_full_disk(&shelf.path, error))
    }

    pub async fn delete(&self, machine: &dyn Machine) -> Result<()> {
        if let Some(pod) = as_pod(machine).filter(|pod| pod.record.origin == Origin::Created) {
            return pod.remove().await;
        }
        let identity = machine.identity();
        let Some(Entry { folder: path, settings, .. }) = self.entry_of(identity) else {
            return Err(Error::new(
                Code::NotAllowed,
                format!("{} was not created through deskglove, so it is not deleted", quoted(&identity.name)),
            )
            .next(Advice::TurnOffInsteadOfDeleting));
        };
        if let Err(cause) = settings {
            let reason =
                format!("what {} holds is unknown, so it is not deleted: {}", quoted(&identity.name), cause.reason);
            return Err(Error { code: Code::NotAllowed, reason, ..cause });
        }
        machine.turn_off().await?;
        let removing = |error| Error::io(format_args!("cannot remove {}", path.display()), &error);
        let (folder, began) = (Folder::open(&path).map_err(removing)?, Instant::now());
        let doomed = self.shelf().withdraw(&path).map_err(removing)?;
        // A keeper ends when its folder is gone.
        while !folder.claim() && began.elapsed() < KEEPER_EXIT_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let _ = tokio::task::spawn_blocking(move || doomed.discard()).await;
        Ok(())
    }
}
