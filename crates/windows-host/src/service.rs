//! The service, as Windows' service manager knows it.

use crate::{NAME, program};
use deskglove_model::{Code, Error, Result};
use deskglove_windows_base::os::OsContext;
use deskglove_windows_base::process::Process;
use deskglove_windows_base::security::{Descriptor, set_membership};
use std::sync::OnceLock;
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};
use tracing::{debug, warn};
use windows::Win32::Foundation::{
    ERROR_INVALID_LEVEL, ERROR_SERVICE_ALREADY_RUNNING, ERROR_SERVICE_DOES_NOT_EXIST, ERROR_SERVICE_NOT_ACTIVE,
};
use windows::Win32::Security::DACL_SECURITY_INFORMATION;
use windows::Win32::System::Services::{
    ChangeServiceConfig2W, SC_HANDLE, SERVICE_CONFIG_REQUIRED_PRIVILEGES_INFO, SERVICE_REQUIRED_PRIVILEGES_INFOW,
    SetServiceObjectSecurity,
};
use windows::Win32::UI::Shell::DeleteProfileW;
use windows::core::{HSTRING, PCWSTR, PWSTR, w};
use windows_service::service::*;
use windows_service::service_control_handler::{self, ServiceControlHandlerResult};
use windows_service::service_manager::{ServiceManager, ServiceManagerAccess};

/// The hidden command of this program that calls `run`.
pub const COMMAND: &str = "service";
pub const INSTALL_ADVICE: &str = "ask the user to run `deskglove install`";
/// The service runs as a virtual account, which has no password and is no administrator.
const ACCOUNT: &str = r"NT SERVICE\deskglove";
/// Windows derives this SID from the service's name, as `sc showsid deskglove` shows.
const ACCOUNT_SID: &str = "S-1-5-80-3913036991-1494778691-1865119184-1187746261-2246805141";
const HYPERV_ADMINISTRATORS: &str = "S-1-5-32-578";
/// This is the access that every service gives the system, administrators and signed-in users.
const USUAL_ACCESS: &str = "D:(A;;CCLCSWRPWPDTLOCRRC;;;SY)(A;;CCDCLCSWRPWPDTLOCRSDRCWDWO;;;BA)(A;;CCLCSWLOCRRC;;;AU)";
/// Windows lists a profile for the account here when the service first runs.
const PROFILES: &str = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList";
const CHANGE_TIMEOUT: Duration = Duration::from_secs(30);

fn os_code(error: &windows_service::Error) -> Option<u32> {
    if let windows_service::Error::Winapi(cause) = error { cause.raw_os_error().map(|code| code as u32) } else { None }
}

fn failure(doing: &str) -> impl Fn(windows_service::Error) -> Error {
    move |error| match error {
        windows_service::Error::Winapi(cause) => Error::io(format_args!("cannot {doing} the service"), &cause),
        other => Error::failed(format!("cannot {doing} the service: {other}")),
    }
}

fn manager(access: ServiceManagerAccess) -> Result<ServiceManager> {
    ServiceManager::local_computer(None::<&str>, access).map_err(failure("manage"))
}

fn open(access: ServiceAccess) -> Result<Option<Service>> {
    match manager(ServiceManagerAccess::CONNECT)?.open_service(NAME, access | ServiceAccess::QUERY_STATUS) {
        Err(error) if os_code(&error) == Some(ERROR_SERVICE_DOES_NOT_EXIST.0) => Ok(None),
        opened => opened.map(Some).map_err(failure("open")),
    }
}

fn status(service: &Service) -> Result<ServiceStatus> {
    service.query_status().map_err(failure("ask"))
}

pub fn exists() -> bool {
    !matches!(open(ServiceAccess::empty()), Ok(None))
}

pub fn pid() -> Result<u32> {
    let absent = |why| Error::new(Code::Unsupported, format!("the deskglove service {why}")).next(INSTALL_ADVICE);
    let service = open(ServiceAccess::empty())?.ok_or_else(|| absent("is not installed"))?;
    status(&service)?.process_id.ok_or_else(|| absent("does not run"))
}

fn await_state(service: &Service, wanted: ServiceState) -> Result<()> {
    let began = Instant::now();
    loop {
        match status(service)? {
            ServiceStatus { current_state, .. } if current_state == wanted => return Ok(()),
            ServiceStatus { current_state, exit_code, .. }
                if current_state == ServiceState::Stopped || began.elapsed() > CHANGE_TIMEOUT =>
            {
                return Err(Error::failed(format!("the service is {current_state:?}, not {wanted:?}: {exit_code:?}")));
            }
            _ => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

/// Stops the service, and returns once its process has ended and so has let go of its file.
pub fn stop() -> Result<()> {
    let Some(service) = open(ServiceAccess::STOP)? else { return Ok(()) };
    // Windows restarts the service after a crash, and a service that is starting takes no request.
    if status(&service)?.current_state == ServiceState::StartPending {
        let _ = await_state(&service, ServiceState::Running);
    }
    let process = status(&service)?.process_id.and_then(|pid| Process::open(pid).ok());
    match service.stop() {
        Err(error) if os_code(&error) == Some(ERROR_SERVICE_NOT_ACTIVE.0) => return Ok(()),
        // A service may end before it has answered, so an error counts only if it still runs.
        Err(error) if status(&service)?.current_state == ServiceState::Running => return Err(failure("stop")(error)),
        _ => await_state(&service, ServiceState::Stopped)?,
    }
    process.map(|process| process.exit_code(Duration::from_secs(5)));
    Ok(())
}

pub fn start() -> Result<()> {
    let service = open(ServiceAccess::START)?.ok_or_else(|| Error::failed("the service is not installed"))?;
    match service.start::<&str>(&[]) {
        Err(error) if os_code(&error) != Some(ERROR_SERVICE_ALREADY_RUNNING.0) => Err(failure("start")(error)),
        _ => await_state(&service, ServiceState::Running),
    }
}

/// Creates the service, or updates its settings. The user whose SID is `developer` may stop and start it.
pub fn register(developer: Option<&str>) -> Result<()> {
    let wanted = ServiceInfo {
        name: NAME.into(),
        display_name: "deskglove for Hyper-V".into(),
        service_type: ServiceType::OWN_PROCESS,
        start_type: ServiceStartType::AutoStart,
        error_control: ServiceErrorControl::Normal,
        executable_path: program(),
        launch_arguments: vec![COMMAND.into()],
        dependencies: Vec::new(),
        account_name: Some(ACCOUNT.into()),
        account_password: None,
    };
    let service = match open(ServiceAccess::ALL_ACCESS)? {
        Some(service) => service.change_config(&wanted).map(|()| service),
        None => manager(ServiceManagerAccess::CREATE_SERVICE)?.create_service(&wanted, ServiceAccess::ALL_ACCESS),
    };
    let service = service.map_err(failure("register"))?;
    let restart = ServiceAction { action_type: ServiceActionType::Restart, delay: Duration::from_secs(5) };
    let recovery = ServiceFailureActions {
        reset_period: ServiceFailureResetPeriod::After(Duration::from_secs(3600)),
        reboot_msg: None,
        command: None,
        actions: Some(vec![restart]),
    };
    service
        .set_description("Operates Hyper-V VMs for the users who installed deskglove.")
        .and_then(|()| service.update_failure_actions(recovery))
        .map_err(failure("set up"))?;
    // The service works without this setting, which only has a failed start repeated.
    if let Err(error) = service.set_failure_actions_on_non_crash_failures(true) {
        debug!(os_code = os_code(&error), "Windows will not repeat a failed start of the service");
    }
    let granted = developer.map(|developer| format!("(A;;RPWP;;;{developer})")).unwrap_or_default();
    let access = Descriptor::parse(&format!("{USUAL_ACCESS}{granted}"))?;
    // The service gives up all other privileges, or it could act in the name of whoever connects to it.
    let privileges = SERVICE_REQUIRED_PRIVILEGES_INFOW {
        pmszRequiredPrivileges: PWSTR(w!("SeChangeNotifyPrivilege\0").0.cast_mut()),
    };
    let (handle, part) = (SC_HANDLE(service.raw_handle()), SERVICE_CONFIG_REQUIRED_PRIVILEGES_INFO);
    // SAFETY: the handle is open, the descriptor and the list outlive the calls, and the list is only read.
    unsafe {
        SetServiceObjectSecurity(handle, DACL_SECURITY_INFORMATION, access.raw())
            .and_then(|()| ChangeServiceConfig2W(handle, part, Some((&raw const privileges).cast())))
    }
    // Wine has no privileges to take away.
    .or_else(|error| if error.code() == ERROR_INVALID_LEVEL.to_hresult() { Ok(()) } else { Err(error) })
    .or_fail("cannot set the service's rights")?;
    set_membership(HYPERV_ADMINISTRATORS, ACCOUNT_SID, true)
}

pub fn unregister() -> Result<()> {
    stop()?;
    let Some(service) = open(ServiceAccess::DELETE)? else { return Ok(()) };
    set_membership(HYPERV_ADMINISTRATORS, ACCOUNT_SID, false)?;
    if windows_registry::LOCAL_MACHINE.open(format!(r"{PROFILES}\{ACCOUNT_SID}")).is_ok() {
        // SAFETY: the text outlives the call.
        if let Err(error) = unsafe { DeleteProfileW(&HSTRING::from(ACCOUNT_SID), PCWSTR::null(), PCWSTR::null()) } {
            debug!(%error, "the profile of the service's account stays");
        }
    }
    service.delete().map_err(failure("remove"))
}

/// The function that starts the service's work. It returns once it is ready, and leaves the work to threads of its own.
static BEGIN: OnceLock<fn() -> Result<()>> = OnceLock::new();

windows_service::define_windows_service!(entry_point, service_main);

fn service_main(_: Vec<std::ffi::OsString>) {
    let (ask_to_stop, asked_to_stop) = sync_channel(1);
    let on_control = move |control| match control {
        ServiceControl::Stop | ServiceControl::Interrogate => {
            (control == ServiceControl::Stop).then(|| ask_to_stop.try_send(()));
            ServiceControlHandlerResult::NoError
        }
        _ => ServiceControlHandlerResult::NotImplemented,
    };
    let (Ok(manager), Some(begin)) = (service_control_handler::register(NAME, on_control), BEGIN.get()) else { return };
    let report = |current_state, controls_accepted, code| {
        manager.set_service_status(ServiceStatus {
            service_type: ServiceType::OWN_PROCESS,
            current_state,
            controls_accepted,
            exit_code: ServiceExitCode::Win32(code),
            checkpoint: 0,
            wait_hint: Duration::ZERO,
            process_id: None,
        })
    };
    let code = begin().err().map_or(0, |error| error.details.os_code.unwrap_or(1));
    if code != 0 {
        warn!(os_code = code, "the service could not start");
    }
    if code == 0 && report(ServiceState::Running, ServiceControlAccept::STOP, 0).is_ok() {
        debug!("the service runs");
        let _ = asked_to_stop.recv();
        debug!("the service was asked to stop");
    }
    let _ = report(ServiceState::Stopped, ServiceControlAccept::empty(), code as u32);
}

/// Runs this process as the service, and returns when the service is stopped.
pub fn run(begin: fn() -> Result<()>) -> Result<()> {
    let _ = BEGIN.set(begin);
    windows_service::service_dispatcher::start(NAME, entry_point).map_err(failure("run as"))
}
