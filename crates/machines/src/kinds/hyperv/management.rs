//! Hyper-V's WMI namespace: its VMs, its services, and the jobs that its methods start.

use crate::keeper::ListedVm;
use deskglove_model::text::{did_you_mean, quoted};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use deskglove_wmi::{self as wmi, Fields, Names, Namespace, Object};
use std::time::{Duration, Instant};

pub static HYPERV: Namespace = Namespace::new(r"root\virtualization\v2");
static SYSTEM: Namespace = Namespace::new(r"root\cimv2");

pub const JOB_TIMEOUT: Duration = Duration::from_secs(15 * 60);
pub const POLL: Duration = Duration::from_millis(50);
const JOB_STARTED: u32 = 4096;
/// The values of `JobState` after which nothing more happens.
const COMPLETED: u32 = 7;
const TERMINATED: u32 = 8;
const EXCEPTION: u32 = 10;
const COMPLETED_WITH_WARNINGS: u32 = 32768;

impl ListedVm {
    pub fn answers_to(&self, name: &str) -> bool {
        [&self.id, &self.name].iter().any(|own| own.trim().to_lowercase() == name.trim().to_lowercase())
    }
}

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

fn not_enabled() -> Error {
    let systems = SYSTEM.query("SELECT * FROM Win32_OperatingSystem".into(), &["Caption"]).unwrap_or_default();
    let edition = systems.first().map_or("this Windows", |system| system.text("Caption"));
    Error::new(Code::Unsupported, format!("Hyper-V is not enabled on {edition}")).next(
        "ask the user to turn on Hyper-V in Windows Features, which Home editions lack, to restart, and to run `deskglove install`",
    )
}

/// No text from outside may be part of `what`, which is a class and perhaps a condition.
pub fn select(what: impl std::fmt::Display, names: Names) -> Result<Vec<Object>> {
    HYPERV.query(format!("SELECT * FROM {what}"), names).map_err(|error| match error {
        _ if wmi::is_missing_namespace(&error) => not_enabled(),
        _ if wmi::is_denied(&error) => Error::new(Code::NotAllowed, "Hyper-V denies the deskglove service access")
            .next("ask the user to run `deskglove install` again"),
        _ => error,
    })
}

/// Checks that Hyper-V is enabled, which any user may find out.
pub fn check_enabled() -> Result<()> {
    match select("Msvm_VirtualSystemManagementService", &[]) {
        Err(error) if error.code == Code::Unsupported => Err(error),
        _ => Ok(()),
    }
}

pub fn service(class: &str) -> Result<Object> {
    select(class, &[])?.pop().ok_or_else(|| {
        Error::failed("Hyper-V shows no management service: it is stopped, or closed to the deskglove service")
            .next("ask the user to start Hyper-V Virtual Machine Management, and to run `deskglove install` again")
    })
}

pub fn related(object: &Object, association: &str, class: &str, names: Names) -> Result<Object> {
    let query = format!("ASSOCIATORS OF {{{}}} WHERE AssocClass = {association} ResultClass = {class}", object.path);
    HYPERV.query(query, names)?.pop().ok_or_else(|| Error::failed(format!("Hyper-V shows no {class} for this VM")))
}

/// WMI lists the host as a system too. Its caption is translated, so it is told apart by its name, which is no GUID.
/// Each id that this returns is a GUID, and so is safe in a query.
pub fn vms() -> Result<Vec<ListedVm>> {
    let systems = select("Msvm_ComputerSystem", &["Name", "ElementName"])?;
    let list = |vm: &Object| ListedVm { id: vm.text("Name").to_lowercase(), name: vm.text("ElementName").into() };
    let mut vms: Vec<_> = systems.iter().filter(|system| is_guid(system.text("Name"))).map(list).collect();
    vms.sort_by_key(|vm| (vm.name.to_lowercase(), vm.id.clone()));
    Ok(vms)
}

/// The id of the only VM with that name or id.
pub fn find(name: &str) -> Result<String> {
    let vms = vms()?;
    match vms.iter().filter(|vm| vm.answers_to(name)).map(|vm| &vm.id).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => {
            let suggestion = did_you_mean(name, vms.iter().map(|vm| vm.name.as_str()));
            Err(Error::invalid("vm", format_args!("{} does not exist in Hyper-V{suggestion}", quoted(name)))
                .next(Advice::ListDesktops))
        }
        ref ids => Err(Error::new(Code::AmbiguousTarget, format!("{} VMs are named {}", ids.len(), quoted(name)))
            .with_ids(ids.iter().map(|id| id.to_string()).collect::<Vec<_>>())
            .next("ask the user to put one of ids as `name` in the config")),
    }
}

/// Words a method's return value. The methods for settings and snapshots count their errors from 1, and the others from 32768.
fn meaning(code: u32) -> &'static str {
    match code {
        1 | 32770 => "it is not supported",
        3 | 32772 => "it timed out",
        4 | 6 | 32773 | 32776 => "a parameter is invalid",
        5 | 32775 => "the VM's state does not allow it",
        32769 => "access is denied",
        32774 => "the system is in use",
        32777 => "the system is not available",
        32778 => "memory is short",
        32780 => "the guest is not ready",
        32781 => "the guest is locked",
        _ => "it failed",
    }
}

fn refusal(doing: &str, code: u32, description: &str) -> Error {
    tracing::debug!(code, "Hyper-V cannot {doing}");
    let cause = if description.is_empty() { meaning(code) } else { description }
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    Error::failed(format!("Hyper-V cannot {doing}: {cause} (code {code})")).with_os_code(code)
}

/// Calls a method that starts no job. `results` must include `ReturnValue`.
pub fn call(doing: &str, target: &Object, method: &'static str, given: Fields, results: Names) -> Result<Object> {
    let outcome = HYPERV.call(target, method, given, results)?;
    match outcome.number("ReturnValue") {
        Some(0) => Ok(outcome),
        code => Err(refusal(doing, code.unwrap_or(u32::MAX), "")),
    }
}

/// Calls a method, and waits until its job has ended if it starts one.
pub fn run(doing: &str, target: &Object, method: &'static str, given: Fields) -> Result<()> {
    tracing::debug!(method, "calling Hyper-V");
    let (outcome, began) = (HYPERV.call(target, method, given, &["ReturnValue", "Job"])?, Instant::now());
    match outcome.number("ReturnValue") {
        Some(0) => return Ok(()),
        Some(JOB_STARTED) => {}
        code => return Err(refusal(doing, code.unwrap_or(u32::MAX), "")),
    }
    while began.elapsed() < JOB_TIMEOUT {
        let job = HYPERV.get(outcome.text("Job"), &["JobState", "ErrorCode", "ErrorDescription"]);
        let job = job.map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
        match job.number("JobState") {
            Some(COMPLETED | COMPLETED_WITH_WARNINGS) => return Ok(()),
            Some(TERMINATED..=EXCEPTION) => {
                return Err(refusal(doing, job.number("ErrorCode").unwrap_or(0), job.text("ErrorDescription")));
            }
            _ => std::thread::sleep(POLL),
        }
    }
    Err(Error::failed(format!("Hyper-V did not {doing} within {JOB_TIMEOUT:?}, and is still at it"))
        .next(Advice::CheckStatusLater)
        .or_dispatched(Dispatched::Yes))
}
