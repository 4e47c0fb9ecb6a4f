//! Who owns a pod's desktop, in a Lease of the pod's name.

use super::Pod;
use super::cluster::{Reply, Resource};
use super::manifest::MANAGED_BY;
use crate::lease::{DURATION, Lease, Reading};
use async_trait::async_trait;
use deskglove_model::Result;
use jiff::Timestamp;
use serde_json::json;
use std::time::Duration;

const TERMS: &str = "deskglove/terms";

#[async_trait]
impl Lease for Pod {
    async fn read(&self) -> Result<Reading> {
        let Some(lease) = self.cluster.get(Resource::Leases, &self.name).await? else { return Ok(Reading::default()) };
        let (metadata, renewed) = (&lease["metadata"], lease["spec"]["renewTime"].as_str());
        let age = |at: Timestamp| self.cluster.now().duration_since(at).try_into().unwrap_or_default();
        // That of an earlier pod of this name stays until the cluster has collected it.
        let is_current = metadata["ownerReferences"][0]["uid"].as_str() == self.bound_to.as_deref();
        Ok(Reading {
            terms: metadata["annotations"][TERMS].as_str().filter(|_| is_current).unwrap_or_default().into(),
            age: renewed.and_then(|at| at.parse().ok()).map_or(Duration::MAX, age),
            version: metadata["resourceVersion"].as_str().map(Into::into),
        })
    }

    fn how_to_remove(&self) -> String {
        format!("to run `kubectl delete lease {}` in the desktop's namespace", self.name)
    }

    async fn write(&self, seen: &Reading, holder: Option<&str>, terms: &str) -> Result<bool> {
        // Or a server that remembers a deleted pod would write over the Lease of its successor.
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
                "annotations": { TERMS: terms },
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
            Some(_) => self.cluster.ask(Resource::Leases, replace).await,
            None => self.cluster.create(Resource::Leases, &lease).await,
        };
        Ok(matches!(reply?, Reply::Done(_)))
    }
}
