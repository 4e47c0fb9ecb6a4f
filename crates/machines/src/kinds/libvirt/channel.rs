//! The agent's port as a stream of libvirt's own protocol. virsh cannot open one, and the port's socket lies on the
//! VM's host, where only root may use it.

use crate::hypervisor::Duplex;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::port;
use deskglove_model::{Code, Error, Result};
use std::io::{self, BufRead, Cursor, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const PROGRAM: u32 = 0x2000_8086;
const CONNECT_OPEN: u32 = 1;
const AUTH_LIST: u32 = 66;
const AUTH_POLKIT: u32 = 70;
const DOMAIN_OPEN_CHANNEL: u32 = 296;
const USES_POLKIT: [u8; 4] = 2u32.to_be_bytes();
/// This flag takes the channel over from a keeper that has died.
const FORCE: u32 = 1;
const CALL: u32 = 0;
const STREAM: u32 = 3;
const OK: u32 = 0;
const ERROR: u32 = 1;
const CONTINUE: u32 = 2;
const HEADER_BYTES: usize = 28;
const MAX_PACKET_BYTES: usize = 32 << 20;
const MAX_SENT_BYTES: usize = 128 << 10;

/// `driver[+transport]://[user@][host][:port]/path[?parameters]`
struct Uri<'a> {
    transport: &'a str,
    authority: &'a str,
    /// The URI as the daemon on that host knows it, without transport and host.
    local: String,
    query: &'a str,
}

impl<'a> Uri<'a> {
    fn parse(uri: &'a str) -> Option<Self> {
        let (scheme, rest) = uri.split_once("://")?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/')?;
        let (driver, transport) =
            scheme.split_once('+').unwrap_or((scheme, if authority.is_empty() { "unix" } else { "tls" }));
        Some(Self { transport, authority, local: format!("{driver}:///{path}"), query })
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let value = self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(percent_encoding::percent_decode_str(value).decode_utf8_lossy().into())
    }

    fn socket(&self) -> PathBuf {
        let own = std::env::var_os("XDG_RUNTIME_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let folder = own.filter(|_| self.local.ends_with("/session")).unwrap_or("/run".into()).join("libvirt");
        let modular = Some(folder.join("virtqemud-sock")).filter(|socket| Path::exists(socket));
        self.parameter("socket").map(PathBuf::from).or(modular).unwrap_or(folder.join("libvirt-sock"))
    }

    /// Reaches the remote daemon's socket in the same way as libvirt's own client.
    fn through_ssh(&self) -> io::Result<UnixStream> {
        let shell_word = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
        let netcat = |socket: &str| {
            format!("{} -U {}", shell_word(&self.parameter("netcat").unwrap_or("nc".into())), shell_word(socket))
        };
        let remote = self.parameter("socket").map_or_else(
            || {
                format!(
                    "if command -v virt-ssh-helper >/dev/null; then virt-ssh-helper {}; else {}; fi",
                    shell_word(&self.local),
                    netcat("/run/libvirt/libvirt-sock")
                )
            },
            |socket| netcat(&socket),
        );
        let mut ssh = Command::new(self.parameter("command").unwrap_or("ssh".into()));
        ssh.args(["-T", "-e", "none", "-o", "BatchMode=yes"])
            .args(self.parameter("keyfile").iter().flat_map(|file| ["-i", file]));
        ssh.args(
            self.parameter("no_verify")
                .filter(|flag| flag != "0")
                .iter()
                .flat_map(|_| ["-o", "StrictHostKeyChecking=no"]),
        );
        ssh.args(["--", &format!("ssh://{}", self.authority), &format!("sh -c {}", shell_word(&remote))]);
        let (ours, theirs) = UnixStream::pair()?;
        let mut child = ssh
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        std::thread::spawn(move || child.wait());
        Ok(ours)
    }
}

fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u32).to_be_bytes(), text.as_bytes(), &[0; 3][..text.len().wrapping_neg() % 4]].concat()
}

fn present(value: &str) -> Vec<u8> {
    [&1u32.to_be_bytes()[..], &text(value)].concat()
}

/// Each procedure is called once, so its number serves as the serial too.
fn send(mut stream: impl Write, procedure: u32, kind: u32, status: u32, body: &[u8]) -> io::Result<()> {
    let header = [(HEADER_BYTES + body.len()) as u32, PROGRAM, 1, procedure, kind, procedure, status];
    stream.write_all(&[header.map(u32::to_be_bytes).as_flattened(), body].concat())
}

fn receive(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut header = [[0; 4]; HEADER_BYTES / 4];
    stream.read_exact(header.as_flattened_mut())?;
    let [length, .., status] = header.map(u32::from_be_bytes);
    let length = (length as usize).checked_sub(HEADER_BYTES).filter(|length| *length <= MAX_PACKET_BYTES);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stream.read_exact(&mut body)?;
    if status == ERROR {
        // The body of an error holds its code, its origin, and then its message.
        let message = body
            .get(12..)
            .and_then(<[u8]>::split_first_chunk)
            .and_then(|(length, rest)| rest.get(..u32::from_be_bytes(*length) as usize));
        return Err(io::Error::other(String::from_utf8_lossy(message.unwrap_or_default())));
    }
    Ok(body)
}

struct Incoming(Box<dyn Read + Send>, Cursor<Vec<u8>>);

impl Read for Incoming {
    /// A packet without a body ends the stream.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.fill_buf()?.is_empty() {
            self.1 = Cursor::new(receive(&mut self.0)?);
        }
        self.1.read(buffer)
    }
}

struct Outgoing(Box<dyn Write + Send>);

impl Write for Outgoing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MAX_SENT_BYTES)];
        send(&mut self.0, DOMAIN_OPEN_CHANNEL, STREAM, CONTINUE, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn open(uri: &str, domain: &str, uuid: &str) -> Result<Duplex> {
    let uri = Uri::parse(uri).filter(|uri| ["unix", "ssh"].contains(&uri.transport)).ok_or_else(|| {
        Error::new(Code::AgentRequired, "the agent can be reached only through a local URI or one with +ssh")
            .next("use the console, or ask the user to change `uri` in the config")
    })?;
    let uuid = u128::from_str_radix(&uuid.replace('-', ""), 16).map_err(|_| Error::failed("libvirt gave no UUID"))?;
    tracing::debug!(transport = uri.transport, "opening the agent's channel through libvirt");
    let connect = || {
        let stream = if uri.transport == "ssh" { uri.through_ssh() } else { UnixStream::connect(uri.socket()) }?;
        stream.set_read_timeout(Some(super::virsh::USUAL_TIMEOUT))?;
        let call = |procedure, body: &[u8]| send(&stream, procedure, CALL, OK, body).and_then(|()| receive(&stream));
        if call(AUTH_LIST, &[])?.get(4..8) == Some(&USES_POLKIT) {
            call(AUTH_POLKIT, &[])?;
        }
        call(CONNECT_OPEN, &[present(&uri.local), vec![0; 4]].concat())?;
        call(
            DOMAIN_OPEN_CHANNEL,
            &[&text(domain)[..], &uuid.to_be_bytes(), &[0; 4], &present(port::NAME), &FORCE.to_be_bytes()].concat(),
        )?;
        stream.set_read_timeout(None).map(|()| Duplex::over_unix(stream))
    };
    let Duplex { reader, writer, closer } = connect()
        .doing("cannot open the agent's channel")
        .map_err(|error| Error { code: Code::AgentRequired, ..error })?;
    Ok(Duplex { reader: Box::new(Incoming(reader, Cursor::default())), writer: Box::new(Outgoing(writer)), closer })
}
