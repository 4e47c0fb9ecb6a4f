//! The test suites, and what each needs of a machine.

use crate::builds::Build;
use crate::pytest::Request;
use crate::{
    cluster_tests, command, conda, example_tests, install_check, linux_tests, root, setup, smoke_tests, vm_tests,
    windows_tests,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::path::Path;

/// What no command of this program can install.
#[derive(Clone, Copy)]
enum Need {
    Linux,
    /// Windows itself, or a Linux that can run Wine.
    Windows,
    /// Root, and cgroup v1.
    Node,
}

impl Need {
    /// Why this machine does not meet it.
    fn lack(self) -> Option<&'static str> {
        let unless = |is_met: bool, lack| (!is_met).then_some(lack);
        let micromamba = || unless(conda::is_at_hand(), "it needs micromamba (https://mamba.readthedocs.io) on PATH");
        match self {
            Self::Linux => unless(cfg!(target_os = "linux"), "it needs Linux")
                .or_else(|| unless(!namespaces_are_denied(), "it needs a system that allows namespaces")),
            Self::Windows if cfg!(windows) => None,
            Self::Windows => Self::Linux
                .lack()
                .or_else(|| unless(cfg!(target_arch = "x86_64"), "it needs an x86-64 processor"))
                .or_else(micromamba),
            Self::Node => unless(setup::is_root(), "it needs root")
                .or_else(|| unless(Path::new("/sys/fs/cgroup/freezer").is_dir(), "it needs cgroup v1"))
                .or_else(micromamba),
        }
    }
}

/// As in a container without privileges. Root needs no user namespace, and anyone else needs nothing more.
fn namespaces_are_denied() -> bool {
    let kind = if setup::is_root() { "--mount" } else { "--user" };
    command("unshare", &[kind, "true"]).output().is_ok_and(|ran| !ran.status.success())
}

struct Suite {
    name: &'static str,
    needs: &'static [Need],
    run: fn(&Request) -> Result<()>,
}

/// In the order in which `all` runs them. `install` is last, since it removes the builds of this project's crates.
const SUITES: [Suite; 10] = [
    Suite { name: "linux", needs: &[Need::Linux], run: linux_tests::everyday },
    Suite { name: "loop", needs: &[Need::Linux], run: linux_tests::reloading },
    Suite { name: "examples", needs: &[Need::Linux], run: example_tests::run_all },
    Suite { name: "wayland", needs: &[Need::Linux], run: linux_tests::wayland },
    Suite { name: "windows", needs: &[Need::Windows], run: windows_tests::everyday },
    Suite { name: "frameworks", needs: &[Need::Windows], run: windows_tests::frameworks },
    Suite { name: "vm", needs: &[Need::Linux, Need::Windows], run: vm_tests::run_all },
    Suite { name: "cluster", needs: &[Need::Linux, Need::Node], run: cluster_tests::run_all },
    Suite { name: "load", needs: &[Need::Linux], run: linux_tests::load },
    Suite { name: "install", needs: &[Need::Linux, Need::Windows], run: install_check::run_all },
];
/// Its tests are all in the other suites too, so `all` leaves it out.
const SMOKE: Suite = Suite { name: "smoke", needs: &[Need::Linux, Need::Windows], run: smoke_tests::run_all };

impl Suite {
    fn lack(&self) -> Option<&'static str> {
        self.needs.iter().find_map(|need| need.lack())
    }
}

enum Outcome {
    Passed,
    Failed(anyhow::Error),
    Skipped(&'static str),
}

/// One line for each suite, and then their counts. Only a run in which something passed and nothing failed is good.
fn summary(outcomes: &[(&str, Outcome)]) -> (String, Result<()>) {
    let (mut text, mut passed, mut failed, mut skipped) = (String::new(), 0, 0, 0);
    for (name, outcome) in outcomes {
        let (count, said) = match outcome {
            Outcome::Passed => (&mut passed, "passed".to_owned()),
            Outcome::Failed(error) => (&mut failed, format!("FAILED: {error:#}")),
            Outcome::Skipped(lack) => (&mut skipped, format!("skipped: {lack}")),
        };
        *count += 1;
        text += &format!("{name:<11}{said}\n");
    }
    let verdict = match (passed, failed) {
        (_, 1..) => Err(anyhow!("not every suite has passed")),
        (0, _) => Err(anyhow!("this machine cannot run any suite")),
        _ => Ok(()),
    };
    (format!("{text}suites: {passed} passed, {failed} failed, {skipped} skipped"), verdict)
}

fn run_all() -> Result<()> {
    let request = Request { build: Build::Release, is_full: true, pytest_args: &[] };
    let outcomes = SUITES.each_ref().map(|suite| {
        let run = || {
            eprintln!("\n=== {}", suite.name);
            (suite.run)(&request).map_or_else(Outcome::Failed, |()| Outcome::Passed)
        };
        (suite.name, suite.lack().map_or_else(run, Outcome::Skipped))
    });
    let (text, verdict) = summary(&outcomes);
    println!("\n{text}");
    verdict
}

/// The suite that the words name, and those words that are left for pytest.
fn choose<'a>(words: &'a [&'a str]) -> Result<(&'static Suite, &'a [&'a str])> {
    let suites = || SUITES.iter().chain([&SMOKE]);
    // A first word that is no option and no file must have been meant as a suite.
    let is_for_pytest =
        |word: &str| word.starts_with('-') || root().join(word.split("::").next().unwrap_or(word)).exists();
    let (name, rest) = match words {
        [name, rest @ ..] if suites().any(|suite| suite.name == *name) || !is_for_pytest(name) => (*name, rest),
        _ => (if cfg!(windows) { "windows" } else { "linux" }, words),
    };
    let suite = suites().find(|suite| suite.name == name).with_context(|| {
        let names: Vec<_> = suites().map(|suite| suite.name).collect();
        format!("{name:?} is neither a file nor a suite; the suites are {}", names.join(", "))
    })?;
    Ok((suite, rest))
}

/// `args` are the words after `cargo xtask test`.
pub fn run(args: &[&str]) -> Result<()> {
    let words: Vec<_> = args.iter().copied().filter(|word| !["--release", "--full"].contains(word)).collect();
    if let ["all", rest @ ..] = &words[..] {
        ensure!(rest.is_empty(), "`test all` takes no arguments; name one suite to pick among its tests");
        return run_all();
    }
    let (suite, pytest_args) = choose(&words)?;
    if let Some(lack) = suite.lack() {
        bail!("this machine cannot run the suite `{}`: {lack}", suite.name);
    }
    let build = if args.contains(&"--release") { Build::Release } else { Build::Quick };
    (suite.run)(&Request { build, is_full: args.contains(&"--full"), pytest_args })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_suite_is_counted_and_fails_nothing() {
        let (text, verdict) = summary(&[("linux", Outcome::Passed), ("cluster", Outcome::Skipped("it needs root"))]);
        assert_eq!(text, "linux      passed\ncluster    skipped: it needs root\nsuites: 1 passed, 0 failed, 1 skipped");
        assert!(verdict.is_ok());
    }

    #[test]
    fn a_failure_or_a_run_of_nothing_is_not_good() {
        assert!(summary(&[("linux", Outcome::Passed), ("vm", Outcome::Failed(anyhow!("no")))]).1.is_err());
        assert!(summary(&[("linux", Outcome::Skipped("it needs Linux"))]).1.is_err());
    }

    #[test]
    fn the_first_word_is_a_suite_unless_it_is_an_option_or_a_file() {
        let chosen = |words| choose(words).map(|(suite, rest)| (suite.name, rest.len())).map_err(|no| no.to_string());
        let usual = if cfg!(windows) { "windows" } else { "linux" };
        assert_eq!(chosen(&[]), Ok((usual, 0)));
        assert_eq!(chosen(&["vm", "-k", "windows"]), Ok(("vm", 2)));
        assert_eq!(chosen(&["-k", "windows"]), Ok((usual, 2)));
        assert_eq!(chosen(&["tests/test_typing.py::test_one"]), Ok((usual, 1)));
        assert!(chosen(&["waylnd"]).is_err_and(|error| error.contains("wayland")));
    }

    #[test]
    fn every_marker_of_pytest_has_a_suite() {
        let settings = std::fs::read_to_string(root().join("pyproject.toml")).unwrap();
        let markers =
            settings.lines().skip_while(|line| *line != "markers = [").skip(1).take_while(|line| *line != "]");
        let names: Vec<_> = markers.map(|line| line.trim().trim_matches('"').split(':').next().unwrap()).collect();
        assert!(names.contains(&"vm"));
        for name in names {
            assert!(SUITES.iter().chain([&SMOKE]).any(|suite| suite.name == name), "no command runs {name}");
        }
    }
}
