//! One `[vm.NAME]` table of the config.

use super::kind::*;
use crate::toml_file::Problem;
use serde::Deserialize;
use std::ops::{Range, RangeInclusive};
use std::path::{Component, Path, PathBuf};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [vm.work]")]
pub struct Entry {
    kind: KindName,
    screen: Option<Spanned<String>>,
    display: Option<Spanned<DisplayName>>,
    scale: Option<Spanned<f64>>,
    network: Option<Spanned<bool>>,
    mounts: Option<Spanned<Vec<PathBuf>>>,
    isolate: Option<Spanned<bool>>,
    tmp_mb: Option<Spanned<u32>>,
    command: Option<Spanned<Vec<String>>>,
    image: Option<Spanned<String>>,
    memory_mb: Option<Spanned<u32>>,
    cpus: Option<Spanned<u32>>,
    kvm: Option<Spanned<bool>>,
    firmware: Option<Spanned<Firmware>>,
    uri: Option<Spanned<String>>,
    domain: Option<Spanned<String>>,
    name: Option<Spanned<String>>,
    agent: Option<Spanned<PathBuf>>,
    kubeconfig: Option<Spanned<PathBuf>>,
    context: Option<Spanned<String>>,
    namespace: Option<Spanned<String>>,
    disk_gb: Option<Spanned<u32>>,
    deadline_minutes: Option<Spanned<u32>>,
    start_timeout_s: Option<Spanned<u32>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum KindName {
    Sandbox,
    Local,
    Command,
    Qemu,
    Libvirt,
    Hyperv,
    Kubernetes,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum DisplayName {
    X11,
    Wayland,
}

impl Entry {
    fn check_keys(&self) -> Result<(), Problem> {
        use KindName::*;
        fn span<T>(value: &Option<Spanned<T>>) -> Option<Range<usize>> {
            value.as_ref().map(Spanned::span)
        }
        let of_a_cluster = [span(&self.kubeconfig), span(&self.context), span(&self.namespace)];
        let of_a_pod = [span(&self.disk_gb), span(&self.deadline_minutes), span(&self.start_timeout_s)];
        let owners: [(&[_], &[_], _); 11] = [
            (&[span(&self.command)], &[Command], "the kind `command`"),
            (&[span(&self.mounts), span(&self.isolate), span(&self.tmp_mb)], &[Sandbox], "a sandbox"),
            (&[span(&self.display), span(&self.scale)], &[Sandbox, Kubernetes], "a sandbox or the kind `kubernetes`"),
            (
                &[span(&self.screen), span(&self.network)],
                &[Sandbox, Qemu, Kubernetes],
                "a sandbox or the kind `qemu` or `kubernetes`",
            ),
            (
                &[span(&self.image), span(&self.memory_mb), span(&self.cpus)],
                &[Qemu, Kubernetes],
                "the kind `qemu` or `kubernetes`",
            ),
            (&[span(&self.kvm), span(&self.firmware)], &[Qemu], "the kind `qemu`"),
            (&of_a_cluster, &[Kubernetes], "the kind `kubernetes`"),
            (&of_a_pod, &[Kubernetes], "the kind `kubernetes`"),
            (&[span(&self.uri), span(&self.domain)], &[Libvirt], "the kind `libvirt`"),
            (&[span(&self.name)], &[Hyperv], "the kind `hyperv`"),
            (&[span(&self.agent)], &[Qemu, Libvirt, Hyperv], "a VM"),
        ];
        for (spans, kinds, owner) in owners {
            if let Some(stray) = spans.iter().flatten().next().filter(|_| !kinds.contains(&self.kind)) {
                return Err(Problem(stray.clone(), format!("only {owner} has this setting")));
            }
        }
        Ok(())
    }

    fn screen(&self) -> Result<(u16, u16), Problem> {
        let parse = |text: &Spanned<String>| {
            parse_screen(text.get_ref()).map_err(|problem| Problem(text.span(), format!("screen {problem}")))
        };
        self.screen.as_ref().map_or(Ok(USUAL_SCREEN), parse)
    }

    fn display(&self) -> Result<Display, Problem> {
        let is_wayland = matches!(self.display.as_ref().map(Spanned::get_ref), Some(DisplayName::Wayland));
        match &self.scale {
            None if is_wayland => Ok(Display::Wayland { scale: 1.0 }),
            None => Ok(Display::X11),
            Some(scale) if !is_wayland => Err(Problem(scale.span(), "scale needs `display = \"wayland\"`".into())),
            Some(scale) if SCALES.contains(scale.get_ref()) => Ok(Display::Wayland { scale: *scale.get_ref() }),
            Some(scale) => {
                Err(Problem(scale.span(), format!("scale must be from {} to {}", SCALES.start(), SCALES.end())))
            }
        }
    }

    pub fn into_kind(self, name: &Spanned<String>, folder: &Path) -> Result<Kind, Problem> {
        self.check_keys()?;
        let lacks = |what: &str| Problem(name.span(), format!("`{}` needs {what}", name.get_ref()));
        let (screen, path) = (self.screen()?, |path: Spanned<PathBuf>| resolve(path.get_ref(), folder));
        Ok(match self.kind {
            KindName::Local => Kind::Local,
            KindName::Command => {
                let words =
                    inner(self.command).filter(|words| words.first().is_some_and(|program| !program.is_empty()));
                let example = r#"a command, such as ["ssh", "lab", "deskglove", "agent", "--stdio"]"#;
                Kind::Command { words: words.ok_or_else(|| lacks(example))?, folder: folder.into() }
            }
            KindName::Hyperv if cfg!(windows) => Kind::Hyperv(HypervSettings {
                name: inner(self.name).unwrap_or(name.get_ref().clone()),
                agent: self.agent.map(path),
            }),
            KindName::Hyperv => return Err(Problem(name.span(), "this kind exists only on Windows".into())),
            _ if !cfg!(target_os = "linux") => {
                return Err(Problem(name.span(), "this kind exists only on Linux".into()));
            }
            KindName::Sandbox => {
                let (display, isolate) = (self.display()?, inner(self.isolate).unwrap_or(true));
                if let Some(network) = self.network.as_ref().filter(|network| !isolate && !network.get_ref()) {
                    return Err(Problem(
                        network.span(),
                        "with `isolate = false` the network cannot be taken away".into(),
                    ));
                }
                if let Some(size) = self.tmp_mb.as_ref().filter(|_| !isolate) {
                    return Err(Problem(size.span(), "with `isolate = false` the sandbox uses the host's /tmp".into()));
                }
                let mounts = inner(self.mounts).iter().flatten().map(|mount| resolve(mount, folder)).collect();
                Kind::Sandbox(SandboxSettings {
                    screen,
                    display,
                    network: inner(self.network).unwrap_or(!isolate),
                    mounts,
                    isolate,
                    tmp_mb: within("tmp_mb", self.tmp_mb, TMP_MB)?.unwrap_or(USUAL_TMP_MB),
                })
            }
            KindName::Qemu => {
                let image = self
                    .image
                    .map(|image| resolve(image.get_ref().as_ref(), folder))
                    .ok_or_else(|| lacks("an image: a folder from `deskglove image build`, or a qcow2 file"))?;
                let usual = QemuSettings::new(image);
                Kind::Qemu(QemuSettings {
                    memory_mb: within("memory_mb", self.memory_mb, MEMORY_MB)?.unwrap_or(usual.memory_mb),
                    cpus: within("cpus", self.cpus, CPUS)?.unwrap_or(usual.cpus),
                    screen,
                    network: inner(self.network).unwrap_or(usual.network),
                    kvm: inner(self.kvm),
                    firmware: inner(self.firmware).unwrap_or(usual.firmware),
                    agent: self.agent.map(path),
                    ..usual
                })
            }
            KindName::Kubernetes => {
                let (display, image) = (self.display()?, inner(self.image).filter(|image| !image.trim().is_empty()));
                let usual = PodSettings::new(image.ok_or_else(|| lacks("an image, by its name in a registry"))?);
                let parse = |text: Spanned<String>| {
                    parse_namespace(text.get_ref())
                        .map_err(|problem| Problem(text.span(), format!("namespace {problem}")))
                };
                let cluster = ClusterSettings {
                    kubeconfig: self.kubeconfig.map(path),
                    context: inner(self.context),
                    namespace: self.namespace.map(parse).transpose()?,
                };
                let pod = PodSettings {
                    screen,
                    display,
                    network: inner(self.network).unwrap_or(usual.network),
                    memory_mb: within("memory_mb", self.memory_mb, MEMORY_MB)?.unwrap_or(usual.memory_mb),
                    cpus: within("cpus", self.cpus, CPUS)?.unwrap_or(usual.cpus),
                    disk_gb: within("disk_gb", self.disk_gb, DISK_GB)?.unwrap_or(usual.disk_gb),
                    deadline_minutes: within("deadline_minutes", self.deadline_minutes, DEADLINE_MINUTES)?
                        .unwrap_or(usual.deadline_minutes),
                    start_timeout_s: within("start_timeout_s", self.start_timeout_s, START_TIMEOUT_S)?
                        .unwrap_or(usual.start_timeout_s),
                    ..usual
                };
                Kind::Kubernetes(KubernetesSettings { cluster, pod })
            }
            KindName::Libvirt => Kind::Libvirt(LibvirtSettings {
                uri: inner(self.uri),
                domain: inner(self.domain).unwrap_or(name.get_ref().clone()),
                agent: self.agent.map(path),
            }),
        })
    }
}

fn inner<T>(value: Option<Spanned<T>>) -> Option<T> {
    value.map(Spanned::into_inner)
}

fn within(key: &str, number: Option<Spanned<u32>>, range: RangeInclusive<u32>) -> Result<Option<u32>, Problem> {
    match number {
        Some(number) if !range.contains(number.get_ref()) => {
            Err(Problem(number.span(), format!("{key} must be from {} to {}", range.start(), range.end())))
        }
        number => Ok(inner(number)),
    }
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
