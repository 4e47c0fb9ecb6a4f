//! RFB's opening messages: the version, the security type, the password's challenge and the screen's size.

use super::wire::{Wire, bad_message};
use des::Des;
use des::cipher::{BlockCipherEncrypt, KeyInit};
use deskglove_model::error::Cause;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Code, Error, Result};

const SECURITY_NONE: u8 = 1;
const SECURITY_VNC_AUTH: u8 = 2;
/// Apple's own sign-in with a user name, which is all that a Mac offers by default.
const SECURITY_APPLE: u8 = 30;
/// The limit for a desktop's name, and for the reason of a refusal.
const MAX_TEXT_BYTES: usize = 4096;
const SHOWN_REASON_CHARS: usize = 200;
const PIXEL_FORMAT_BYTES: usize = 16;
/// This flag leaves the server's other viewers connected.
const SHARED: u8 = 1;

/// Reads the server's greeting, and returns the minor version to speak: 3, 7 or 8.
fn minor_version(greeting: &[u8]) -> Option<u8> {
    let (major, minor) = str::from_utf8(greeting).ok()?.strip_prefix("RFB ")?.strip_suffix('\n')?.split_once('.')?;
    match (major.parse::<u16>().ok()?, minor.parse::<u16>().ok()?) {
        (..3, _) => None,
        (3, ..7) => Some(3),
        (3, 7) => Some(7),
        // A Mac announces 3.889, and RealVNC 4 or 5.
        _ => Some(8),
    }
}

/// VNC's DES key is the password's first 8 bytes, each with its bits in reverse order.
fn response_to(mut challenge: [u8; 16], password: &str) -> [u8; 16] {
    let key: [u8; 8] = std::array::from_fn(|at| password.as_bytes().get(at).map_or(0, |byte| byte.reverse_bits()));
    let cipher = Des::new(&key.into());
    for block in challenge.as_chunks_mut::<8>().0 {
        cipher.encrypt_block(block.into());
    }
    challenge
}

fn unsupported(offered: &[u8]) -> Error {
    let reason = format!(
        "the VNC server offers the security types {offered:?}, and only None (1) and VncAuth (2) are supported"
    );
    Error::new(Code::Unsupported, reason).next(match offered.contains(&SECURITY_APPLE) {
        true => "ask the user to switch on \"VNC viewers may control screen with password\" in the Mac's Screen Sharing settings",
        false => "ask the user to allow the security type VncAuth on the server, and to reach it through an SSH tunnel",
    })
}

/// A connection whose version and security type are agreed.
pub struct Handshake {
    wire: Wire,
    minor: u8,
    pub needs_password: bool,
}

impl Handshake {
    pub async fn begin(mut wire: Wire) -> Result<Self> {
        let advice = "ask the user to check that the address in the config is that of a VNC server, and that it runs";
        let greeting: [u8; 12] = wire.read_array().await.map_err(|error| {
            Error { reason: format!("the port is open, but no greeting came: {}", error.reason), ..error }.next(advice)
        })?;
        let minor = minor_version(&greeting).ok_or_else(|| {
            Error::failed("the program at that address is no VNC server").because(Cause::BadMessage).next(advice)
        })?;
        wire.write(format!("RFB 003.00{minor}\n").as_bytes()).await?;
        let mut handshake = Self { wire, minor, needs_password: false };
        let offered = handshake.read_security_types().await?;
        if offered.is_empty() {
            return Err(handshake.read_refusal().await);
        }
        let chosen = [SECURITY_NONE, SECURITY_VNC_AUTH].into_iter().find(|known| offered.contains(known));
        let chosen = chosen.ok_or_else(|| unsupported(&offered))?;
        if minor > 3 {
            handshake.wire.write(&[chosen]).await?;
        }
        Ok(Self { needs_password: chosen == SECURITY_VNC_AUTH, ..handshake })
    }

    async fn read_security_types(&mut self) -> Result<Vec<u8>> {
        if self.minor == 3 {
            return match u8::try_from(self.wire.read_u32().await?) {
                Ok(0) => Ok(Vec::new()),
                Ok(only) => Ok(vec![only]),
                Err(_) => Err(bad_message("a security type that does not exist")),
            };
        }
        let [count] = self.wire.read_array().await?;
        let mut offered = vec![0; count.into()];
        self.wire.read_exact(&mut offered).await?;
        Ok(offered)
    }

    async fn read_reason(&mut self) -> Result<String> {
        let mut reason = vec![0; self.wire.read_length("a reason", MAX_TEXT_BYTES).await?];
        self.wire.read_exact(&mut reason).await?;
        Ok(quoted(prefix(&String::from_utf8_lossy(&reason), SHOWN_REASON_CHARS)))
    }

    async fn read_refusal(&mut self) -> Error {
        match self.read_reason().await {
            Ok(reason) => Error::failed(format!("the VNC server turned the connection away, saying {reason}")).next(
                "wait a minute, since a server blocks a host after failed logins; then ask the user to read its log",
            ),
            Err(error) => error,
        }
    }

    /// Answers the server's challenge. A password that it rejects gives [`Code::NotAllowed`].
    pub async fn authenticate(&mut self, password: &str) -> Result<()> {
        // The keyring may have taken long, which is not the server's fault.
        self.wire.begin_exchange();
        let challenge = self.wire.read_array().await?;
        self.wire.write(&response_to(challenge, password)).await?;
        if self.wire.read_u32().await? == 0 {
            return Ok(());
        }
        let reason = if self.minor == 8 { self.read_reason().await.ok() } else { None };
        let saying = reason.map(|reason| format!(", saying {reason}")).unwrap_or_default();
        Err(Error::new(Code::NotAllowed, format!("the VNC server rejected the stored password{saying}")))
    }

    /// Joins the server's session, and returns the width and height of its screen.
    pub async fn finish(mut self) -> Result<(Wire, (u16, u16))> {
        if !self.needs_password && self.minor == 8 && self.wire.read_u32().await? != 0 {
            return Err(self.read_refusal().await);
        }
        let mut wire = self.wire;
        wire.begin_exchange();
        wire.write(&[SHARED]).await?;
        let size = (wire.read_u16().await?, wire.read_u16().await?);
        wire.skip(PIXEL_FORMAT_BYTES).await?;
        let name = wire.read_length("a name", MAX_TEXT_BYTES).await?;
        wire.skip(name).await?;
        Ok((wire, size))
    }
}
