//! Tells whether the desktop is ready, and what is wrong with it.

use crate::Agent;
use deskglove_model::Result;
use deskglove_model::health::Check;
use deskglove_model::protocol::system::DesktopStatus;
use deskglove_platform::{Budget, Desktop};
use std::time::Duration;

const WARM_UP_TIMEOUT: Duration = Duration::from_secs(8);

impl Agent {
    /// Waits for a new desktop's window manager and starts its accessibility bus, so that the first app finds both.
    pub(crate) fn warm_up(&self) -> Result<()> {
        let budget = Budget::new(WARM_UP_TIMEOUT);
        self.sources.diagnose(&budget);
        self.poll(WARM_UP_TIMEOUT, &budget, || self.desktop.windows.is_managed(), |managed| *managed).map(drop)
    }

    pub(crate) fn status(&self) -> Result<DesktopStatus> {
        let Desktop { windows, screen, .. } = &*self.desktop;
        Ok(DesktopStatus::Ready {
            session: windows.session()?,
            screen: screen.bounds()?,
            displays: screen.displays()?,
            unix_ms: jiff::Timestamp::now().as_millisecond(),
        })
    }

    pub(crate) fn diagnose(&self, budget: &Budget) -> Vec<Check> {
        let session = self
            .check_session()
            .map_or_else(|error| Check::from_error("session", error), |()| Check::ok("session", "unlocked"));
        let Desktop { windows, screen, input, .. } = &*self.desktop;
        [vec![session], windows.diagnose(), input.diagnose(), screen.diagnose(), self.sources.diagnose(budget)].concat()
    }
}
