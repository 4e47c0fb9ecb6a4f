//! System packages and Python tools.

use crate::{command, conda, output_of, root, run, timing};
use anyhow::{Context, Result, bail};
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Packages {
    purpose: &'static str,
    pub debian: &'static str,
}

pub const SANDBOX: Packages = Packages {
    purpose: "a sandbox desktop",
    debian: "bubblewrap xvfb openbox dbus at-spi2-core slirp4netns fonts-dejavu-core",
};
pub const DEMO: Packages = Packages {
    purpose: "the demo",
    debian: "mousepad adwaita-icon-theme librsvg2-common fonts-noto-cjk fonts-noto-color-emoji",
};
pub const PEERS: Packages = Packages {
    purpose: "the benchmark's peers",
    debian: "gir1.2-atspi-2.0 python3-venv wmctrl x11-utils x11-xserver-utils xdotool",
};
pub const BROWSER: Packages = Packages { purpose: "the viewer's tests", debian: "chromium" };
pub const TESTS: Packages = Packages {
    purpose: "the tests",
    debian: "chromium featherpad galculator gtk-3-examples gtk-4-examples libreoffice-calc libreoffice-gtk3 \
             gir1.2-adw-1 gir1.2-gtk-3.0 gir1.2-gtk-4.0 python3-gi python3-pyatspi python3-pyqt5 python3-tk python3-xlib \
             gsettings-desktop-schemas iproute2 libglib2.0-bin shared-mime-info x11-xkb-utils \
             dunst libwrap0 openssh-client openssl strace sudo xclip \
             i3-wm icewm xfwm4 ibus ibus-gtk3 ibus-hangul fcitx5 fcitx5-hangul fcitx5-modules \
             default-jdk libatk-wrapper-java libatk-wrapper-java-jni libatk-adaptor libgail-common firefox-esr \
             python3-pyqt6 qt6-qpa-plugins xfe gir1.2-ayatanaappindicator3-0.1 \
             gnome-keyring tigervnc-standalone-server tigervnc-tools x11vnc x11-utils x11-xserver-utils xterm nano",
};
pub const BIG_APPS: Packages =
    Packages { purpose: "the full tests", debian: "gimp libreoffice-impress libreoffice-writer vlc vlc-plugin-qt" };
pub const SCENARIOS: Packages = Packages {
    purpose: "the scenarios",
    debian: "drawing file gimp gnome-calculator gnome-text-editor keepassxc libreoffice-impress libreoffice-writer \
             thunar unzip vlc xfce4-terminal",
};
pub const AUDIT: Packages = Packages {
    purpose: "the audit's galleries",
    debian: "adwaita-icon-theme chromium default-jdk firefox-esr gir1.2-gtk-3.0 gir1.2-gtk-4.0 libatk-wrapper-java \
             libatk-wrapper-java-jni librsvg2-common python3-gi python3-pyqt5 python3-pyqt6 qt6-qpa-plugins x11-utils \
             python3-tk",
};
pub const EXAMPLES: Packages = Packages {
    purpose: "the examples",
    debian: "chromium python3-venv libegl1 libgl1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 \
             libxkbcommon-x11-0",
};
pub const UNPACKING: Packages =
    Packages { purpose: "unpacking another Debian", debian: "debian-archive-keyring mmdebstrap" };
pub const WAYLAND: Packages =
    Packages { purpose: "the Wayland tests", debian: "sway swaylock xwayland qtwayland5 mutter pipewire wireplumber" };
pub const MINGW: Packages =
    Packages { purpose: "the Windows build", debian: "gcc-mingw-w64-x86-64-win32 gcc-mingw-w64-i686-win32" };
pub const WINE: Packages = Packages { purpose: "Wine", debian: "bubblewrap debian-archive-keyring mmdebstrap xvfb" };
pub const VM: Packages = Packages {
    purpose: "VMs",
    debian: "qemu-system-x86 qemu-utils ovmf mmdebstrap debian-archive-keyring e2fsprogs fakeroot uidmap \
             libvirt-clients libvirt-daemon libvirt-daemon-driver-qemu gnome-keyring netcat-openbsd openssh-client libwrap0",
};
pub const CLUSTER: Packages =
    Packages { purpose: "the test node", debian: "mmdebstrap debian-archive-keyring iproute2 openssl procps" };
const PYTHON: Packages = Packages { purpose: "the Python tools", debian: "python3-venv" };

pub fn is_root() -> bool {
    output_of(&mut command("id", &["-u"])).is_ok_and(|id| id.trim() == "0")
}

fn installed_packages() -> Result<HashSet<String>> {
    let listed = output_of(&mut command("dpkg-query", &["--show", "--showformat=${db:Status-Status} ${Package}\n"]))?;
    Ok(listed.lines().filter_map(|line| line.strip_prefix("installed ")).map(str::to_owned).collect())
}

pub fn as_root() -> Command {
    if is_root() { command("env", &[]) } else { command("sudo", &["env"]) }
}

fn apt(args: &[&str]) -> Command {
    let mut apt = as_root();
    apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "Dpkg::Use-Pty=0"]).args(args);
    apt
}

pub fn install(groups: &[Packages]) -> Result<()> {
    if !cfg!(target_os = "linux") {
        bail!("this command needs Linux");
    }
    if which::which("apt-get").is_err() {
        eprintln!(
            "Only Debian and Ubuntu are set up automatically. Going on, in case these or their equivalents are installed:"
        );
        groups.iter().for_each(|group| eprintln!("  for {}: {}", group.purpose, group.debian));
        return Ok(());
    }
    let (installed, mut missing) = (installed_packages()?, Vec::new());
    for group in groups {
        let lacking: Vec<_> = group.debian.split_whitespace().filter(|package| !installed.contains(*package)).collect();
        if !lacking.is_empty() {
            eprintln!("Installing with apt-get, for {}: {}", group.purpose, lacking.join(" "));
        }
        missing.extend(lacking);
    }
    if missing.is_empty() {
        return Ok(());
    }
    timing::step("set-up: apt-get", || install_missing(&missing))
}

fn install_missing(missing: &[&str]) -> Result<()> {
    run(&mut apt(&["update"]))?;
    // QEMU removes a qemu-utils of another version, which must then be installed again.
    let needs_its_tools = missing.contains(&"qemu-system-x86") && !missing.contains(&"qemu-utils");
    run(apt(&["install", "--yes", "--no-install-recommends"]).args(missing))?;
    if needs_its_tools && !installed_packages()?.contains("qemu-utils") {
        run(&mut apt(&["install", "--yes", "--no-install-recommends", "qemu-utils"]))?;
    }
    Ok(())
}

/// Outside the checkout, so that a fresh clone reuses it.
pub fn cache_folder() -> Result<PathBuf> {
    let base =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.context("neither XDG_CACHE_HOME nor HOME is set")?.join("deskglove-dev"))
}

/// Has `make` fill a folder of the cache, unless it has done so to the end, and by the same recipe.
pub fn once(folder: &Path, recipe: &str, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut stamp = folder.as_os_str().to_owned();
    stamp.push(".recipe");
    std::fs::create_dir_all(folder.parent().unwrap_or(folder))?;
    // Another command that needs the folder waits here, rather than removing what this one has half made.
    let lock = File::create(Path::new(&stamp).with_extension("lock"))?;
    lock.lock()?;
    if folder.exists() {
        if std::fs::read_to_string(&stamp).is_ok_and(|made| made == recipe) {
            return Ok(());
        }
        std::fs::remove_dir_all(folder).with_context(|| format!("remove the outdated {}", folder.display()))?;
    }
    std::fs::write(&stamp, "")?;
    let name = folder.strip_prefix(cache_folder()?).unwrap_or(folder);
    timing::step(&format!("set-up: {}", name.display()), make)?;
    Ok(std::fs::write(stamp, recipe)?)
}

/// The text of these files of the checkout.
pub fn recipe_of(files: &[&str]) -> Result<String> {
    Ok(files.iter().map(|file| std::fs::read_to_string(root().join(file))).collect::<Result<_, _>>()?)
}

/// A Python with everything in `tests/requirements.txt`.
pub fn python() -> Result<PathBuf> {
    let folder = cache_folder()?.join("venv");
    let python = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let wanted = std::fs::read_to_string(root().join("tests/requirements.txt"))?;
    once(&folder, &wanted, || {
        if !cfg!(windows) {
            install(&[PYTHON])?;
        }
        eprintln!(
            "Installing with pip, into {}: {}",
            folder.display(),
            wanted.split_whitespace().collect::<Vec<_>>().join(" ")
        );
        run(command(if cfg!(windows) { "python" } else { "python3" }, &["-m", "venv"]).arg(&folder))?;
        run(&mut command(&python, &["-m", "pip", "install", "--quiet", "--requirement", "tests/requirements.txt"]))
    })?;
    Ok(python)
}

const RAPIDOCR: &str = "rapidocr==3.10.0";

/// A folder with the models for text recognition. RapidOCR's package holds the same files as its hub.
pub fn ocr_models() -> Result<PathBuf> {
    let (folder, python) = (cache_folder()?.join("ocr"), python()?);
    once(&folder, RAPIDOCR, || {
        eprintln!("Unpacking with pip, into {}: {RAPIDOCR}", folder.display());
        run(command(&python, &["-m", "pip", "install", "--quiet", "--no-deps", RAPIDOCR, "--target"]).arg(&folder))
    })?;
    Ok(folder.join("rapidocr/models"))
}

/// A Python that has RapidOCR, for the benchmark.
pub fn python_with_rapidocr() -> Result<PathBuf> {
    let folder = cache_folder()?.join("peers/rapidocr");
    let python = folder.join("bin/python");
    once(&folder, RAPIDOCR, || {
        eprintln!("Installing with pip, into {}: {RAPIDOCR} onnxruntime", folder.display());
        run(command("python3", &["-m", "venv"]).arg(&folder))?;
        run(&mut command(&python, &["-m", "pip", "install", "--quiet", RAPIDOCR, "onnxruntime"]))
    })?;
    Ok(python)
}

/// The system's sshd, or else one that is only unpacked, since installing it would open this machine to logins.
pub fn sshd() -> Result<PathBuf> {
    let folder = cache_folder()?.join("openssh");
    let (installed, unpacked) = (PathBuf::from("/usr/sbin/sshd"), folder.join("usr/sbin/sshd"));
    if installed.exists() || which::which("apt-get").is_err() {
        return Ok(installed);
    }
    if !unpacked.exists() {
        eprintln!("Unpacking into {}: openssh-server", folder.display());
        let download = tempfile::tempdir()?;
        run(&mut apt(&["update"]))?;
        run(command("apt-get", &["-qq", "-o", "APT::Sandbox::User=root", "download", "openssh-server"])
            .current_dir(&download))?;
        let package = std::fs::read_dir(&download)?.next().context("apt-get downloaded nothing")??.path();
        std::fs::create_dir_all(&folder)?;
        run(command("dpkg-deb", &["--extract"]).arg(package).arg(&folder))?;
    }
    Ok(unpacked)
}

const NODE: Packages = Packages { purpose: "the JavaScript tools", debian: "npm" };
const NODE_VERSION: u32 = 22;

fn npm_beside(node: &Path) -> Option<PathBuf> {
    Some(node.with_file_name("npm")).filter(|npm| npm.exists())
}

/// Installs the packages of a project's lock file.
pub fn npm_ci(node: &Path, project: &Path) -> Result<()> {
    let mut npm = npm_beside(node).map_or(command("npm", &[]), |npm| {
        let mut through_node = command(node, &[]);
        through_node.arg(npm);
        through_node
    });
    run(npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]).current_dir(project))
}

/// Installs the packages of `tests/node`, and returns a Node.js that is new enough for the conformance suite.
pub fn node() -> Result<PathBuf> {
    let version = |node: &PathBuf| {
        output_of(&mut command(node, &["--print", "parseInt(process.versions.node)"])).ok()?.trim().parse().ok()
    };
    let (folder, project) = (cache_folder()?.join("node"), root().join("tests/node"));
    let candidates =
        [folder.join("bin/node"), folder.join("node_modules/node/bin/node"), which::which("node").unwrap_or_default()];
    let usable = || candidates.iter().find(|node| version(node) >= Some(NODE_VERSION)).cloned();
    if usable().is_none() && conda::is_at_hand() {
        conda::install(&folder, &[&format!("nodejs={NODE_VERSION}")])?;
    }
    if usable().and_then(|node| npm_beside(&node)).is_none() && which::which("npm").is_err() {
        install(&[NODE])?;
    }
    if usable().is_none() {
        eprintln!("Installing with npm, into {}: node {NODE_VERSION}", folder.display());
        run(command("npm", &["install", "--silent", &format!("node@{NODE_VERSION}"), "--prefix"]).arg(&folder))?;
    }
    let node = usable().with_context(|| format!("the tests need Node.js {NODE_VERSION} or later"))?;
    let (wanted, stamp) =
        (std::fs::read_to_string(project.join("package-lock.json"))?, project.join("node_modules/installed.json"));
    if std::fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
        eprintln!(
            "Installing with npm, into {}: the MCP TypeScript SDK, the conformance suite, axe, ESLint, TypeScript",
            project.display()
        );
        npm_ci(&node, &project)?;
        std::fs::write(stamp, wanted)?;
    }
    Ok(node)
}
