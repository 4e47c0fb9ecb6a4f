//! Sandboxes that end with a process.

use super::Catalog;
use crate::Machine;
use crate::config::{Kind, SandboxSettings};
use crate::sandbox::Sandbox;
use crate::sandbox::temporary::Purpose;
use deskglove_model::Result;
use std::sync::Arc;

impl Catalog {
    pub(super) fn built_in(&self) -> Sandbox {
        let sandbox =
            |tag| Sandbox::temporary("sandbox", self.plain_sandbox_settings(), Purpose::BuiltIn { tag }, &self.paths);
        match &self.family {
            Some(family) => sandbox(family.sandbox).shared(),
            None => sandbox(fastrand::u64(..)),
        }
    }

    /// The family's sandbox lasts for as long as this is kept.
    pub async fn hold_built_in(&self) -> Result<Option<Arc<dyn Machine>>> {
        let sandbox = self.built_in();
        sandbox.hold().await?;
        Ok(Some(Arc::new(sandbox)))
    }

    /// A sandbox or a pod with the name, the settings and a copy of the home of `source`, which is left as it is.
    /// It is needed for at most `minutes`.
    pub async fn stand_in(
        &self,
        source: &dyn Machine,
        screen: Option<(u16, u16)>,
        minutes: u32,
    ) -> Result<Arc<dyn Machine>> {
        if let Some(pod) = super::pods::as_pod(source) {
            return Ok(Arc::new(Self::stand_in_pod(pod, screen, minutes)));
        }
        let (identity, kind) = (source.identity(), self.kind_of(source.identity()));
        let settings = if let Some(Kind::Sandbox(own)) = &kind { own.clone() } else { self.plain_sandbox_settings() };
        let settings = SandboxSettings { screen: screen.unwrap_or(settings.screen), ..settings };
        let sandbox = Sandbox::temporary(&identity.name, settings, Purpose::StandIn, &self.paths);
        if kind.is_some() || identity.facts.contains_key("created") {
            sandbox.take_home_of(source).await?;
        }
        Ok(Arc::new(sandbox))
    }
}
