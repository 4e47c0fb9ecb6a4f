//! The desktops that a server knows. Any server may create or delete one at any time, so those are listed afresh.

use crate::Desktop;
use crate::ownership::Registry;
use deskglove_machines::catalog::{Catalog, RemoteList};
use deskglove_machines::{Identity, Machine};
use deskglove_model::text::{did_you_mean, quoted};
use deskglove_model::{Error, Result};
use deskglove_ocr::Recognizer;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Desktops {
    pub catalog: Catalog,
    registry: Arc<Registry>,
    pub recognizer: Arc<Recognizer>,
    pub(crate) fixed: Mutex<Vec<Arc<Desktop>>>,
    /// For the serial of a desktop that has been started, what the config said of it then.
    pub(crate) config_entries: Mutex<HashMap<usize, String>>,
    created: Mutex<Vec<Arc<Desktop>>>,
    /// The VMs that the host's hypervisor listed last.
    discovered: Mutex<Vec<Arc<Desktop>>>,
    /// The pods that the clusters listed last.
    pods: Mutex<Vec<Arc<Desktop>>>,
    /// Why a cluster did not answer the last time that it was asked.
    cluster_trouble: Mutex<Option<Error>>,
}

fn named<'a>(desktops: &'a [Arc<Desktop>], name: &str) -> Option<&'a Arc<Desktop>> {
    desktops.iter().find(|desktop| desktop.name().to_lowercase() == name.to_lowercase())
}

/// A created desktop whose record was damaged or mended is opened anew.
fn is_unchanged(known: &Identity, found: &Identity) -> bool {
    known.shared_as == found.shared_as && known.name == found.name && known.facts == found.facts
}

impl Desktops {
    pub(crate) fn new(fixed: Vec<Arc<dyn Machine>>, catalog: Catalog) -> Self {
        let registry = Arc::new(Registry::of(&catalog));
        let recognizer = Arc::new(Recognizer::new(catalog.ocr_models()));
        let fixed: Vec<_> = fixed
            .into_iter()
            .map(|machine| Arc::new(Desktop::new(machine, registry.clone(), recognizer.clone())))
            .collect();
        Self {
            catalog,
            registry,
            recognizer,
            fixed: fixed.into(),
            config_entries: Mutex::default(),
            created: Mutex::default(),
            discovered: Mutex::default(),
            pods: Mutex::default(),
            cluster_trouble: Mutex::default(),
        }
    }

    fn open(&self, machine: Arc<dyn Machine>) -> Arc<Desktop> {
        Arc::new(Desktop::new(machine, self.registry.clone(), self.recognizer.clone()))
    }

    fn fixed_named(&self, name: &str) -> Option<Arc<Desktop>> {
        named(&self.fixed.lock(), name).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Desktop>> {
        let mut created = self.created.lock();
        let now = self.catalog.created().into_iter().map(|machine| {
            let known = created.iter().find(|desktop| is_unchanged(desktop.identity(), machine.identity()));
            known.cloned().unwrap_or_else(|| self.open(machine))
        });
        *created = now.collect();
        let mut all = [&self.fixed.lock()[..], &created, &self.discovered.lock()].concat();
        let pods: Vec<_> = self.pods.lock().iter().filter(|pod| named(&all, pod.name()).is_none()).cloned().collect();
        all.extend(pods);
        all
    }

    /// A desktop that is known already is reused, so that it keeps its connection and its owner.
    fn recognise(&self, known: &[Arc<Desktop>], machine: Arc<dyn Machine>) -> Arc<Desktop> {
        let same =
            named(known, &machine.identity().name).filter(|own| own.identity().facts == machine.identity().facts);
        same.cloned().unwrap_or_else(|| self.open(machine))
    }

    /// Asks the config's clusters for their desktops, or for the one named `only`. While a cluster does not answer, the pods that it listed before stay.
    pub async fn find_pods(&self, only: Option<&str>) -> Option<Error> {
        let RemoteList { machines, trouble } = self.catalog.list_remote(only).await;
        let mut pods = self.pods.lock();
        let mut now: Vec<_> = machines.into_iter().map(|machine| self.recognise(&pods, machine)).collect();
        let was_asked = |pod: &Desktop| {
            trouble.is_none() && only.is_none_or(|name| pod.name().to_lowercase() == name.to_lowercase())
        };
        pods.retain(|pod| !was_asked(pod) && named(&now, pod.name()).is_none());
        pods.append(&mut now);
        pods.sort_by(|a, b| a.name().cmp(b.name()));
        self.cluster_trouble.lock().clone_from(&trouble);
        trouble
    }

    /// Asks the clusters about a name that is unknown here, so that [`Self::get`] finds a pod which another server made.
    pub async fn look_up(&self, name: &str) {
        let name = name.trim();
        let is_known = || self.fixed_named(name).is_some() || named(&self.all(), name).is_some();
        if self.catalog.has_remotes() && !name.is_empty() && !is_known() {
            self.find_pods(Some(name)).await;
        }
    }

    /// Asks the host's hypervisor which VMs it has. While it does not answer, those that it listed before stay.
    pub fn discover(&self) {
        let Ok(machines) = self.catalog.discover() else { return };
        let mut discovered = self.discovered.lock();
        *discovered = machines.into_iter().map(|machine| self.recognise(&discovered, machine)).collect();
    }

    pub fn get(&self, name: Option<&str>) -> Result<Arc<Desktop>> {
        let name = name.map(str::trim).filter(|name| !name.is_empty());
        if let Some(desktop) = name.and_then(|name| self.fixed_named(name)) {
            return Ok(desktop);
        }
        let mut all = self.all();
        if name.is_none_or(|name| named(&all, name).is_none()) {
            self.discover();
            all = self.all();
        }
        let names: Vec<_> = all.iter().map(|desktop| desktop.name().to_owned()).collect();
        let problem = match name.map(|name| (name, named(&all, name))) {
            Some((_, Some(desktop))) => return Ok(desktop.clone()),
            Some((name, None)) if self.catalog.is_reserved(name) => {
                format!("{} is a built-in sandbox, which gets that name only once its server has ended", quoted(name))
            }
            Some((name, None)) => match &*self.cluster_trouble.lock() {
                Some(trouble) => {
                    let reason = format!("{} is not on this host, and {}", quoted(name), trouble.reason);
                    return Err(Error { reason, ..trouble.clone() }.with_vms(names));
                }
                None => {
                    format!("{} does not exist{}", quoted(name), did_you_mean(name, names.iter().map(String::as_str)))
                }
            },
            None => "is required: there is no default VM".to_owned(),
        };
        Err(Error::invalid("vm", problem)
            .next(format!(
                "pass one of these as vm: {}; a server learns of new desktops in the config only as it starts",
                names.join(", ")
            ))
            .with_vms(names))
    }
}
