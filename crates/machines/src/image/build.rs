//! Builds a Debian desktop with the agent in it. It needs no root where the user has subordinate ids.

use super::{container, guest};
use crate::folder::check_room;
use crate::programs::{check_packages, is_installed, require};
use crate::transient::{self, Staging};
use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result, text};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

const NEEDED_MIB: u64 = 4096;
const QUOTED_LOG_CHARS: usize = 2000;

pub struct Source {
    pub suite: String,
    pub mirror: Option<String>,
    pub packages: Vec<String>,
}

pub enum Form {
    Guest { disk_gb: u32 },
    Container { name: String },
}

/// A shell script that runs mmdebstrap.
pub(super) struct Script<'a> {
    pub text: &'a str,
    pub packages: &'a str,
    /// How many packages there are with all their dependencies. The progress is estimated from this, since each package
    /// is fetched, unpacked and set up.
    pub package_count: usize,
    /// The name and value of one more environment variable for the script.
    pub setting: (&'a str, &'a str),
}

fn check(source: &Source, form: &Form, folder: &Path) -> Result<()> {
    if fs::read_dir(folder).map_or(folder.exists(), |mut entries| entries.next().is_some()) {
        return Err(Error::new(
            Code::InvalidArgument,
            format!("{} exists, and desktops may depend on it; name a new folder", folder.display()),
        ));
    }
    let is_plain = |word: &&String| {
        word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    if let Some(odd) = source.packages.iter().chain([&source.suite]).find(|word| !is_plain(word)) {
        return Err(Error::new(
            Code::InvalidArgument,
            format!("{} is no name of a package or a release", text::quoted(odd)),
        ));
    }
    let is_guest = match form {
        Form::Guest { .. } => true,
        Form::Container { name } => container::check_name(name).map(|()| false)?,
    };
    if is_guest && !cfg!(target_arch = "x86_64") {
        return Err(Error::new(
            Code::Unsupported,
            "the guest is x86-64 and gets this very program, so it is built on x86-64",
        ));
    }
    let needs = [
        (is_installed("mmdebstrap"), ["mmdebstrap"; 3]),
        (
            Path::new("/usr/share/keyrings/debian-archive-keyring.gpg").exists(),
            ["debian-archive-keyring", "debian-keyring", "debian-archive-keyring"],
        ),
        (!is_guest || is_installed("fakeroot") || rustix::process::geteuid().is_root(), ["fakeroot"; 3]),
        (is_installed("newuidmap") || rustix::process::geteuid().is_root(), ["uidmap", "shadow-utils", "shadow"]),
        (!is_guest || is_installed("qemu-img"), ["qemu-utils", "qemu-img", "qemu-img"]),
    ];
    require([check_packages(&needs, "an image")], "the image cannot be built")
}

impl Script<'_> {
    pub fn run(&self, source: &Source, work: &Path, mut report: impl FnMut(f64, &str)) -> Result<()> {
        let (output, output_end) = std::io::pipe().doing("cannot make a pipe")?;
        let mut script = Command::new("bash");
        script
            .args(["-c", self.text, "build", &source.suite])
            .args(&source.mirror)
            .current_dir(work)
            .env("LC_ALL", "C.UTF-8");
        script
            .env("PACKAGES", format!("{} {}", self.packages, source.packages.join(" ")))
            .env(self.setting.0, self.setting.1);
        // With the empty lock file as its input, the script keeps the folder until it too has ended.
        let input = transient::join(work).doing("cannot share the folder")?.map_or(Stdio::null(), Stdio::from);
        script.stdin(input).stdout(output_end.try_clone().doing("cannot make a pipe")?).stderr(output_end);
        let mut child = script.spawn().doing("cannot start bash")?;
        drop(script);
        let (mut steps, mut last_words) = (0.0, String::new());
        for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            if let Some(doing) =
                ["Get:", "Unpacking ", "Setting up ", "Step: "].iter().find(|start| line.starts_with(**start))
            {
                steps += 1.0;
                let what = if *doing == "Get:" {
                    "Downloading"
                } else {
                    line.trim_start_matches("Step: ").split(" (").next().unwrap_or_default()
                };
                report((steps / (3.3 * self.package_count as f64)).min(0.97), what);
            }
            last_words = text::suffix(&format!("{last_words}\n{line}"), QUOTED_LOG_CHARS).into();
        }
        if child.wait().doing("cannot wait for the build")?.success() {
            Ok(())
        } else {
            Err(Error::failed(format!("the build failed: …{last_words}")))
        }
    }
}

/// `report` gets a guess at the part that is done, and what is going on. The folder appears only when it is whole.
pub fn build(source: &Source, form: &Form, folder: &Path, report: impl FnMut(f64, &str)) -> Result<()> {
    let folder = std::path::absolute(folder).doing("cannot resolve the folder")?;
    check(source, form, &folder)?;
    let work =
        folder.with_file_name(format!(".{}.unfinished", folder.file_name().unwrap_or_default().to_string_lossy()));
    if !transient::take_back(&work) {
        return Err(Error::failed(format!("another build is making {}", folder.display())));
    }
    let above = folder.parent().unwrap_or(&folder);
    fs::create_dir_all(above).doing(format_args!("cannot create {}", above.display()))?;
    let staging = Staging::new(work.clone())?;
    let make = || {
        check_room(&work, NEEDED_MIB)?;
        match form {
            Form::Guest { disk_gb } => guest::make(source, *disk_gb, &work, report)?,
            Form::Container { name } => container::make(source, name, &work, report)?,
        }
        fs::rename(work.join("image"), &folder).doing(format_args!("cannot make {}", folder.display()))
    };
    let outcome = make();
    staging.discard();
    outcome
}
