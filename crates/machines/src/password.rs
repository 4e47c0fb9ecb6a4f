//! The passwords that unlock VMs and open VNC servers, in the system's keyring.

use deskglove_model::{Error, Result};
use keyring_core::Entry;
use keyring_core::api::CredentialStoreApi;
use std::sync::mpsc::sync_channel;
use std::time::Duration;
#[cfg(windows)]
use windows_native_keyring_store::Store;
#[cfg(target_os = "linux")]
use zbus_secret_service_keyring_store::Store;

const SERVICE: &str = "deskglove";
/// The wait is long because a locked keyring first asks its user for a password.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs `work` on the VM's entry in the keyring. Returns `None` if the keyring has no password for that VM.
fn with_entry<T: Send + 'static>(
    vm: &str,
    work: impl FnOnce(Entry) -> keyring_core::Result<T> + Send + 'static,
) -> Result<Option<T>> {
    let ((sender, receiver), vm) = (sync_channel(1), vm.to_lowercase());
    std::thread::spawn(move || {
        sender.send(Store::new().and_then(|store| store.build(SERVICE, &vm, None)).and_then(work))
    });
    let cause = match receiver.recv_timeout(TIMEOUT) {
        Ok(Ok(outcome)) => return Ok(Some(outcome)),
        Ok(Err(keyring_core::Error::NoEntry)) => return Ok(None),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it does not answer".into(),
    };
    Err(Error::failed(format!("the keyring cannot be used: {cause}"))
        .next("ask the user to start and unlock a keyring, such as GNOME Keyring or KWallet"))
}

pub fn get(vm: &str) -> Result<Option<String>> {
    with_entry(vm, |entry| entry.get_password())
}

pub fn set(vm: &str, password: String) -> Result<()> {
    if password.is_empty() || !password.chars().all(|character| matches!(character, ' '..='~')) {
        return Err(Error::invalid(
            "the password",
            "must be printable ASCII and not empty, since neither a VM's keyboard nor VNC defines other characters",
        ));
    }
    with_entry(vm, move |entry| entry.set_password(&password))?
        .ok_or_else(|| Error::failed("the keyring did not keep it"))
}

/// Removes the password, and returns whether there was one.
pub fn clear(vm: &str) -> Result<bool> {
    Ok(with_entry(vm, |entry| entry.delete_credential())?.is_some())
}
