//! The keeper of one VM on Linux. It serves each connection on a thread of its own, and ends when no one needs it.

use super::dispatcher::{Dispatcher, TICK};
use crate::duplex::Duplex;
use crate::folder::{AGENT_SOCKET, Folder, KEEPER_SOCKET};
use crate::hypervisor::Hypervisor;
use crate::keeper::process;
use crate::keeper::server::Incoming;
use crate::settings::TaggedSettings;
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use parking_lot::Mutex;
use rustix::net::RecvFlags;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const IDLE_LIMIT: Duration = Duration::from_secs(5);
const MAX_REQUESTS: usize = 512;

/// Opens the hypervisor for the settings that a server has sent, and for the VM's folder.
pub type OpenHypervisor = fn(&TaggedSettings, &Path) -> Result<Box<dyn Hypervisor>>;

struct Demand {
    requests_under_way: usize,
    last_needed_at: Instant,
}

struct Keeper {
    folder: Folder,
    open: OpenHypervisor,
    dispatcher: Dispatcher<TaggedSettings>,
    demand: Mutex<Demand>,
}

impl Keeper {
    fn serve(&self, stream: &UnixStream) {
        // A server sends nothing after its request, so anything to read means that it has closed the connection.
        let has_left = || rustix::net::recv(stream, &mut [0; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok();
        process::serve(stream, &self.folder.path, |Incoming { settings, request, payload }| {
            let open = |settings: &TaggedSettings| (self.open)(settings, &self.folder.path);
            let settings = settings.ok_or_else(|| request.not_served())?;
            self.dispatcher.dispatch(settings, open, (request, payload), has_left)
        });
    }

    /// Watches the agent, and ends the process once the keeper is idle or its folder has gone.
    fn watch(&self) -> ! {
        loop {
            std::thread::sleep(TICK);
            self.dispatcher.check_quiet_agent();
            let mut demand = self.demand.lock();
            if self.folder.is_gone() {
                debug!("the keeper ends, since its folder has gone");
                std::process::exit(0);
            } else if demand.requests_under_way > 0 || self.dispatcher.multiplexer.is_in_use() {
                demand.last_needed_at = Instant::now();
            } else if demand.last_needed_at.elapsed() > IDLE_LIMIT {
                debug!("the keeper ends, since it is idle");
                std::process::exit(0);
            }
        }
    }
}

pub fn run(path: &Path, open: OpenHypervisor) -> Result<()> {
    process::run(path, |folder| keep(folder, open))
}

fn keep(folder: Folder, open: OpenHypervisor) -> Result<()> {
    let (agent_clients, requests) =
        (folder.listen(AGENT_SOCKET).doing("cannot listen")?, folder.listen(KEEPER_SOCKET).doing("cannot listen")?);
    let demand = Mutex::new(Demand { requests_under_way: 0, last_needed_at: Instant::now() });
    let keeper = &Keeper { folder, open, dispatcher: Dispatcher::new(), demand };
    std::thread::scope(|threads| {
        threads.spawn(|| keeper.watch());
        threads.spawn(|| {
            for client in agent_clients.incoming().flatten() {
                keeper.dispatcher.multiplexer.add_client(Duplex::over_unix(client));
            }
        });
        for stream in requests.incoming().flatten() {
            let mut demand = keeper.demand.lock();
            if demand.requests_under_way >= MAX_REQUESTS {
                warn!("dropped a connection, since {MAX_REQUESTS} requests are under way");
                continue;
            }
            demand.requests_under_way += 1;
            threads.spawn(move || {
                // A panic must not leave the request counted, or the keeper would never end.
                let _ = catch_unwind(AssertUnwindSafe(|| keeper.serve(&stream)));
                let mut demand = keeper.demand.lock();
                *demand = Demand { requests_under_way: demand.requests_under_way - 1, last_needed_at: Instant::now() };
            });
        }
    });
    Ok(())
}
