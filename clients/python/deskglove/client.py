"""Calls tools within one task."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import uuid
from pathlib import Path
from typing import Any, Mapping

from . import screenshots
from .address import locate
from .errors import DeskgloveError, TransportError
from .transport import call_tool

# pytest then shows a failure at the line of the test.
__tracebackhide__ = True


def _new_task_id() -> str:
    return f"py-{uuid.uuid4().hex[:12]}"


def _task_from_file(path: Path) -> str:
    task_id = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
    if not task_id:
        task_id = _new_task_id()
        path.write_text(task_id + "\n", encoding="utf-8")
    return task_id


class Deskglove:
    """A task on a server: the one at `url` or `$DESKGLOVE_URL`, or else the user's own.

    The task is `task_id`, the one in `task_file`, `$DESKGLOVE_TASK_ID`, or else a new one, which is ended on leaving
    a `with` block.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        vm: str | None = None,
        task_id: str | None = None,
        task_file: str | os.PathLike[str] | None = None,
        image_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self._url, self._token = url or os.environ.get("DESKGLOVE_URL"), token
        self._task_file = Path(task_file) if task_file and not task_id else None
        named = task_id or (self._task_file and _task_from_file(self._task_file)) or os.environ.get("DESKGLOVE_TASK_ID")
        self._is_own_task, self._has_begun = not named, False
        self.task_id: str = named or _new_task_id()
        self.vm, self.image_dir = vm, image_dir

    def __enter__(self) -> Deskglove:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_own_task and self._has_begun:
            with contextlib.suppress(TransportError):
                self.call("vm_end_turn")

    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        http_timeout: float | None = None,
        **keywords: Any,
    ) -> dict[str, Any]:
        """The tool's JSON, with the paths of its screenshots as `_images` and the last one as `_image`.

        `assert_` stands for `assert`, and `from_` for `from`. `http_timeout` is in seconds, and cancels the call.
        """
        given = {"task_id": self.task_id, **(arguments or {})}
        given.update({name.rstrip("_"): value for name, value in keywords.items()})
        if self.vm and tool not in ("vm_list", "vm_end_turn"):
            given.setdefault("vm", self.vm)
        reply = self._send(tool, given, http_timeout)
        *images, text = reply["content"]
        result: dict[str, Any] = json.loads(text["text"])
        self._save_images(images, result)
        if reply.get("isError"):
            raise DeskgloveError(result)
        if tool == "vm_end_turn" and not given.get("vm") and given["task_id"] == self.task_id:
            self._start_next_task()
        return result

    def _send(self, tool: str, arguments: dict[str, Any], timeout: float | None) -> dict[str, Any]:
        # Looked up each time, so that a restarted server is found again.
        address = locate(self._url, self._token)
        self._has_begun = True
        return call_tool(address, tool, arguments, timeout)

    def _start_next_task(self) -> None:
        self._has_begun = False
        if self._task_file:
            self._task_file.unlink(missing_ok=True)
            self.task_id = _task_from_file(self._task_file)
        elif self._is_own_task:
            self.task_id = _new_task_id()

    def _save_images(self, images: list[dict[str, str]], result: dict[str, Any]) -> None:
        try:
            for image in images:
                result["_image"] = screenshots.save(base64.b64decode(image["data"]), self.image_dir)
                result.setdefault("_images", []).append(result["_image"])
            if images and not self.image_dir:
                screenshots.remove_old(result["_images"])
        except OSError as error:
            # The call has run, and its result must not be lost.
            result["_image_error"] = str(error)
