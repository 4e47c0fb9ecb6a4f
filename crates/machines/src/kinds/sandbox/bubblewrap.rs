//! What an isolated sandbox sees of the host: its programs and their settings, read-only, and nothing else.

use super::settings::SandboxSettings;
use crate::folder::{Folder, remove_tree, state_folder};
use crate::grants::Grants;
use crate::programs::output_of;
use std::ffi::OsStr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

pub const PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/games";
const HOME: &str = "/home/sandbox";
const PROGRAM: &str = "/run/deskglove/deskglove";
/// This folder holds links to the programs that a project's interpreters add to the `PATH`.
const COMMANDS: &str = "/run/deskglove/bin";
/// A sandbox has its own of each of these. No mount may hide one, and none may lie in the first five.
const OWN_PLACES: [&str; 8] = ["/dev", "/proc", "/sys", "/run", HOME, "/etc", "/var/tmp", "/tmp/.X11-unix"];
/// The id that the real user is mapped to inside a user namespace.
const MAPPED_ID: u32 = 1000;
/// Root's sandboxes really run as `nobody`. If root were only mapped to another id, they would still own root's files.
pub const NOBODY: u32 = 65534;
/// The size of an empty folder that hides another.
const COVER_BYTES: &str = "65536";
const TEMPORARY_FOLDERS: &str = "tmp";
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_SOCKETS: usize = 500;
const SYSTEM: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys/devices/system/cpu",
    "/var/cache/fontconfig",
    "/var/lib/dbus",
    "/var/lib/libreoffice",
    "/var/spool/libreoffice",
];

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Whether every sandbox sees this path.
pub fn is_system(path: &Path) -> bool {
    let is_hidden = |home: PathBuf| is_below_the_system(&home) && path.starts_with(home);
    SYSTEM.iter().any(|system| path.starts_with(system)) && !std::env::home_dir().is_some_and(is_hidden)
}

fn is_below_the_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system) && path != Path::new(system))
}

/// Whether a mount or a link at this path would get in the way of the sandbox's own files.
pub fn is_reserved(path: &Path) -> bool {
    // Removable disks are mounted below /run, and are ordinary folders.
    let lies_in_one = OWN_PLACES[..5].iter().any(|own| path.starts_with(own)) && !path.starts_with("/run/media");
    lies_in_one || OWN_PLACES.iter().any(|own| Path::new(own).starts_with(path))
}

fn add<const N: usize>(command: &mut Command, args: [&dyn AsRef<OsStr>; N]) {
    command.args(args.map(AsRef::as_ref));
}

fn namespaces_and_system() -> Command {
    let mut command = Command::new(which::which("bwrap").unwrap_or_else(|_| "bwrap".into()));
    // The network is always unshared: the user's X display can be reached through its abstract sockets.
    command.args(["--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    command.args(["--hostname", "sandbox", "--new-session", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL"]);
    if is_root() {
        // The session needs these two capabilities to become `nobody`, and loses them by doing so.
        command.args(["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]);
    } else {
        command.args(["--unshare-user", "--uid", &MAPPED_ID.to_string(), "--gid", &MAPPED_ID.to_string()]);
    }
    for path in SYSTEM.map(Path::new) {
        make_parents(&mut command, path);
        match fs::read_link(path) {
            Ok(target) if path.parent() == Some(Path::new("/")) => add(&mut command, [&"--symlink", &target, &path]),
            _ => add(&mut command, [&"--ro-bind-try", &path, &path]),
        }
    }
    command.args(["--proc", "/proc", "--dev", "/dev", "--chdir", "/"]).env_clear().env("PATH", PATH);
    command
}

/// Left to itself, bubblewrap makes some parent folders readable by their owner alone.
fn make_parents(command: &mut Command, path: &Path) {
    if let Some(parent) = path.parent().filter(|parent| parent.parent().is_some()) {
        add(command, [&"--dir", &parent]);
    }
}

/// Runs `cp` where it sees only programs and the two folders, as `/from` and `/to`. So an app that slips out of a
/// freeze and swaps a folder for a link leads it nowhere.
pub fn confined_copy(from: &Path, to: &Path) -> Command {
    let mut command = Command::new(which::which("bwrap").unwrap_or_else(|_| "bwrap".into()));
    for path in ["/usr", "/bin", "/lib", "/lib64"] {
        command.args(["--ro-bind-try", path, path]);
    }
    add(&mut command, [&"--cap-drop", &"ALL", &"--ro-bind", &from, &"/from", &"--bind", &to, &"/to"]);
    for capability in ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"].into_iter().filter(|_| is_root()) {
        command.args(["--cap-add", &format!("CAP_{capability}")]);
    }
    // `cp` needs /proc to set modes.
    command.args(["--unshare-pid", "--proc", "/proc", "--die-with-parent", "--chdir", "/", "cp"]).env("PATH", PATH);
    command
}

/// A command that succeeds if this system lets us make the namespaces.
pub fn probe() -> Command {
    let mut command = namespaces_and_system();
    command.arg("true").stdin(Stdio::null());
    command
}

/// bubblewrap can limit the size of a tmpfs since its version 0.7, unless it is installed setuid.
pub fn can_size_tmpfs() -> bool {
    let mut command = namespaces_and_system();
    output_of(command.args(["--size", COVER_BYTES, "--tmpfs", "/tmp", "true"]), PROBE_TIMEOUT).is_ok()
}

/// If no size can be set, these folders lie on the disk, since an unlimited tmpfs could take half of the host's memory.
fn add_temporary_folders(command: &mut Command, folder: &Folder, size_mb: Option<u32>) -> io::Result<()> {
    remove_temporary_folders(folder);
    for (number, inside) in ["/tmp", "/var/tmp", "/dev/shm"].into_iter().enumerate() {
        if let Some(size_mb) = size_mb {
            command.args(["--perms", "1777", "--size", &(u64::from(size_mb) << 20).to_string(), "--tmpfs", inside]);
        } else {
            let outside = folder.path.join(TEMPORARY_FOLDERS).join(number.to_string());
            fs::create_dir_all(&outside)?;
            fs::set_permissions(&outside, fs::Permissions::from_mode(0o1777))?;
            add(command, [&"--bind", &outside, &inside]);
        }
    }
    Ok(())
}

/// The sandbox must be off.
pub fn remove_temporary_folders(folder: &Folder) {
    remove_tree(&folder.path.join(TEMPORARY_FOLDERS));
}

/// Runs `program`, whose arguments the caller adds, inside the sandbox.
pub fn command(folder: &Folder, settings: &SandboxSettings, grants: &Grants, program: &Path) -> io::Result<Command> {
    let mut command = namespaces_and_system();
    let sizes = can_size_tmpfs();
    tracing::debug!(can_size_tmpfs = sizes, is_root = is_root(), "isolating the sandbox with bubblewrap");
    add_temporary_folders(&mut command, folder, sizes.then_some(settings.tmp_mb))?;
    let cover = |command: &mut Command, path: &Path| {
        command.args(sizes.then_some(["--size", COVER_BYTES]).into_iter().flatten()).arg("--tmpfs").arg(path);
    };
    command.args(["--perms", "1777", "--dir", "/tmp/.X11-unix"]);
    // The user's home or our state may lie under a system folder such as /opt.
    let state = state_folder(&folder.path).canonicalize()?;
    let private = [std::env::home_dir(), Some(state.clone())];
    for path in private.into_iter().flatten().filter_map(|path| path.canonicalize().ok()) {
        if is_below_the_system(&path) {
            cover(&mut command, &path);
        }
    }
    replace_identity_files(&mut command, folder)?;
    if is_root() {
        std::os::unix::fs::lchown(folder.home(), Some(NOBODY), Some(NOBODY))?;
    }
    make_parents(&mut command, Path::new(HOME));
    add(&mut command, [&"--bind", &folder.home(), &HOME]);
    let mounts = settings.mounts.iter().chain(&grants.interpreters).chain(&grants.folders);
    let mounts = mounts.map(|mount| (mount.as_path(), mount.as_path()));
    for (source, target) in mounts.chain([(program, Path::new(PROGRAM))]) {
        make_parents(&mut command, target);
        add(&mut command, [&"--ro-bind", &source, &target]);
        // A mount must not show our state. A socket works on a read-only mount, and a keeper's socket can start any program.
        if let Ok(below) = state.strip_prefix(source.canonicalize()?) {
            cover(&mut command, &target.join(below));
        }
    }
    for file in grants.hidden.iter().filter(|file| file.exists()).chain(&sockets_in(grants, &state)?) {
        add(&mut command, [&"--ro-bind", &"/dev/null", &file]);
    }
    let commands = grants.commands.iter().filter_map(|path| Some((Path::new(COMMANDS).join(path.file_name()?), path)));
    for (link, target) in grants.links.iter().map(|(link, target)| (link.clone(), target)).chain(commands) {
        if !settings.mounts.iter().any(|mount| link.starts_with(mount)) {
            make_parents(&mut command, &link);
            add(&mut command, [&"--symlink", &target, &link]);
        }
    }
    if !grants.commands.is_empty() {
        command.env("PATH", format!("{COMMANDS}:{PATH}"));
    }
    // `/` and `/dev` lie in memory, so they are made read-only. The devices are mounts of their own, and stay writable.
    command.args(["--remount-ro", "/", "--remount-ro", "/dev"]).env("HOME", HOME).env("USER", "sandbox").arg(PROGRAM);
    Ok(command)
}

fn replace_identity_files(command: &mut Command, folder: &Folder) -> io::Result<()> {
    let id = if is_root() { NOBODY } else { MAPPED_ID };
    let files = [
        ("passwd", format!("root:x:0:0::/root:/bin/false\nsandbox:x:{id}:{id}::{HOME}:/bin/sh\n")),
        ("group", format!("root:x:0:\nsandbox:x:{id}:\n")),
        ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n".into()),
        ("resolv.conf", format!("nameserver {}\n", super::network::DNS_ADDRESS)),
    ];
    for (name, content) in files {
        // Where the host's file is a link, the replacement goes where that points.
        let Ok(target) = Path::new("/etc").join(name).canonicalize() else { continue };
        let source = folder.path.join(name);
        fs::write(&source, content)?;
        fs::set_permissions(&source, fs::Permissions::from_mode(0o644))?;
        make_parents(command, &target);
        add(command, [&"--ro-bind", &source, &target]);
    }
    Ok(())
}

/// Lists the sockets and pipes in the folders. Either would let the sandbox talk to a program of the host, even on a
/// read-only mount.
fn sockets_in(grants: &Grants, skipped: &Path) -> io::Result<Vec<PathBuf>> {
    let (began, mut folders, mut found) = (Instant::now(), Vec::from_iter(grants.folders.clone()), Vec::new());
    while let Some(folder) = folders.pop() {
        if began.elapsed() > SEARCH_TIMEOUT || found.len() > MAX_SOCKETS {
            return Err(io::Error::other("its mounts hold too many files or sockets; mount a smaller folder"));
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && entry.path() != skipped => folders.push(entry.path()),
                Ok(kind) if kind.is_socket() || kind.is_fifo() => found.push(entry.path()),
                _ => {}
            }
        }
    }
    Ok(found)
}
