//! The part of an installation that takes an administrator. Each step may be repeated.

use crate::{NAME, folder, program, service};
use deskglove_model::Result;
use deskglove_model::error::IoContext;
use deskglove_windows_base::folders::remove_folder;
use deskglove_windows_base::hyperv_socket::SERVICE_ID;
use deskglove_windows_base::os::OsContext;
use deskglove_windows_base::security::{Descriptor, check_sid};
use std::fs;
use std::path::Path;
use windows_registry::LOCAL_MACHINE;

/// This key lists the program among the installed apps, and holds who may use the service.
const ENTRY: &str = r"SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall\deskglove";
const SOCKETS: &str = r"SOFTWARE\Microsoft\Windows NT\CurrentVersion\Virtualization\GuestCommunicationServices";

fn socket_key() -> String {
    format!(r"{SOCKETS}\{SERVICE_ID:?}")
}

pub fn is_socket_registered() -> bool {
    LOCAL_MACHINE.open(socket_key()).is_ok()
}

/// Lists the SIDs of the users who may use the service.
pub fn users() -> Vec<String> {
    let listed = LOCAL_MACHINE.open(ENTRY).and_then(|entry| entry.get_string("Users")).unwrap_or_default();
    listed.split_whitespace().map(Into::into).collect()
}

/// Returns the SID of the user who may replace the program.
pub fn developer() -> Option<String> {
    LOCAL_MACHINE.open(ENTRY).and_then(|entry| entry.get_string("Developer")).ok().filter(|sid| !sid.is_empty())
}

pub fn is_installed() -> bool {
    folder().exists() || LOCAL_MACHINE.open(ENTRY).is_ok() || is_socket_registered() || service::exists()
}

fn own_program() -> Result<Vec<u8>> {
    std::env::current_exe().and_then(fs::read).doing("cannot read this program's file")
}

/// Renames the installed program, which may be running. Only an administrator can have a file deleted at the next
/// restart, so a file that is in use stays in the folder until a later build removes it.
fn retire_program() -> Result<()> {
    if program().exists() {
        let retired = program().with_extension(format!("{:08x}.old", fastrand::u32(..)));
        fs::rename(program(), retired).doing("cannot move the installed program aside")?;
    }
    let files = fs::read_dir(folder()).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|end| end == "old")).for_each(|file| _ = fs::remove_file(file));
    Ok(())
}

/// Stops the service, and installs `own` as its program.
fn put_program(own: Vec<u8>) -> Result<()> {
    if fs::read(program()).is_ok_and(|installed| installed == own) {
        return service::stop();
    }
    // The file is written anew, since a copy would bring along Windows' mark that it came from the web.
    let new = program().with_extension("new");
    fs::create_dir_all(folder()).and_then(|()| fs::write(&new, own)).doing(format_args!("cannot write {new:?}"))?;
    service::stop().and_then(|()| retire_program()).inspect_err(|_| _ = fs::remove_file(&new))?;
    fs::rename(new, program()).doing("cannot put the program in place")
}

/// Replaces the installed program with this one, which a developer may do without elevation.
pub fn replace_program() -> Result<()> {
    put_program(own_program()?).and_then(|()| service::start())
}

pub fn install(user: &str, is_developer: bool) -> Result<()> {
    check_sid(user)?;
    let own = own_program()?;
    // A developer owns the files that they put in the folder, and would keep the right to change them. So those files
    // go first.
    if developer().is_some() {
        service::stop().and_then(|()| remove_folder(&folder()))?;
    }
    put_program(own)?;
    let developer = is_developer.then_some(user);
    let granted = developer.map(|sid| format!("(A;OICI;0x1301bf;;;{sid})")).unwrap_or_default();
    Descriptor::parse(&format!("D:(A;OICI;FA;;;BA){granted}"))?.add_to_folder(&folder())?;

    let users: Vec<_> = users().into_iter().filter(|known| known != user).chain([user.into()]).collect();
    let values = [
        ("DisplayName", NAME),
        ("DisplayVersion", env!("CARGO_PKG_VERSION")),
        ("InstallLocation", &folder().display().to_string()),
        ("UninstallString", &format!("\"{}\" uninstall", program().display())),
        ("Users", &users.join(" ")),
        ("Developer", developer.unwrap_or_default()),
    ];
    let entry = LOCAL_MACHINE.create(ENTRY).or_fail("cannot list deskglove among the apps")?;
    (values.iter().try_for_each(|(name, value)| entry.set_string(name, value)))
        .and_then(|()| ["NoModify", "NoRepair"].iter().try_for_each(|name| entry.set_u32(name, 1)))
        .and_then(|()| LOCAL_MACHINE.create(socket_key())?.set_string("ElementName", NAME))
        .or_fail("cannot write the registry")?;
    service::register(developer).and_then(|()| service::start())
}

pub fn uninstall() -> Result<()> {
    service::unregister()?;
    for key in [socket_key(), ENTRY.into()].iter().filter(|key| LOCAL_MACHINE.open(key).is_ok()) {
        LOCAL_MACHINE.remove_tree(key).or_fail(format_args!(r"cannot remove HKLM\{key}"))?;
    }
    // Where Hyper-V is not enabled, registering the socket made its two parent keys, so they go too if they are empty.
    let is_empty = |key: windows_registry::Key| {
        key.keys().is_ok_and(|keys| keys.count() == 0) && key.values().is_ok_and(|values| values.count() == 0)
    };
    for key in Path::new(SOCKETS).ancestors().take(2).map(Path::to_string_lossy) {
        LOCAL_MACHINE.open(&key).is_ok_and(is_empty).then(|| LOCAL_MACHINE.remove_tree(&key));
    }
    remove_folder(&folder())
}
