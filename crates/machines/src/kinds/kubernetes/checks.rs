//! What desktops need of a cluster.

use super::cluster::{Cluster, Resource, Response};
use super::manifest::PodDefinition;
use super::objects::{AccessReview, AnyObject};
use deskglove_model::health::Check;
use deskglove_model::text::quoted;
use deskglove_model::{Code, Result};
use futures_util::future::try_join_all;
use kube::api::PostParams;
use serde_json::json;

/// The API group, the resource and its verbs. An exec stream is opened by `get`, and later versions also ask for `create`.
const PERMISSIONS: [(&str, &str, &[&str]); 3] = [
    ("", "pods", &["create", "get", "list", "delete"]),
    ("", "pods/exec", &["get", "create"]),
    ("coordination.k8s.io", "leases", &["create", "get", "update"]),
];
const POLICY: &str = "deskglove-closed";
const APPLY: &str = "have what `deskglove manifests` prints applied to the namespace";

async fn lacking_permissions(cluster: &Cluster) -> Result<Vec<String>> {
    let namespace = cluster.namespace().await?;
    let mut reviews = Vec::new();
    for (group, whole, verbs) in PERMISSIONS {
        let (resource, subresource) = whole.split_once('/').unwrap_or((whole, ""));
        for verb in verbs {
            let attributes = json!({ "namespace": namespace, "group": group, "resource": resource, "subresource": subresource, "verb": verb });
            reviews.push(async move {
                let review = json!({ "spec": { "resourceAttributes": attributes } });
                let reply = cluster.create::<AccessReview>(Resource::AccessReviews, &review).await?;
                let is_allowed = matches!(reply, Response::Done(review) if review.status.allowed);
                Result::<_>::Ok((!is_allowed).then(|| format!("{verb} {whole}")))
            });
        }
    }
    Ok(try_join_all(reviews).await?.into_iter().flatten().collect())
}

/// Asks for the pod as a dry run, so that the cluster applies its policies and quotas but makes nothing.
async fn rehearse(cluster: &Cluster, definition: &PodDefinition) -> Check {
    let (manifest, dry) =
        (definition.manifest("deskglove-doctor-rehearsal"), PostParams { dry_run: true, ..Default::default() });
    match cluster.ask::<AnyObject>(Resource::Pods, |route| route.create(&dry, manifest.to_string().into())).await {
        Ok(_) => Check::ok("pod", "the cluster would accept it; whether its image can be pulled shows at a start"),
        Err(error) if error.code == Code::LimitExceeded => {
            Check::warn("pod", error.reason, error.next.unwrap_or("".into()))
        }
        Err(error) => Check::from_error("pod", error),
    }
}

pub async fn of(cluster: &Cluster, definition: &PodDefinition) -> Vec<Check> {
    let lacking = match lacking_permissions(cluster).await {
        Ok(lacking) => lacking,
        Err(error) => return vec![Check::from_error("cluster", error)],
    };
    let namespace = quoted(cluster.namespace().await.unwrap_or_default());
    let permissions = match &lacking[..] {
        [] => Check::ok("permissions", format!("all that desktops need in the namespace {namespace}")),
        _ => Check::fail("permissions", format!("denied in the namespace {namespace}: {}", lacking.join(", ")), APPLY),
    };
    let network = match cluster.get::<AnyObject>(Resource::NetworkPolicies, POLICY).await {
        Ok(Some(_)) => {
            Check::ok("network", "a NetworkPolicy closes it; whether the cluster enforces that is not known")
        }
        Ok(None) => Check::warn(
            "network",
            format!("the NetworkPolicy {POLICY} is missing, so pods may reach the cluster's network"),
            APPLY,
        ),
        Err(error) => Check::warn("network", format!("whether it is closed is not known: {}", error.reason), APPLY),
    };
    vec![permissions, rehearse(cluster, definition).await, network]
}
