"""Stands for a user's project: installs the Python client into it, runs its pytest, and reads what that leaves."""

import html
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from harness import ROOT

RUN_TIMEOUT = 200


def install_client(site_packages):
    """From its source, so that pytest finds the plugin by its entry point."""
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", "install", "--no-index"]
    command = [*pip, "--no-build-isolation", "--target", site_packages, ROOT / "clients/python"]
    subprocess.run(command, check=True, capture_output=True, timeout=RUN_TIMEOUT)


def text_of(report):
    """What a browser shows of a report.html, without its pictures."""
    return html.unescape(re.sub(r"<[^>]*>", " ", report))


class Case:
    """One test of a JUnit report. Its outcome is `error` if a fixture failed, and `failure` if the test itself did."""

    def __init__(self, element):
        endings = [child for child in element if child.tag in ("failure", "error", "skipped")]
        self.outcome = "+".join(ending.tag for ending in endings) or "passed"
        self.said = "\n".join(ending.text or "" for ending in endings)
        # Unlike the whole text, it does not quote the test's source.
        self.message = "\n".join(ending.get("message", "") for ending in endings)
        report = element.find("properties/property[@name='deskglove_report']")
        self.report = None if report is None else Path(report.get("value"))

    @property
    def shown(self):
        return text_of(self.report.read_text())


class PytestRun:
    """One finished pytest."""

    def __init__(self, project, env, *arguments, python=sys.executable):
        junit = project / "junit.xml"
        junit.unlink(missing_ok=True)
        command = [python, "-m", "pytest", f"--junit-xml={junit}", f"--basetemp={project}-tmp", *arguments]
        ran = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=RUN_TIMEOUT)
        self.code, self.said = ran.returncode, ran.stdout + ran.stderr
        print(self.said)
        self.cases = {case.get("name"): Case(case) for case in ElementTree.parse(junit).iter("testcase")}

    @property
    def outcomes(self):
        return {name: case.outcome for name, case in self.cases.items()}

    def passed(self):
        return self.code == 0 and set(self.outcomes.values()) == {"passed"}
