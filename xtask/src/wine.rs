//! Wine 10, unpacked from Debian 13 into the cache, and the Windows programs that the tests need in it.

use crate::{command, conda, root, run, setup};
use anyhow::Result;
use std::path::Path;
use std::process::Stdio;

const PACKAGES: &str = "wine,wine64,wine32:i386,fonts-wine,fonts-wqy-microhei";
/// Without mscoree Wine does not offer to download Mono. Its own desktop makes it the window manager.
const FIRST_BOOT: &str = r#"set -e
WINEDLLOVERRIDES=mscoree,$WINEDLLOVERRIDES wine wineboot --init
wine reg add 'HKCU\Software\Wine\Explorer' /v Desktop /d Default /f
wine reg add 'HKCU\Software\Wine\Explorer\Desktops' /v Default /d 1280x800 /f
wineserver --wait"#;
pub const DOTNET: [&str; 2] = ["dotnet-sdk=10.0.100", "dotnet-runtime=10.0.0"];
/// As in the GitHub workflow.
const PYTHON: &str = "3.11";
/// pip judges a requirement's conditions by the system that it runs on, and so would leave these out.
const ONLY_ON_WINDOWS: [&str; 2] = ["colorama==0.4.6", "pywin32==311"];

pub fn install() -> Result<()> {
    let cache = setup::cache_folder()?;
    let (system, prefix) = (cache.join("wine/root"), cache.join("wine/prefix"));
    setup::once(&system, PACKAGES, || {
        eprintln!("Unpacking Debian 13 into {}: {PACKAGES}", system.display());
        std::fs::create_dir_all(&system)?;
        let options = ["--quiet", "--variant=apt", "--architectures=amd64,i386", "--include", PACKAGES, "trixie"];
        run(setup::as_root().arg("mmdebstrap").args(options).arg(&system))
    })?;
    setup::once(&prefix, FIRST_BOOT, || {
        // Wine can write only under /tmp.
        let work = tempfile::tempdir_in("/tmp")?;
        let made = work.path().join("prefix");
        run(command(root().join("tests/windows/wine"), &["sh", "-c", FIRST_BOOT])
            .env("DESKGLOVE_DEV_CACHE", &cache)
            .env("WINEPREFIX", &made)
            .env_remove("DISPLAY")
            .stdin(Stdio::null())
            .stdout(Stdio::null()))?;
        run(command("mv", &[]).arg(made).arg(&prefix))
    })?;
    let for_windows = ["--platform", "win-64", "--no-deps"];
    conda::install(&cache.join("dotnet-windows"), &[&for_windows[..], &DOTNET, &["dotnet-desktop=10.0.0"]].concat())?;
    conda::install(&cache.join("powershell-windows"), &[&for_windows[..], &["powershell=7.5.4"]].concat())?;
    conda::install(&cache.join("dotnet"), &DOTNET)?;
    install_python(&cache.join("python-windows"))
}

/// Windows' own Python with the tests' requirements, which shows whether the tests can be collected there.
fn install_python(folder: &Path) -> Result<()> {
    let (interpreter, packages) = (folder.join("interpreter"), folder.join("packages"));
    conda::install(&interpreter, &["--platform", "win-64", &format!("python={PYTHON}")])?;
    let recipe = [PYTHON, &ONLY_ON_WINDOWS.concat(), &setup::recipe_of(&["tests/requirements.txt"])?].join("\n");
    setup::once(&packages, &recipe, || {
        eprintln!("Installing with pip, into {}: the tests' requirements for Windows", packages.display());
        let mut pip = command(setup::python()?, &["-m", "pip", "install", "--quiet", "--only-binary=:all:"]);
        pip.args(["--platform=win_amd64", "--python-version", PYTHON, "--requirement=tests/requirements.txt"]);
        run(pip.args(ONLY_ON_WINDOWS).arg("--target").arg(&packages))
    })
}
