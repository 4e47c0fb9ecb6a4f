//! The few fields that deskglove reads of Kubernetes objects. The types of `k8s-openapi` have every field, and each one
//! that is used makes the program much larger.

use serde::Deserialize;

/// An object of which nothing is read.
#[derive(Deserialize)]
pub struct AnyObject {}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub resource_version: Option<String>,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub annotations: Annotations,
    pub owner_references: Vec<OwnerReference>,
}

pub const DESKTOP_ANNOTATION: &str = "deskglove/desktop";
pub const TERMS_ANNOTATION: &str = "deskglove/terms";

#[derive(Default, Deserialize)]
pub struct Annotations {
    /// On a pod, the definition of its desktop as JSON.
    #[serde(rename = "deskglove/desktop")]
    pub desktop: Option<String>,
    /// On a Lease, who owns the desktop.
    #[serde(rename = "deskglove/terms")]
    pub terms: Option<String>,
}

#[derive(Deserialize)]
pub struct OwnerReference {
    pub uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodObject {
    pub metadata: Metadata,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    pub conditions: Vec<Explanation>,
    pub container_statuses: Vec<ContainerStatus>,
}

/// A pod's condition, or the state of a container that waits.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContainerStatus {
    pub state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Explanation,
    pub running: Option<AnyObject>,
    pub terminated: Option<Termination>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Termination {
    pub exit_code: i32,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodList {
    pub metadata: ListMetadata,
    /// The API server sends null for an empty page.
    pub items: Option<Vec<PodObject>>,
}

#[derive(Default, Deserialize)]
pub struct ListMetadata {
    #[serde(rename = "continue")]
    pub next_page: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LeaseObject {
    pub metadata: Metadata,
    pub spec: LeaseSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseSpec {
    pub renew_time: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AccessReview {
    pub status: AccessStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AccessStatus {
    pub allowed: bool,
}

/// The body of a refusal. Its `kind` is "Status" only if the API server itself has refused, and not a proxy before it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub kind: String,
    pub reason: String,
    pub message: Option<String>,
    pub details: RefusalDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RefusalDetails {
    /// The resource that the refusal is about, such as "namespaces".
    pub kind: String,
}
