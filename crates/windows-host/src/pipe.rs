//! The service's pipe. Only the users who installed deskglove may open it, and they check that it is the service's.

use crate::service;
use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result};
use deskglove_windows_base::os::OsContext;
pub use deskglove_windows_base::pipe::Connection;
use deskglove_windows_base::pipe::{await_caller, new_instance, open};
use deskglove_windows_base::security::{Descriptor, check_sid, own_sid};
use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::time::{Duration, Instant};
use windows::Win32::Storage::FileSystem::*;

pub const PATH: &str = r"\\.\pipe\deskglove-hyperv";
/// Users get only these rights, since the usual right to write would let them make further instances of the pipe.
const USER_RIGHTS: u32 = FILE_GENERIC_READ.0 | FILE_WRITE_DATA.0 | FILE_WRITE_ATTRIBUTES.0;
const BUSY_PATIENCE: Duration = Duration::from_secs(5);

/// Opens the pipe as a user, in such a way that the service cannot act in that user's name.
pub fn connect(timeout: Duration) -> Result<Connection> {
    let service = service::pid()?;
    let (file, holder) = match open(PATH, File::options().access_mode(USER_RIGHTS), BUSY_PATIENCE) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return Err(Error::new(Code::NotAllowed, "the deskglove service was installed for another user")
                .next(service::INSTALL_ADVICE));
        }
        opened => opened.doing("cannot reach the deskglove service")?,
    };
    if holder != service {
        return Err(Error::failed(format!("{PATH} belongs to process {holder}, not to the deskglove service")));
    }
    Ok(Connection { file, timeout: Some(timeout) })
}

pub struct Listener {
    access: Descriptor,
    /// One instance always exists, so that no one else can take the name.
    waiting: File,
}

impl Listener {
    pub fn for_users(users: &[String]) -> Result<Self> {
        let grant = |user: &String| check_sid(user).map(|()| format!("(A;;{USER_RIGHTS:#x};;;{user})"));
        let granted = users.iter().map(grant).collect::<Result<String>>()?;
        let access = Descriptor::parse(&format!("D:P(A;;GA;;;{}){granted}", own_sid()?))?;
        // The name stays taken until the callers of the service before this one have let go.
        let began = Instant::now();
        loop {
            match new_instance(PATH, &access, FILE_FLAG_FIRST_PIPE_INSTANCE) {
                Err(_) if began.elapsed() < BUSY_PATIENCE => std::thread::sleep(Duration::from_millis(50)),
                first => return Ok(Self { waiting: first?, access }),
            }
        }
    }

    pub fn accept(&mut self, timeout: Duration) -> Result<Connection> {
        let came = await_caller(&self.waiting, None);
        let file = std::mem::replace(&mut self.waiting, new_instance(PATH, &self.access, Default::default())?);
        came.or_fail("the caller left").map(|()| Connection { file, timeout: Some(timeout) })
    }
}
