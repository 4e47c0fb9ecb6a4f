//! A desktop's pod as the API server has it: what is asked for, and what its labels and its status say.

use crate::config::{PodSettings, check_name};
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const CONTAINER: &str = "desktop";
pub const PROGRAM: &str = "/usr/local/bin/deskglove";
pub const FOLDER: &str = "/desktop";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const ORIGIN: &str = "deskglove/origin";
const RECORD: &str = "deskglove/desktop";
const FORMAT_VERSION: u32 = 1;
/// As in the image.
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
    /// It is one run's own, and no server lists it.
    Scenario,
}

/// All that a server needs to take up a desktop that it has never seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub origin: Origin,
    #[serde(flatten)]
    pub settings: PodSettings,
}

pub enum Phase {
    Running,
    /// And what for.
    Waiting(String),
    /// It waits for something that will not come.
    Stuck(Error),
    /// And why.
    Ended(String),
}

/// The same in every server, so the cluster itself refuses a second desktop of one name.
pub fn pod_name(desktop: &str) -> String {
    let desktop = desktop.to_lowercase();
    let stem = prefix(&desktop, MAX_STEM_CHARS).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    match stem == desktop && !stem.ends_with('-') {
        true => format!("{POD_PREFIX}{stem}"),
        false => format!("{POD_PREFIX}{stem}-{}", &deskglove_files::hash_of(desktop)[..8]),
    }
}

fn text(value: &Value) -> &str {
    prefix(value.as_str().unwrap_or_default().trim(), QUOTED_CHARS)
}

pub fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}

impl Record {
    /// `None` for a pod that is not a desktop, or is one of a later format.
    pub fn of(pod: &Value) -> Option<Self> {
        let stored: Value = serde_json::from_str(pod["metadata"]["annotations"][RECORD].as_str()?).ok()?;
        let is_known = stored["format_version"] == FORMAT_VERSION;
        serde_json::from_value::<Self>(stored).ok().filter(|record| is_known && check_name(&record.name).is_ok())
    }

    /// For a pod of ours whose record is damaged or of a later format, so that it is listed. Each use of it is refused.
    pub fn in_place_of(pod: &Value) -> Option<Self> {
        let stored = serde_json::from_str::<Value>(pod["metadata"]["annotations"][RECORD].as_str().unwrap_or_default());
        let stated = stored.ok().and_then(|stored| stored["name"].as_str().map(str::to_owned));
        let of_the_pod = || Some(pod["metadata"]["name"].as_str()?.strip_prefix(POD_PREFIX)?.to_owned());
        let name = stated.filter(|name| check_name(name).is_ok()).or_else(of_the_pod)?;
        Some(Self { name, origin: Origin::Created, settings: PodSettings::new("unknown".into()) })
    }

    pub fn manifest(&self, pod: &str) -> Value {
        let (PodSettings { image, memory_mb, cpus, disk_gb, .. }, mut stored) = (&self.settings, json!(self));
        stored["format_version"] = FORMAT_VERSION.into();
        let memory = format!("{memory_mb}Mi");
        let container = json!({
            "name": CONTAINER,
            "image": image,
            "command": [PROGRAM, "pod", "keep"],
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
                "annotations": { RECORD: stored.to_string(), "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" },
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
                    // It counts as the pod's memory, so without a size an app that fills it would end the pod.
                    { "name": "shm", "emptyDir": { "medium": "Memory", "sizeLimit": format!("{}Mi", memory_mb / 2) } },
                ],
            },
        })
    }

    fn why_it_waits(&self, status: &Value, waiting: &Value) -> Phase {
        let (reason, message) = (text(&waiting["reason"]), text(&waiting["message"]));
        let stuck = |what: &str| -> Result<()> {
            Err(Error::failed(format!("the image {} {what}: {message}", quoted(&self.settings.image)))
                .next(IMAGE_ADVICE))
        };
        let outlook = match reason {
            // The node's own limit on pulls, which passes.
            _ if message.contains("pull QPS exceeded") => Ok(()),
            "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName" => stuck("cannot be pulled"),
            "CreateContainerError" | "CreateContainerConfigError" | "RunContainerError" => stuck("cannot be run"),
            _ => Ok(()),
        };
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        match (outlook, conditions.find(|condition| condition["reason"] == "Unschedulable")) {
            (Err(error), _) => Phase::Stuck(error),
            (_, Some(condition)) => Phase::Waiting(format!("no node has room for it: {}", text(&condition["message"]))),
            _ => Phase::Waiting("its node is fetching the image or starting it".into()),
        }
    }

    pub fn phase(&self, pod: &Value) -> Phase {
        let (status, container) = (&pod["status"], &pod["status"]["containerStatuses"][0]["state"]);
        let ended = &container["terminated"];
        let why = match (text(&status["reason"]), text(&ended["reason"])) {
            _ if pod["metadata"]["deletionTimestamp"].is_string() => "was deleted".into(),
            ("DeadlineExceeded", _) => format!("reached its deadline of {} min", self.settings.deadline_minutes),
            (_, "OOMKilled") => format!("was killed for using over {} MB of memory", self.settings.memory_mb),
            (reason, _) if !reason.is_empty() && status["phase"] == "Failed" => {
                format!("was ended ({reason}): {}", text(&status["message"]))
            }
            _ if ended["exitCode"] == super::inside::TOLD_TO_STOP => {
                format!("was stopped by its node, as for using over {} GB of disk", self.settings.disk_gb)
            }
            _ if ended.is_object() => {
                format!("ended with code {}: {}", ended["exitCode"], quoted(text(&ended["message"])))
            }
            _ if status["phase"] == "Failed" || status["phase"] == "Succeeded" => "has ended".into(),
            _ if container["running"].is_object() => return Phase::Running,
            _ => return self.why_it_waits(status, &container["waiting"]),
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
        let record = Record { name: "Work".into(), origin: Origin::Created, settings: PodSettings::new("a".into()) };
        let mut pod = record.manifest(&pod_name("Work"));
        for (stored, name) in [(r#"{"format_version": 2, "name": "Work"}"#, "Work"), ("{", "work")] {
            pod["metadata"]["annotations"][RECORD] = stored.into();
            assert!(Record::of(&pod).is_none());
            assert_eq!(Record::in_place_of(&pod).unwrap().name, name);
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
