//! How a user's own programs find that user's server. The server writes its address and its token to files that only
//! the user can read.

use anyhow::{Context, Result, ensure};
use deskglove_machines::paths::{Paths, make_private_folder};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

const FORMAT_VERSION: u32 = 1;
const ADDRESS_FILE: &str = "serve.json";
const LOCK_FILE: &str = "serve.lock";
const TOKEN_FILE: &str = "token";
/// A client that checks whether a server runs holds the lock for a moment, so a starting server waits this long for it.
const LOCK_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub struct Address {
    format_version: u32,
    pub mcp: String,
    pub token: String,
    /// A caller who sends this has shown that it can read the user's files, and so may name a host dir of its own.
    pub key: String,
    pub pid: u32,
}

/// This process is the user's server until its registration is dropped.
pub struct Registration {
    file: PathBuf,
    _lock: File,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

fn random_secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    Ok(hex::encode(bytes))
}

/// Writes a temporary file, since `tempfile` makes those readable by their owner alone.
fn private_file(paths: &Paths, content: &[u8]) -> Result<NamedTempFile> {
    let mut file =
        NamedTempFile::new_in(&paths.state).with_context(|| format!("cannot write in {}", paths.state.display()))?;
    file.write_all(content)?;
    Ok(file)
}

fn token_from_environment() -> Option<String> {
    std::env::var("DESKGLOVE_TOKEN").ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn token(paths: &Paths) -> Result<String> {
    let token = match token_from_environment() {
        Some(token) => token,
        None => {
            let path = paths.state.join(TOKEN_FILE);
            let _ = private_file(paths, random_secret()?.as_bytes())?.persist_noclobber(&path);
            #[cfg(unix)]
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned()
        }
    };
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the token in DESKGLOVE_TOKEN or {} must be ASCII without spaces",
        paths.state.join(TOKEN_FILE).display()
    );
    Ok(token)
}

impl Address {
    pub fn new(paths: &Paths, port: u16) -> Result<Self> {
        make_private_folder(&paths.state)?;
        let (mcp, pid) = (format!("http://127.0.0.1:{port}/mcp"), std::process::id());
        Ok(Self { format_version: FORMAT_VERSION, mcp, token: token(paths)?, key: random_secret()?, pid })
    }

    /// Returns the viewer's address. The token follows `#`, since a browser does not send that part to any server.
    pub fn viewer(&self) -> String {
        let escape =
            |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("%{byte:02X}") };
        format!("{}#token={}", self.mcp.trim_end_matches("mcp"), self.token.bytes().map(escape).collect::<String>())
    }

    /// Makes this process the server that `deskglove call` uses. Returns `None` if another process already is.
    pub fn register(&self, paths: &Paths) -> Result<Option<Registration>> {
        let lock = File::options().write(true).create(true).truncate(false).open(paths.state.join(LOCK_FILE))?;
        let began = Instant::now();
        while lock.try_lock().is_err() {
            if began.elapsed() > LOCK_TIMEOUT {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let file = paths.state.join(ADDRESS_FILE);
        private_file(paths, &serde_json::to_vec(self)?)?.persist(&file)?;
        Ok(Some(Registration { file, _lock: lock }))
    }

    /// Reads the registered address. A dead server's address is ignored, since anyone may listen on its port by now.
    pub fn of_running_server(paths: &Paths) -> Option<Self> {
        if !deskglove_files::is_locked(&paths.state.join(LOCK_FILE)) {
            return None;
        }
        serde_json::from_slice(&fs::read(paths.state.join(ADDRESS_FILE)).ok()?).ok()
    }
}
