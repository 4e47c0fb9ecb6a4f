//! Gives a sandbox the outside network through slirp4netns, with the host's loopback closed.

use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use deskglove_platform::linux::namespace::owning_user_namespace;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

pub const DNS_ADDRESS: &str = "10.0.2.3";
const START_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Network {
    helper: Child,
    /// The helper ends when this closes, so it cannot outlive a keeper that is killed.
    _lifeline: UnixStream,
}

impl Network {
    /// `member` is the id of any process inside the sandbox.
    pub fn attach(member: u32, log: OwnedFd) -> Result<Self> {
        let namespace = format!("/proc/{member}/ns/net");
        let mut command = Command::new("slirp4netns");
        command.args([
            "--configure",
            "--mtu=65520",
            "--disable-host-loopback",
            "--exit-fd=0",
            "--ready-fd=1",
            "--netns-type=path",
        ]);
        let owner = File::open(&namespace).and_then(|namespace| owning_user_namespace(namespace.as_fd()));
        let owner = owner.doing("cannot open the sandbox's network namespace")?;
        if !super::bubblewrap::is_root() {
            command.arg(format!("--userns-path=/proc/{}/fd/{}", std::process::id(), owner.as_raw_fd()));
        }
        let (mut lifeline, theirs) = UnixStream::pair().doing("cannot make a socket")?;
        let ready = theirs.try_clone().doing("cannot share a socket")?;
        command.args([&namespace, "tap0"]).stdin(OwnedFd::from(theirs)).stdout(OwnedFd::from(ready)).stderr(log);
        let helper = command.spawn().doing("cannot start slirp4netns")?;
        tracing::debug!(pid = helper.id(), "started slirp4netns");
        drop(command);
        let ready = lifeline.set_read_timeout(Some(START_TIMEOUT)).and_then(|()| lifeline.read_exact(&mut [0]));
        let network = Self { helper, _lifeline: lifeline };
        ready.map(|()| network).map_err(|_| Error::failed("slirp4netns could not give the sandbox a network"))
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let _ = self.helper.kill().and_then(|()| self.helper.wait());
    }
}
