//! The Windows service, which is the keeper of all Hyper-V VMs. It has Hyper-V's rights, so it serves no request that
//! would let a caller give it a path, a query or a command for the host.

use super::hypervisor::Hyperv;
use super::{checks, management};
use crate::duplex::Duplex;
use crate::hypervisor::Hypervisor;
use crate::keeper::server::{self, IO_TIMEOUT, Incoming};
use crate::keeper::{Answer, Reply, Request};
use crate::vm::dispatcher::{Dispatcher, TICK};
use deskglove_model::{Code, Error, Result};
use deskglove_windows_host::pipe::{Connection, Listener};
use deskglove_windows_host::{machine, service};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use tracing::{debug, warn};

const MAX_REQUESTS: usize = 128;

fn no_such_operation() -> Error {
    Error::new(Code::Unsupported, "the deskglove service has no such operation")
        .next("if it is older than this server, ask the user to run `deskglove install`")
}

/// Each VM's dispatcher, by the VM's id. Hyper-V stores a VM's settings itself, so a dispatcher has none.
#[derive(Default)]
struct Dispatchers(Mutex<HashMap<String, Arc<Dispatcher<()>>>>);

impl Dispatchers {
    fn of(&self, id: &str) -> Arc<Dispatcher<()>> {
        let mut all = self.0.lock();
        let dispatcher = all.entry(id.into()).or_insert_with(|| {
            let dispatcher = Arc::new(Dispatcher::new());
            let watched = Arc::downgrade(&dispatcher);
            std::thread::spawn(move || {
                while watched.upgrade().map(|dispatcher| dispatcher.check_quiet_agent()).is_some() {
                    std::thread::sleep(TICK);
                }
            });
            dispatcher
        });
        dispatcher.clone()
    }

    /// This also drops the dispatchers of VMs that have been deleted.
    fn list_vms(&self) -> Result<Reply> {
        let vms = management::vms()?;
        self.0.lock().retain(|id, dispatcher| Arc::strong_count(dispatcher) > 1 || vms.iter().any(|vm| vm.id == *id));
        Ok(Reply::Vms(vms))
    }

    fn serve(&self, mut caller: Connection) {
        let mut with_open_port = None;
        let was_answered = server::serve(&caller, no_such_operation, |incoming: Incoming<String>| {
            let Incoming { settings: vm, request, payload } = incoming;
            let id = match (&request, vm) {
                (Request::ListVms, _) => return self.list_vms().map(Answer::from),
                (Request::Diagnose, _) => return checks::diagnose().map(Answer::from),
                (Request::CopyInto(_) | Request::ReplaceAgent(_), _) | (_, None) => return Err(no_such_operation()),
                (_, Some(vm)) => management::find(&vm)?,
            };
            let (dispatcher, opens_port) = (self.of(&id), matches!(request, Request::OpenPort));
            let open = |_: &()| Ok(Box::new(Hyperv::new(id)) as Box<dyn Hypervisor>);
            let answer = dispatcher.dispatch((), open, (request, payload), || caller.is_closed())?;
            with_open_port = opens_port.then_some(dispatcher);
            Ok(answer)
        });
        if let Some(dispatcher) = with_open_port.filter(|_| was_answered) {
            caller.timeout = None;
            dispatcher.multiplexer.add_client(Duplex::over(caller, Connection::hang_up));
        }
    }
}

fn accept_forever(mut listener: Listener) -> ! {
    // Each request that is under way holds a clone, so the count of references limits them.
    let dispatchers = Arc::<Dispatchers>::default();
    loop {
        match listener.accept(IO_TIMEOUT) {
            Ok(caller) if Arc::strong_count(&dispatchers) <= MAX_REQUESTS => {
                let dispatchers = dispatchers.clone();
                std::thread::spawn(move || dispatchers.serve(caller));
            }
            Ok(_) => warn!("dropped a connection, since {MAX_REQUESTS} requests are under way"),
            Err(error) => {
                warn!(os_code = error.details.os_code, "cannot accept a connection on the pipe");
                std::thread::sleep(TICK);
            }
        }
    }
}

/// Returns once the service listens, or with the reason why it cannot.
fn begin() -> Result<()> {
    let (report, listening) = mpsc::sync_channel(1);
    std::thread::spawn(move || match Listener::for_users(&machine::users()) {
        Ok(listener) => {
            debug!("the service listens");
            report.send(Ok(()))?;
            accept_forever(listener)
        }
        Err(error) => {
            warn!(code = ?error.code, os_code = error.details.os_code, "the service cannot make its pipe");
            report.send(Err(error))
        }
    });
    listening.recv().unwrap_or_else(|_| Err(Error::failed("the service hit a bug")))
}

/// Returns when the service is stopped.
pub fn run() -> Result<()> {
    service::run(begin)
}
