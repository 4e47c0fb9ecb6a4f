"""The note on tests that were asked for, and belong to another suite."""

import subprocess
import sys

import pytest
from harness import ROOT


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_file_of_another_suite_is_not_passed_over_in_silence(workers):
    command = [sys.executable, "-m", "pytest", "-n", workers, "tests/test_load.py"]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Not run: 2 that `cargo xtask test load` runs" in ran.stdout
