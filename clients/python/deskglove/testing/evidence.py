"""Saves what a failed test did and saw."""

from __future__ import annotations

import hashlib
import re
import shutil
import zipfile
from pathlib import Path

from .failures import ToolError
from .session import Session

LONGEST_NAME = 100
LONGEST_FAILURE = 8000


def folder_name(test_id: str) -> str:
    """The hash keeps apart the tests whose ids differ only in what a file's name cannot hold."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", test_id.replace(".py::", "::", 1))[-LONGEST_NAME:].strip("-")
    return f"{readable}-{hashlib.sha256(test_id.encode(errors='replace')).hexdigest()[:8]}"


def save(session: Session, failure: str, scratch: Path, folder: Path) -> Path:
    """Returns the report's path. The zip is written to `scratch` first, since `folder` need not be in a host dir."""
    # The evidence holds what the task's calls returned, so this puts the last screen into it.
    session.attempt("vm_observe")
    exported = session.attempt("vm_evidence", host_path=scratch / "evidence.zip", failure=failure[:LONGEST_FAILURE])
    if "error" in exported:
        raise ToolError(exported, "vm_evidence")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(shutil.move(exported["host_path"], folder / "evidence.zip")) as archive:
        return Path(archive.extract("report.html", folder))
