//! How pods are opened, found and created. Each configured pod is also a template from which callers may create more.

use super::KIND;
use super::cluster::Cluster;
use super::machine::Pod;
use super::manifest::{Origin, PodDefinition};
use super::settings::{self, PodSettings};
use crate::Machine;
use crate::driver::{Claim, CreateRequest, Driver, Host, RemoteList, Settings, Table};
use crate::toml_file::Problem;
use async_trait::async_trait;
use deskglove_model::{Code, Error, Result};
use futures_util::future::join_all;
use std::sync::Arc;
use tracing::warn;

#[derive(Debug)]
struct Template {
    cluster: Arc<Cluster>,
    pod: PodSettings,
}

impl Template {
    /// Templates that name the same cluster all use the first one's client, and so share its limit on requests.
    fn shared_cluster(&self, host: Host) -> Arc<Cluster> {
        let mut templates = host.configured::<Self>().map(|(_, template)| template);
        templates.find(|other| other.cluster.settings == self.cluster.settings).unwrap_or(self).cluster.clone()
    }
}

impl Settings for Template {
    fn open(&self, name: &str, host: Host) -> Arc<dyn Machine> {
        let definition = PodDefinition { name: name.into(), origin: Origin::Config, settings: self.pod.clone() };
        Arc::new(Pod::new(self.shared_cluster(host), definition, None))
    }
}

/// The templates that `image` names, by the desktop's name or by its image. Without an image, all of them fit.
fn fitting_templates<'a>(host: Host<'a>, image: Option<&str>) -> Vec<&'a Template> {
    let fits = |(name, template): &(&str, &Template)| {
        image.is_none_or(|image| name.to_lowercase() == image.to_lowercase() || template.pod.image == image)
    };
    host.configured().filter(fits).map(|(_, template)| template).collect()
}

/// The cluster and the settings that a new pod starts from.
fn starting_point(host: Host, request: &CreateRequest) -> Result<(Arc<Cluster>, PodSettings)> {
    if let Some(source) = request.source::<Pod>() {
        return Ok((source.cluster.clone(), source.definition.settings.clone()));
    }
    let names: Vec<_> = host.configured::<Template>().map(|(name, _)| name).collect();
    match fitting_templates(host, request.image)[..] {
        [only] => Ok((only.shared_cluster(host), only.pod.clone())),
        _ if names.is_empty() => Err(Error::new(Code::NotAllowed, "the config names no cluster")
            .next("ask the user to add a desktop of the kind kubernetes to the config")),
        _ => Err(Error::invalid("image", format_args!("is needed to pick one of the config's: {}", names.join(", ")))),
    }
}

pub struct KubernetesDriver;

#[async_trait]
impl Driver for KubernetesDriver {
    fn read_config(&self, table: &Table) -> Result<Arc<dyn Settings>, Problem> {
        let (cluster, pod) = settings::read(table)?;
        Ok(Arc::new(Template { cluster: Arc::new(Cluster::new(cluster)), pod }))
    }

    fn has_remotes(&self, host: Host) -> bool {
        host.configured::<Template>().next().is_some()
    }

    async fn list_remote(&self, host: Host<'_>, only: Option<&str>) -> RemoteList {
        let mut clusters: Vec<_> = host.configured::<Template>().map(|(_, own)| own.shared_cluster(host)).collect();
        clusters.sort_by(|a, b| a.settings.cmp(&b.settings));
        clusters.dedup_by(|a, b| a.settings == b.settings);
        let mut list = RemoteList::default();
        for found in join_all(clusters.iter().map(|cluster| Pod::all_in(cluster, only))).await {
            match found {
                Ok(pods) => list.machines.extend(pods.into_iter().map(|pod| Arc::new(pod) as Arc<dyn Machine>)),
                Err(error) => {
                    warn!(code = ?error.code, status = error.details.os_code, "a cluster does not list its pods");
                    list.trouble = Some(error);
                }
            }
        }
        list
    }

    fn claim(&self, host: Host, request: &CreateRequest) -> Claim {
        let is_ours = match (request.from, request.image) {
            (Some(_), _) => request.source::<Pod>().is_some(),
            (None, Some(_)) if !fitting_templates(host, request.image).is_empty() => true,
            (None, _) => request.asks_for(&KIND),
        };
        if is_ours { Claim::Yes } else { Claim::No }
    }

    async fn create(&self, host: Host<'_>, request: &CreateRequest<'_>) -> Result<()> {
        let (cluster, usual) = starting_point(host, request)?;
        request.check_kind(&KIND)?;
        let settings = PodSettings {
            screen: request.screen.unwrap_or(usual.screen),
            display: request.display_or(usual.display),
            memory_mb: request.memory_mb.unwrap_or(usual.memory_mb),
            cpus: request.cpus.unwrap_or(usual.cpus),
            // Only the config may give out the network.
            network: false,
            ..usual
        };
        let definition = PodDefinition { name: request.name.into(), origin: Origin::Created, settings };
        let pod = Pod::new(cluster, definition, None).with_home_of(request.source());
        if pod.create(request.progress).await? { Ok(()) } else { Err(request.name_is_taken()) }
    }
}
