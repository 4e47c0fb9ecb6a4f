"""What the `desktop` fixture gives a test."""

from __future__ import annotations

import os
import re
import sys
from typing import Any, Mapping

from .apps import App
from .session import MAX_CHARS, Session
from .texts import File, Text
from .windows import Window

__tracebackhide__ = True


class Desktop:
    """A running sandbox with an empty home folder, in which the project is mounted read-only."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.clipboard = Text(session, "the clipboard", "vm_clipboard_get", "text")

    def __repr__(self) -> str:
        return "<Desktop>"

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """Calls any tool. An error, or an action that has `verified: false`, fails the test."""
        return self.session.act(tool, tool, **arguments)

    def launch(self, program: str | os.PathLike[str], *args: str | os.PathLike[str], **options: Any) -> Window:
        """Starts a program in the project's folder, and waits for its window. The keywords are those of vm_launch."""
        launched = self._launch(program, args, options)
        if launched.get("opened_as_document"):
            advice = "name the program that runs or opens it, as in launch(sys.executable, 'app.py')"
            self.session.fail(f"{program} is no program, so it was opened as a document", {"Advice": advice})
        return Window(self.session, launched["handle"], launched.get("title", ""), self._app_of(launched))

    def spawn(self, program: str | os.PathLike[str], *args: str | os.PathLike[str], **options: Any) -> App:
        """Starts a program that opens no window, such as a server or an app that lives in the tray."""
        return self._app_of(self._launch(program, args, {**options, "wait_window_ms": 0}))

    def browse(self, url: str, *flags: str, browser: str = "chromium") -> Window:
        """Opens a page in a Chromium browser of its own, whose DOM can be read and whose errors fail the test."""
        address = f"http://{url}" if re.match(r"[\w.-]+:\d+(/|$)", url) else url
        # With a shared profile, the page would open as a tab in the window of the page before.
        earlier = len(self.session.browser_jobs)
        profile = [f"--user-data-dir=/tmp/browser-{earlier}"] if earlier else []
        window = self.launch(browser, *profile, *flags, address, inspect=True)
        self.session.browser_jobs.add(window.app.job_id)
        return window

    def window(self, title: str, *, timeout: float | None = None) -> Window:
        """Waits for a window, such as a dialog, that has this text in its title."""
        wait = self.session.milliseconds(timeout)
        found = self.session.call("vm_wait", kind="window_exists", title_contains=title, timeout_ms=wait)
        if not found["satisfied"]:
            titles = [repr(window["title"]) for window in self.session.call("vm_windows")["windows"]]
            self.session.fail(f"No window with {title!r} in its title came in {wait / 1000:g} s", {"Windows": titles})
        return Window(self.session, found["handle"], title)

    def tray_icon(self, title: str | None = None, *, timeout: float | None = None) -> Window:
        """Waits for an icon in the tray. Its one Button is the icon itself, and its open menu's items are in it too."""
        wait = self.session.milliseconds(timeout)
        found = self.session.call("vm_wait", kind="tray_icon_exists", title_contains=title, timeout_ms=wait)
        if not found["satisfied"]:
            self.session.fail(
                f"No such icon came into the tray in {wait / 1000:g} s", {"Icons": found["last"].get("titles")}
            )
        return Window(self.session, found["handle"], found["last"]["windows"][0]["title"])

    def file(self, path: str | os.PathLike[str]) -> File:
        """A file in the sandbox, whose home folder is `~`."""
        return File(self.session, os.fspath(path))

    def run(self, command: str, **options: Any) -> str:
        """The output of a shell command, which must succeed. The keywords are those of vm_exec."""
        options = {"cwd": self.session.root, "max_chars": MAX_CHARS, **options}
        ran = self.session.call("vm_exec", command=command, **options)
        if ran["exit_code"] != 0:
            ending = "timed out" if ran["timed_out"] else f"ended with exit code {ran['exit_code']}"
            self.session.fail(f"`{command}` {ending}", {"Output": ran["stdout"][-2000:] + ran["stderr"][-2000:]})
        return str(ran["stdout"])

    def _launch(self, program: object, args: tuple[object, ...], options: Mapping[str, Any]) -> dict[str, Any]:
        # The sandbox's PATH does not have the virtualenv, whose Python is the one that a test means.
        program = sys.executable if program in ("python", "python3") else program
        return self.session.call("vm_launch", **{"path": program, "args": args, "cwd": self.session.root, **options})

    def _app_of(self, launched: Mapping[str, Any]) -> App:
        return App(self.session, launched["job_id"], launched["pid"])
