//! The release packages. Each is unpacked again and checked.

use crate::builds::Build;
use crate::package_check::{self, Contents};
use crate::{command, cross, root, run, setup, target_folder};
use anyhow::{Context, Result, bail};
use object::Architecture;
use sha2::{Digest, Sha256};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CHECKSUMS: &str = "SHA256SUMS";
/// Each processor's name in a package, in Rust, and in a program's header.
const PROCESSORS: [(&str, &str, Architecture); 3] = [
    ("x64", "x86_64", Architecture::X86_64),
    ("x86", "i686", Architecture::I386),
    ("arm64", "aarch64", Architecture::Aarch64),
];

pub struct Package {
    pub file: PathBuf,
    pub contents: Contents,
}

/// The program, and beside it the skill, the manual and its example plugin, each in the folder that is named for it.
fn contents(program: &Path, architecture: Architecture, [bin, share, doc]: [&str; 3]) -> Result<Contents> {
    let own_path = Path::new(bin).join(program.file_name().unwrap_or_default());
    let mut files = vec![(own_path.clone(), program.to_owned())];
    files.extend(
        ["README.md", "CHANGELOG.md", "LICENSE", "Containerfile"]
            .map(|name| (Path::new(doc).join(name), root().join(name))),
    );
    for (place, folder) in [(doc, "docs"), (doc, "plugins"), (share, "skills")] {
        let found = package_check::files_in(&root().join(folder))?;
        files.extend(
            found.iter().map(|file| (Path::new(place).join(folder).join(file), root().join(folder).join(file))),
        );
    }
    Ok(Contents { files: files.into_iter().collect(), program: own_path, architecture })
}

fn stage(contents: &Contents) -> Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    for (path, source) in &contents.files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::copy(source, &path))?;
    }
    Ok(folder)
}

fn open_to_all(folder: &Path) -> Result<()> {
    run(command("chmod", &["-R", "u=rwX,go=rX"]).arg(folder))
}

/// The newest version of the C library that the program asks for.
fn needed_libc(program: &Path) -> Result<String> {
    let bytes = fs::read(program)?;
    let minor =
        |name: &[u8]| std::str::from_utf8(name.strip_prefix(b"GLIBC_2.")?).ok()?.split('.').next()?.parse::<u32>().ok();
    Ok(format!(
        "2.{}",
        bytes.split(|byte| *byte == 0).filter_map(minor).max().context("the program names no C library")?
    ))
}

fn linux(into: &Path) -> Result<Vec<Package>> {
    let own = PROCESSORS.into_iter().find(|(_, rust, _)| *rust == std::env::consts::ARCH);
    let (Some((processor, _, architecture)), true) = (own, cfg!(target_os = "linux")) else {
        bail!("the Linux packages are made on Linux, for its own x64 or ARM64 processor");
    };
    let (program, name) = (Build::Release.program()?, format!("deskglove-{VERSION}-linux-{processor}"));
    let tarball =
        Package { file: into.join(format!("{name}.tar.gz")), contents: contents(&program, architecture, [&name; 3])? };
    let folder = stage(&tarball.contents)?;
    open_to_all(folder.path())?;
    run(command("tar", &["--owner=0", "--group=0", "--sort=name", "-czf"])
        .arg(&tarball.file)
        .arg(&name)
        .current_dir(&folder))?;

    let debian = if processor == "x64" { "amd64" } else { processor };
    let mut contents = contents(&program, architecture, ["usr/bin", "usr/share/deskglove", "usr/share/doc/deskglove"])?;
    contents.files.insert("usr/share/doc/deskglove/copyright".into(), root().join("LICENSE"));
    let (folder, file) = (stage(&contents)?, into.join(format!("deskglove_{VERSION}_{debian}.deb")));
    let bytes: u64 = contents.files.values().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    let recommended: Vec<_> =
        [setup::SANDBOX, setup::DEMO].iter().flat_map(|group| group.debian.split_whitespace()).collect();
    let control = format!(
        "Package: deskglove\nVersion: {VERSION}\nArchitecture: {debian}\nMaintainer: The deskglove project\nSection: devel\n\
         Priority: optional\nInstalled-Size: {}\nDepends: libc6 (>= {}), libgcc-s1\nRecommends: {}\n\
         Suggests: qemu-system-x86, qemu-utils, libvirt-clients, mmdebstrap\n\
         Description: lets an AI agent see and operate a desktop over MCP\n \
         It checks before it acts, and reads back what happened.\n",
        bytes >> 10,
        needed_libc(&program)?,
        recommended.join(", ")
    );
    fs::create_dir(folder.path().join("DEBIAN"))
        .and_then(|()| fs::write(folder.path().join("DEBIAN/control"), control))?;
    open_to_all(folder.path())?;
    run(command("dpkg-deb", &["--root-owner-group", "--build"]).arg(folder.path()).arg(&file))?;
    Ok(vec![tarball, Package { file, contents }])
}

fn windows(wanted: &str, into: &Path) -> Result<Package> {
    let known = PROCESSORS.into_iter().find(|(processor, ..)| wanted.strip_prefix("windows-") == Some(processor));
    let (processor, rust, architecture) = known.with_context(|| format!("there is no package {wanted:?}"))?;
    let target = format!("{rust}-pc-windows-{}", if cfg!(windows) { "msvc" } else { "gnu" });
    if processor == "arm64" && !cfg!(windows) {
        bail!("{wanted} is made on Windows");
    }
    let mut cargo = cross::cargo(&target, &["build", "--release"])?;
    // A new Windows lacks Visual C++'s runtime.
    run(cargo.args(cfg!(windows).then_some(r#"--config=build.rustflags=["-Ctarget-feature=+crt-static"]"#)))?;
    let (program, name) =
        (target_folder().join(target).join("release/deskglove.exe"), format!("deskglove-{VERSION}-{wanted}"));
    let package =
        Package { file: into.join(format!("{name}.zip")), contents: contents(&program, architecture, [&name; 3])? };
    let mut zip = zip::ZipWriter::new(File::create(&package.file)?);
    for (path, source) in &package.contents.files {
        zip.start_file_from_path(path, zip::write::SimpleFileOptions::default())?;
        zip.write_all(&fs::read(source)?)?;
    }
    zip.finish()?;
    Ok(package)
}

impl Package {
    pub fn unpack(&self) -> Result<tempfile::TempDir> {
        let folder = tempfile::tempdir()?;
        match self.file.extension().and_then(|extension| extension.to_str()) {
            Some("zip") => zip::ZipArchive::new(File::open(&self.file)?)?.extract(&folder)?,
            Some("deb") => run(command("dpkg-deb", &["--extract"]).arg(&self.file).arg(folder.path()))?,
            _ => run(command("tar", &["-xzf"]).arg(&self.file).current_dir(&folder))?,
        }
        Ok(folder)
    }
}

/// Without names, all that this system can make but ARM64.
pub fn run_all(names: &[&str]) -> Result<Vec<Package>> {
    let (usual, into) = (["linux", "windows-x64", "windows-x86"], target_folder().join("dist"));
    let _ = fs::remove_dir_all(&into);
    fs::create_dir_all(&into)?;
    let (mut packages, mut checksums) = (Vec::new(), String::new());
    for name in if names.is_empty() { &usual[usize::from(cfg!(windows))..] } else { names } {
        packages.extend(if *name == "linux" { linux(&into)? } else { vec![windows(name, &into)?] });
    }
    for package in &packages {
        let name = package.file.file_name().unwrap_or_default().display();
        package.contents.check(package.unpack()?.path()).with_context(|| format!("{name} is faulty"))?;
        checksums += &format!("{}  {name}\n", hex::encode(Sha256::digest(fs::read(&package.file)?)));
        eprintln!("Made and checked: {}", package.file.display());
    }
    fs::write(into.join(CHECKSUMS), checksums)?;
    Ok(packages)
}
