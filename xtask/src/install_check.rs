//! Shows that an installed binary needs nothing from the checkout, and no privileges.

use crate::{command, root, run, setup, target_folder};
use anyhow::{Result, ensure};

const ORDINARY_USER: &str = "4321";

pub fn run_check() -> Result<()> {
    setup::install(&[setup::SANDBOX, setup::DEMO])?;
    let prefix = tempfile::tempdir()?;
    let url = format!("file://{}", root().display());
    let mut install = command("cargo", &["install", "--locked", "--git", &url, "--root"]);
    // The dependencies' builds are shared. Cargo would also take the checkout's crates for the commit's, and the reverse.
    let forget_own_crates = || run(&mut command("cargo", &["clean", "--quiet", "--release", "--workspace"]));
    forget_own_crates()?;
    let installed = run(install.arg(prefix.path()).arg("--target-dir").arg(target_folder()));
    forget_own_crates().and(installed)?;
    run(command("chmod", &["-R", "a+rX"]).arg(prefix.path()))?;

    let is_root = setup::is_root();
    for drops_root in [false, true].into_iter().filter(|drops_root| is_root || !drops_root) {
        let home = tempfile::tempdir()?;
        let mut demo = command("env", &[]);
        if drops_root {
            run(command("chown", &[ORDINARY_USER]).arg(home.path()))?;
            demo.args(["setpriv", "--reuid", ORDINARY_USER, "--regid", ORDINARY_USER, "--clear-groups"]);
        }
        demo.arg(prefix.path().join("bin/deskglove")).arg("demo").current_dir(home.path());
        run(demo.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path()))?;
        ensure!(home.path().join("deskglove-demo.png").exists(), "the demo saved no screenshot");
    }
    Ok(())
}
