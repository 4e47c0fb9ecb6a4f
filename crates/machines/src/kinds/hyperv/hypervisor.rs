//! The power and the agent's socket of a Hyper-V VM. Only the service, which has the rights, makes these calls.

use super::management::{self, POLL, call, run, select};
use super::{console, guest_files};
use crate::hypervisor::{Duplex, GuestSystem, Hypervisor, Input, LiveDisks, Stop};
use crate::{Power, State};
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_windows_base::hyperv_socket;
use deskglove_windows_host::service::INSTALL_ADVICE;
use deskglove_wmi::{Names, Object, Value};
use std::collections::HashMap;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A guest whose memory has just come back needs a moment before it listens again.
const WAKING_TIME: Duration = Duration::from_secs(5);
/// Values of `EnabledState`, which `RequestStateChange` takes too.
pub(super) const ENABLED: u32 = 2;
pub(super) const DISABLED: u32 = 3;
const OFFLINE: u32 = 6;
const QUIESCE: u32 = 9;
const ALREADY_SHUTTING_DOWN: u32 = 32782;
const HEALTHY: u32 = 5;

pub struct Hyperv {
    pub(super) id: String,
    /// For each of Hyper-V's ids for a checkpoint, the id that the caller had asked for.
    pub(super) aliases: HashMap<String, String>,
    woke_at: Option<Instant>,
}

/// A state on the way to another counts as the one that it leaves.
fn power_for(enabled_state: u32) -> Option<Power> {
    match enabled_state {
        // The numbers mean between states, shutting down, resetting, taking a checkpoint, saving, stopping, pausing, and saving fast.
        ENABLED | 1 | 4 | 11 | 32771 | 32773 | 32774 | 32776 | 32780 => Some(Power::Running),
        // Both 10 and 32770 mean starting, and 32783 means hibernated.
        DISABLED | 10 | 32770 | 32783 => Some(Power::Off),
        OFFLINE | 32769 | 32779 => Some(Power::Saved),
        // 32777 means resuming.
        QUIESCE | 32768 | 32777 => Some(Power::Paused),
        _ => None,
    }
}

impl Hyperv {
    pub fn new(id: String) -> Self {
        Self { id, aliases: HashMap::new(), woke_at: None }
    }

    pub(super) fn system(&self, names: Names) -> Result<Object> {
        let found = select(format_args!("Msvm_ComputerSystem WHERE Name = '{}'", self.id), names)?.pop();
        found.ok_or_else(|| Error::invalid("vm", "has been deleted").next(Advice::ListDesktops))
    }

    /// Devices exist only while the VM is in memory.
    pub(super) fn devices(&self, class: &str, names: Names) -> Result<Vec<Object>> {
        select(format_args!("{class} WHERE SystemName = '{}'", self.id), names)
    }

    pub(super) fn device(&self, class: &str, what: &str) -> Result<Object> {
        self.devices(class, &[])?.pop().ok_or_else(|| Error::new(Code::Unsupported, format!("the VM has no {what}")))
    }

    pub(super) fn settings(&self, names: Names) -> Result<Object> {
        management::related(&self.system(&[])?, "Msvm_SettingsDefineState", "Msvm_VirtualSystemSettingData", names)
    }

    fn request_state(&self, doing: &str, state: u32) -> Result<()> {
        run(doing, &self.system(&[])?, "RequestStateChange", vec![("RequestedState", Value::Number(state as i32))])
    }
}

impl Hypervisor for Hyperv {
    fn state(&mut self) -> Result<State> {
        let system = self.system(&["EnabledState", "HealthState", "StatusDescriptions"])?;
        let number = system.number("EnabledState").unwrap_or(0);
        let status =
            if let Value::Texts(texts) = system.get("StatusDescriptions") { texts.join(", ") } else { String::new() };
        let power =
            power_for(number).ok_or_else(|| Error::failed(format!("Hyper-V reports the state {number}: {status}")))?;
        let is_unwell = power != Power::Running && system.number("HealthState").is_some_and(|health| health > HEALTHY);
        Ok(State { cause: is_unwell.then(|| format!("Hyper-V says {status}")), ..power.into() })
    }

    fn start(&mut self) -> Result<()> {
        let has_memory = self.state()?.power != Power::Off;
        self.request_state("start the VM", ENABLED)?;
        self.woke_at = has_memory.then(Instant::now);
        Ok(())
    }

    fn stop(&mut self, how: Stop) -> Result<()> {
        match how {
            Stop::TurnOff => self.request_state("turn the VM off", DISABLED),
            Stop::Save => self.request_state("save the VM", OFFLINE),
            Stop::Pause => self.request_state("pause the VM", QUIESCE),
            Stop::AskToShutDown => {
                let given = vec![("Force", Value::Flag(false)), ("Reason", Value::Text("Asked by deskglove".into()))];
                let ask = |part| call("ask the guest to shut down", &part, "InitiateShutdown", given, &["ReturnValue"]);
                match self.device("Msvm_ShutdownComponent", "shutdown service").and_then(ask) {
                    Err(error) if error.details.os_code != Some(ALREADY_SHUTTING_DOWN.into()) => {
                        Err(error.next(Advice::ShutDownFromInside))
                    }
                    _ => Ok(()),
                }
            }
        }
    }

    fn screenshot(&mut self) -> Result<Vec<u8>> {
        console::screenshot(self)
    }

    fn send_input(&mut self, inputs: &[Input]) -> Result<()> {
        console::play(self, inputs)
    }

    fn open_port(&mut self) -> Result<Duplex> {
        loop {
            match hyperv_socket::connect(&self.id, CONNECT_TIMEOUT) {
                Ok(socket) => return Ok(Duplex::over(socket, hyperv_socket::hang_up)),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Err(Error::io("Windows denies the service the Hyper-V socket", &error).next(INSTALL_ADVICE));
                }
                Err(_) if self.woke_at.is_some_and(|at| at.elapsed() < WAKING_TIME) => std::thread::sleep(POLL),
                Err(error) => {
                    let reason = format!("no agent answers on the VM's Hyper-V socket: {error}");
                    return Err(Error::new(Code::AgentRequired, reason).next(Advice::UseConsoleOrInstallAgent));
                }
            }
        }
    }

    fn port_is_a_socket(&self) -> bool {
        true
    }

    fn live_disks(&self) -> LiveDisks {
        LiveDisks::ByItself
    }

    fn copy_to_guest(&mut self, system: GuestSystem, name: &str, content: &[u8]) -> Result<Option<String>> {
        guest_files::copy(self, system, name, content).map(Some)
    }
}
