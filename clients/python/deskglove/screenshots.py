"""Saves the screenshots of a call, and keeps those in the temporary folder from piling up."""

from __future__ import annotations

import contextlib
import os
import tempfile
from pathlib import Path

# `deskglove call` uses the same name and bound.
_TEMPORARY_PREFIX = "deskglove-recent-"
_KEPT_TEMPORARY = 20


def save(png: bytes, folder: str | os.PathLike[str] | None) -> str:
    """Returns the path. Without a folder it is a temporary file, which `remove_old` may take later."""
    if folder:
        os.makedirs(folder, exist_ok=True)
    descriptor, path = tempfile.mkstemp(".png", "deskglove-" if folder else _TEMPORARY_PREFIX, folder or None)
    with open(descriptor, "wb") as file:
        file.write(png)
    return path


def remove_old(new: list[str]) -> None:
    """The temporary files in `new` always stay, and other users' are not touched."""
    first = Path(new[0])
    user, older = first.stat().st_uid, []
    for path in first.parent.glob(f"{_TEMPORARY_PREFIX}*.png"):
        # Another call may be removing them too.
        with contextlib.suppress(OSError):
            status = path.lstat()
            if status.st_uid == user and str(path) not in new:
                older.append((status.st_mtime_ns, path))
    for _, path in sorted(older, reverse=True)[max(_KEPT_TEMPORARY - len(new), 0) :]:
        with contextlib.suppress(OSError):
            path.unlink()
