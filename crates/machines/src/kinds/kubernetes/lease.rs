//! Who owns a pod's desktop, in a Lease of the pod's name.

use super::cluster::{Resource, Response};
use super::machine::Pod;
use super::manifest::MANAGED_BY;
use super::objects::{AnyObject, LeaseObject, TERMS_ANNOTATION};
use crate::lease::{DURATION, Lease, Reading};
use async_trait::async_trait;
use deskglove_model::Result;
use jiff::Timestamp;
use serde_json::json;
use std::time::Duration;

#[async_trait]
impl Lease for Pod {
    async fn read(&self) -> Result<Reading> {
        let Some(LeaseObject { metadata, spec }) = self.cluster.get(Resource::Leases, &self.name).await? else {
            return Ok(Reading::default());
        };
        let age = |at: Timestamp| self.cluster.now().duration_since(at).try_into().unwrap_or_default();
        // The Lease of an earlier pod of this name stays until the cluster has collected it, and its terms do not count.
        let is_current = metadata.owner_references.first().map(|owner| &owner.uid) == self.bound_to.as_ref();
        Ok(Reading {
            terms: metadata.annotations.terms.filter(|_| is_current).unwrap_or_default(),
            age: spec.renew_time.and_then(|at| at.parse().ok()).map_or(Duration::MAX, age),
            version: metadata.resource_version,
        })
    }

    fn how_to_remove(&self) -> String {
        format!("to run `kubectl delete lease {}` in the desktop's namespace", self.name)
    }

    async fn write(&self, seen: &Reading, holder: Option<&str>, terms: &str) -> Result<bool> {
        // Without this check, a server that remembers a deleted pod would write over the Lease of that pod's successor.
        if seen.terms.is_empty() && self.bound_to.is_some() && self.find().await?.is_none() {
            return Err(self.gone("its pod was deleted"));
        }
        let goes_with = |uid| json!({ "apiVersion": "v1", "kind": "Pod", "name": self.name, "uid": uid });
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": self.name,
                "resourceVersion": seen.version,
                "labels": { MANAGED_BY: "deskglove" },
                "annotations": { TERMS_ANNOTATION: terms },
                "ownerReferences": Vec::from_iter(self.bound_to.iter().map(goes_with)),
            },
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": format!("{:.6}", self.cluster.now()),
            },
        });
        let replace =
            |route: kube::core::Request| route.replace(&self.name, &Default::default(), lease.to_string().into());
        let reply = match seen.version {
            Some(_) => self.cluster.ask::<AnyObject>(Resource::Leases, replace).await,
            None => self.cluster.create(Resource::Leases, &lease).await,
        };
        Ok(matches!(reply?, Response::Done(_)))
    }
}
