//! A desktop's pod as the API server has it: what is asked for, and what its labels and its status say.

use super::jobs;
use super::objects::{ContainerState, DESKTOP_ANNOTATION, Explanation, PodObject, PodStatus};
use super::settings::PodSettings;
use crate::settings::check_name;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const CONTAINER: &str = "desktop";
pub const PROGRAM: &str = "/usr/local/bin/deskglove";
pub const FOLDER: &str = "/desktop";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const ORIGIN: &str = "deskglove/origin";
const FORMAT_VERSION: u32 = 1;
/// The id of the user that the image has for the desktop.
const USER: u32 = 1000;
const POD_PREFIX: &str = "deskglove-";
const MAX_STEM_CHARS: usize = 40;
const QUOTED_CHARS: usize = 1000;
const IMAGE_ADVICE: &str = "ask the user to check `image` in the config; `deskglove image build --oci` makes one";

/// What asked for a pod.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Config,
    Created,
    /// The pod serves one run of a scenario, and no server lists it.
    Scenario,
}

/// All that a server needs to take up a desktop that it has never seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct PodDefinition {
    pub name: String,
    pub origin: Origin,
    #[serde(flatten)]
    pub settings: PodSettings,
}

pub enum Phase {
    Running,
    /// The text says what the pod waits for.
    Waiting(String),
    /// The pod waits for something that will not come.
    Stuck(Error),
    /// The text says why the pod has ended.
    Ended(String),
}

/// Every server derives the same name for a desktop's pod, so the cluster itself refuses a second desktop of that name.
pub fn pod_name(desktop: &str) -> String {
    let desktop = desktop.to_lowercase();
    let stem = prefix(&desktop, MAX_STEM_CHARS).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    match stem == desktop && !stem.ends_with('-') {
        true => format!("{POD_PREFIX}{stem}"),
        false => format!("{POD_PREFIX}{stem}-{}", &deskglove_files::hash_of(desktop)[..8]),
    }
}

fn text(message: &str) -> &str {
    prefix(message.trim(), QUOTED_CHARS)
}

/// The definition as the pod's annotation holds it.
#[derive(Serialize, Deserialize)]
struct Annotation<D> {
    #[serde(flatten)]
    definition: D,
    format_version: u32,
}

/// The part of the annotation that every format has.
#[derive(Deserialize)]
struct Named {
    name: String,
}

impl PodDefinition {
    /// Returns `None` for a pod that is not a desktop, or whose definition is damaged or of a later format.
    pub fn of(pod: &PodObject) -> Option<Self> {
        let Annotation::<Self> { definition, format_version } =
            serde_json::from_str(pod.metadata.annotations.desktop.as_ref()?).ok()?;
        (format_version == FORMAT_VERSION && check_name(&definition.name).is_ok()).then_some(definition)
    }

    /// Makes up a definition for a pod of ours that has no usable one, so that the pod is listed. Each use of it is refused.
    pub fn in_place_of(pod: &PodObject) -> Option<Self> {
        let stated =
            pod.metadata.annotations.desktop.as_ref().and_then(|json| serde_json::from_str::<Named>(json).ok());
        let of_the_pod = || Some(pod.metadata.name.strip_prefix(POD_PREFIX)?.to_owned());
        let name = stated.map(|stated| stated.name).filter(|name| check_name(name).is_ok()).or_else(of_the_pod)?;
        Some(Self { name, origin: Origin::Created, settings: PodSettings::new("unknown".into()) })
    }

    pub fn manifest(&self, pod: &str) -> Value {
        let PodSettings { image, memory_mb, cpus, disk_gb, .. } = &self.settings;
        let stored = json!(Annotation { definition: self, format_version: FORMAT_VERSION });
        let memory = format!("{memory_mb}Mi");
        let container = json!({
            "name": CONTAINER,
            "image": image,
            "command": [PROGRAM, "pod", jobs::KEEP],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            // A desktop mostly waits, so it reserves little of the processors and the disk that it may use.
            "resources": {
                "requests": { "cpu": format!("{}m", cpus.saturating_mul(100)), "memory": memory, "ephemeral-storage": "256Mi" },
                "limits": { "cpu": cpus.to_string(), "memory": memory, "ephemeral-storage": format!("{disk_gb}Gi") },
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": { "drop": ["ALL"] },
            },
            "volumeMounts": [
                { "name": "desktop", "mountPath": FOLDER },
                { "name": "tmp", "mountPath": "/tmp" },
                { "name": "tmp", "mountPath": "/var/tmp" },
                { "name": "shm", "mountPath": "/dev/shm" },
            ],
        });
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": pod,
                "labels": { MANAGED_BY: "deskglove", ORIGIN: self.origin, "deskglove/network": self.settings.network.to_string() },
                "annotations": { DESKTOP_ANNOTATION: stored.to_string(), "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
            },
            "spec": {
                "restartPolicy": "Never",
                "activeDeadlineSeconds": u64::from(self.settings.deadline_minutes) * 60,
                "terminationGracePeriodSeconds": 5,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "nodeSelector": { "kubernetes.io/os": "linux" },
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": USER,
                    "runAsGroup": USER,
                    "seccompProfile": { "type": "RuntimeDefault" },
                },
                "containers": [container],
                "volumes": [
                    { "name": "desktop", "emptyDir": {} },
                    { "name": "tmp", "emptyDir": {} },
                    // This volume counts as the pod's memory, so without a size an app that fills it would end the pod.
                    { "name": "shm", "emptyDir": { "medium": "Memory", "sizeLimit": format!("{}Mi", memory_mb / 2) } },
                ],
            },
        })
    }

    fn why_it_waits(&self, status: &PodStatus, waiting: &Explanation) -> Phase {
        let (reason, message) = (text(&waiting.reason), text(&waiting.message));
        let stuck = |what: &str| -> Result<()> {
            Err(Error::failed(format!("the image {} {what}: {message}", quoted(&self.settings.image)))
                .next(IMAGE_ADVICE))
        };
        let outlook = match reason {
            // The node limits how fast it pulls images, and will try again.
            _ if message.contains("pull QPS exceeded") => Ok(()),
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => stuck("cannot be pulled"),
            "CreateContainerError" | "CreateContainerConfigError" | "RunContainerError" => stuck("cannot be run"),
            _ => Ok(()),
        };
        match (outlook, status.conditions.iter().find(|condition| condition.reason == "Unschedulable")) {
            (Err(error), _) => Phase::Stuck(error),
            (_, Some(condition)) => Phase::Waiting(format!("no node has room for it: {}", text(&condition.message))),
            _ => Phase::Waiting("its node is fetching the image or starting it".into()),
        }
    }

    pub fn phase(&self, PodObject { metadata, status }: &PodObject) -> Phase {
        let not_yet_made = ContainerState::default();
        let container = status.container_statuses.first().map_or(&not_yet_made, |container| &container.state);
        let why = match (text(&status.reason), &container.terminated) {
            _ if metadata.deletion_timestamp.is_some() => "was deleted".into(),
            ("DeadlineExceeded", _) => format!("reached its deadline of {} min", self.settings.deadline_minutes),
            (_, Some(ended)) if ended.reason == "OOMKilled" => {
                format!("was killed for using over {} MB of memory", self.settings.memory_mb)
            }
            (reason, _) if !reason.is_empty() && status.phase == "Failed" => {
                format!("was ended ({reason}): {}", text(&status.message))
            }
            (_, Some(ended)) if ended.exit_code == jobs::TOLD_TO_STOP => {
                format!("was stopped by its node, as for using over {} GB of disk", self.settings.disk_gb)
            }
            (_, Some(ended)) => format!("ended with code {}: {}", ended.exit_code, quoted(text(&ended.message))),
            _ if status.phase == "Failed" || status.phase == "Succeeded" => "has ended".into(),
            _ if container.running.is_some() => return Phase::Running,
            _ => return self.why_it_waits(status, &container.waiting),
        };
        Phase::Ended(format!("its pod {why}"))
    }
}

pub fn never_ran(why: &str) -> Error {
    Error::failed(format!("the desktop did not start: {why}")).next(IMAGE_ADVICE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_whose_record_cannot_be_read_keeps_its_name() {
        let record =
            PodDefinition { name: "Work".into(), origin: Origin::Created, settings: PodSettings::new("a".into()) };
        let mut pod: PodObject = serde_json::from_value(record.manifest(&pod_name("Work"))).unwrap();
        assert_eq!(PodDefinition::of(&pod).unwrap().settings, record.settings);
        for (stored, name) in [(r#"{"format_version": 2, "name": "Work"}"#, "Work"), ("{", "work")] {
            pod.metadata.annotations.desktop = Some(stored.into());
            assert!(PodDefinition::of(&pod).is_none());
            assert_eq!(PodDefinition::in_place_of(&pod).unwrap().name, name);
        }
    }

    #[test]
    fn a_pods_status_gives_its_phase() {
        let definition =
            PodDefinition { name: "a".into(), origin: Origin::Config, settings: PodSettings::new("i".into()) };
        let with = |state| json!({ "phase": "Running", "containerStatuses": [{ "state": state }] });
        let cases = [
            (json!({}), "waiting: its node is fetching the image or starting it"),
            (with(json!({ "running": { "startedAt": null } })), "running"),
            (
                with(json!({ "waiting": { "reason": "ErrImagePull", "message": "no" } })),
                "stuck: the image \"i\" cannot be pulled: no",
            ),
            (
                json!({ "conditions": [{ "lastProbeTime": null }, { "reason": "Unschedulable", "message": "full" }] }),
                "waiting: no node has room for it: full",
            ),
            (
                with(json!({ "terminated": { "exitCode": 137, "reason": "OOMKilled" } })),
                "its pod was killed for using over 1024 MB of memory",
            ),
            (with(json!({ "terminated": { "exitCode": 2, "message": "oh" } })), "its pod ended with code 2: \"oh\""),
            (json!({ "phase": "Failed", "reason": "Evicted", "message": "disk" }), "its pod was ended (Evicted): disk"),
        ];
        for (status, expected) in cases {
            let pod = json!({ "metadata": { "creationTimestamp": null }, "status": status });
            let described = match definition.phase(&serde_json::from_value(pod).unwrap()) {
                Phase::Running => "running".into(),
                Phase::Waiting(why) => format!("waiting: {why}"),
                Phase::Stuck(error) => format!("stuck: {}", error.reason),
                Phase::Ended(why) => why,
            };
            assert_eq!(described, expected);
        }
    }

    #[test]
    fn each_desktop_name_gives_a_valid_pod_name_of_its_own() {
        let (long, longer) = ("x".repeat(63), "x".repeat(64));
        let names = ["work", "a b", "a-b", "a.b", "a_b", "a-", "é", "ü", "日本語", &long, &longer].map(pod_name);
        for (position, name) in names.iter().enumerate() {
            assert!(name.len() <= 63 && !name.ends_with('-'), "{name}");
            assert!(name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')), "{name}");
            assert!(!names[..position].contains(name), "{name}");
        }
        assert_eq!(pod_name("Work"), "deskglove-work");
    }
}
