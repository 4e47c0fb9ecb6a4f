//! The Windows service. It has Hyper-V's rights, and does only what `Request` names: no caller can give it a path, a
//! query or a command for the host.

use super::route::Request;
use super::{Hyperv, checks, management};
use crate::config::{HypervSettings, Kind};
use crate::hypervisor::{Hypervisor, Wire};
use crate::vm::attendant::{Attendant, Order, TICK};
use crate::vm::letters::{self, LETTER_TIMEOUT};
use deskglove_model::{Code, Error, Result};
use deskglove_windows_host::pipe::{Connection, Listener};
use deskglove_windows_host::{machine, service};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, mpsc};

const MAX_REQUESTS: usize = 128;

/// By the VM's id.
#[derive(Default)]
struct Attendants(Mutex<HashMap<String, Arc<Attendant>>>);

impl Attendants {
    fn of(&self, id: &str) -> Arc<Attendant> {
        let mut all = self.0.lock();
        let attendant = all.entry(id.into()).or_insert_with(|| {
            let attendant = Arc::<Attendant>::default();
            let watched = Arc::downgrade(&attendant);
            std::thread::spawn(move || {
                while watched.upgrade().map(|attendant| attendant.look_into_silence()).is_some() {
                    std::thread::sleep(TICK);
                }
            });
            attendant
        });
        attendant.clone()
    }

    fn obey(&self, id: &str, order: (Order, Vec<u8>), caller: &Connection) -> Result<(Value, Vec<u8>)> {
        let settings = Kind::Hyperv(HypervSettings { name: id.into(), agent: None });
        let open = |_: &Kind| Ok(Box::new(Hyperv::new(id.into())) as Box<dyn Hypervisor>);
        self.of(id).obey(settings, open, order, || caller.is_closed())
    }

    fn list(&self) -> Result<Value> {
        let vms = management::vms()?;
        self.0.lock().retain(|id, attendant| Arc::strong_count(attendant) > 1 || vms.iter().any(|vm| vm.id == *id));
        Ok(json!(vms))
    }

    fn answer(&self, mut caller: Connection) {
        let Some(frame) = letters::read(&caller) else { return };
        let (plain, mut wanted_agent) = (|reply| (reply, Vec::new()), None);
        let outcome = match frame.message() {
            Ok(Request::ListVms) => self.list().map(plain),
            Ok(Request::Diagnose) => checks::with_rights().map(|checks| plain(json!(checks))),
            Ok(Request::Order { order: Order::CopyInto(_), .. }) | Err(_) => {
                Err(Error::new(Code::Unsupported, "the deskglove service has no such operation")
                    .next("if it is older than this server, ask the user to run `deskglove install`"))
            }
            Ok(Request::Order { vm, order }) => {
                management::find(&vm).and_then(|id| self.obey(&id, (order, frame.payload), &caller))
            }
            Ok(Request::ConnectToAgent { vm }) => management::find(&vm).and_then(|id| {
                self.obey(&id, (Order::OpenPort, Vec::new()), &caller).inspect(|_| wanted_agent = Some(id))
            }),
        };
        if let (Ok(()), Some(id)) = (letters::answer(&caller, outcome), wanted_agent) {
            caller.timeout = None;
            self.of(&id).switchboard.admit(Wire::over(caller, Connection::hang_up));
        }
    }
}

fn begin() -> Result<()> {
    let (report, listening) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut listener = match Listener::for_users(&machine::users()) {
            Ok(listener) => report.send(Ok(())).map(|()| listener)?,
            Err(error) => return report.send(Err(error)),
        };
        // Each request under way holds a clone.
        let attendants = Arc::<Attendants>::default();
        loop {
            match listener.accept(LETTER_TIMEOUT) {
                Ok(caller) if Arc::strong_count(&attendants) <= MAX_REQUESTS => {
                    let attendants = attendants.clone();
                    std::thread::spawn(move || attendants.answer(caller));
                }
                Ok(_) => {}
                Err(_) => std::thread::sleep(TICK),
            }
        }
    });
    listening.recv().unwrap_or_else(|_| Err(Error::failed("the service hit a bug")))
}

/// Returns when the service is stopped.
pub fn run() -> Result<()> {
    service::run(begin)
}
