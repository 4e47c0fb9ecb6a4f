"""On Windows, pytest imports every test file, so one use of a POSIX name outside a test stops them all."""

import shutil
import subprocess
import sys

import pytest
from harness import ROOT
from windows_harness import IS_NATIVE

pytestmark = [
    pytest.mark.windows,
    pytest.mark.smoke,
    pytest.mark.skipif(IS_NATIVE, reason="there this very run has collected them"),
]
PYTHON = r"Z:\mnt\cache\python-windows"
COLLECT = ["--collect-only", "-q", "-p", "no:cacheprovider", "-m", "windows or frameworks"]
# pywin32 is found through a .pth file, which PYTHONPATH would not read.
PYTEST = "import site, sys; site.addsitedir(sys.argv.pop(1)); import pytest; sys.exit(pytest.main())"


def names_in(listing):
    return sorted(line for line in listing.decode().splitlines() if "::" in line)


def test_windows_own_python_collects_the_tests_that_linux_does(windows):
    # Wine sees only /tmp.
    unneeded = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "target")
    copy = shutil.copytree(ROOT, windows.new_folder() / "checkout", ignore=unneeded)
    there = windows.run(rf"{PYTHON}\interpreter\python.exe", "-c", PYTEST, rf"{PYTHON}\packages", *COLLECT, cwd=copy)
    assert there.returncode == 0, (there.stdout + there.stderr).decode()[-3000:]
    here = subprocess.run([sys.executable, "-m", "pytest", *COLLECT], cwd=ROOT, capture_output=True, check=True)
    assert names_in(there.stdout) == names_in(here.stdout) != []
