"""Assertions that look again until they hold, or their time is up."""

from __future__ import annotations

import itertools
import time
from typing import Any, Callable, Iterable, Iterator, Pattern, overload

from .apps import App
from .failures import facts_of
from .faults import ending_of, last_lines
from .session import MAX_CHARS, Session
from .texts import Elements, File, Text
from .windows import Locator, Target, Window

__tracebackhide__ = True
# The pauses grow, since each look is a line in the evidence.
PAUSES = (0.05, 0.1, 0.25, 0.5)
LONGEST_PAUSE = 1.0
SHOWN_CHARS = 2000


def _attempts(timeout: float) -> Iterator[float]:
    """Yields the seconds that are left, at least once, and for the last time when none are."""
    deadline = time.monotonic() + timeout
    yield timeout
    for pause in itertools.chain(PAUSES, itertools.repeat(LONGEST_PAUSE)):
        if (left := deadline - time.monotonic()) <= 0:
            return
        time.sleep(min(pause, left))
        yield max(deadline - time.monotonic(), 0)


def _normalised(text: str) -> str:
    return text.replace("\r\n", "\n").rstrip("\n")


def _contains(text: str, part: str | Pattern[str]) -> bool:
    return part.replace("\r\n", "\n") in text if isinstance(part, str) else bool(part.search(text))


def _shown(text: str) -> str:
    return repr(text[:SHOWN_CHARS]) + ("…" if len(text) > SHOWN_CHARS else "")


class _Assertions:
    def __init__(self, session: Session, subject: object, timeout: float | None) -> None:
        self._session, self._subject = session, subject
        self._timeout = session.timeout if timeout is None else timeout

    def _fail(self, claim: str, facts: dict[str, object]) -> None:
        self._session.fail(f"Expected {self._subject} {claim}", {"Waited": f"{self._timeout:g} s", **facts})

    def _wait(self, claim: str, kind: str, **arguments: Any) -> None:
        waited = self._session.call("vm_wait", kind=kind, timeout_ms=round(1000 * self._timeout), **arguments)
        if not waited["satisfied"]:
            seen = ", ".join(f"{key}={value!r}" for key, value in waited["last"].items() if key != "near_misses")
            self._fail(claim, {"Last seen": seen, **facts_of(waited), "Advice": None})


class TextAssertions(_Assertions):
    """A text that cannot be read satisfies none of these. The style of line ends, and those at the end, are ignored."""

    _subject: Text

    def to_have_text(self, expected: str | list[str] | Pattern[str]) -> None:
        """The whole text is this text, or these lines, or matches this pattern."""
        if isinstance(expected, (str, list)):
            whole = _normalised(expected if isinstance(expected, str) else "\n".join(expected))
            self._poll(f"to have the text {_shown(whole)}", lambda text: _normalised(text) == whole)
        else:
            self._poll(f"to match {expected!r}", lambda text: bool(expected.fullmatch(_normalised(text))))

    def to_contain_text(self, part: str | Pattern[str]) -> None:
        self._poll(f"to contain {part!r}", lambda text: _contains(text, part))

    def not_to_contain_text(self, part: str | Pattern[str]) -> None:
        self._poll(f"not to contain {part!r}", lambda text: not _contains(text, part), needs_all=True)

    def _poll(self, claim: str, holds: Callable[[str], bool], needs_all: bool = False) -> None:
        for left in _attempts(self._timeout):
            seen = self._subject.look(left)
            doubt = seen["reason"] if "error" in seen else needs_all and _what_may_be_missing(seen)
            if not doubt and holds(seen["text"].replace("\r\n", "\n")):
                return
            if seen.get("error") == "invalid_argument":
                break
        actual = None if "error" in seen else _shown(seen["text"])
        self._fail(claim, {"Actual": actual, "Reason": doubt, **(facts_of(seen) if doubt else {})})


def _what_may_be_missing(seen: dict[str, Any]) -> str | None:
    if seen.get("source") == "pixels":
        return "the text was read from pixels, where a word can be missed"
    if seen.get("next_offset") or seen.get("stdout_dropped") or seen.get("stderr_dropped"):
        return "the text is too long to be read whole"
    return seen.get("incomplete_because")


class FileAssertions(TextAssertions):
    _subject: File

    def to_exist(self) -> None:
        self._wait("to exist", "file_exists", path=self._subject.path)


class ElementAssertions(TextAssertions):
    def to_have_text(self, expected: str | list[str] | Pattern[str]) -> None:
        """An empty list means that there is no such element."""
        if expected == []:
            self.not_to_exist()
        else:
            super().to_have_text(expected)

    def to_exist(self) -> None:
        self._poll("to exist", lambda _: True)

    def not_to_exist(self) -> None:
        for _ in _attempts(self._timeout):
            seen = self._subject.look(0)
            if seen.get("error") == "no_control":
                return
        self._fail("not to exist", {"Actual": seen.get("text"), "Reason": seen.get("reason")})


class TargetAssertions(TextAssertions):
    _subject: Target

    def to_look_like(self, picture: str, *, tolerance: float = 0, mask: Iterable[Locator] = ()) -> None:
        """Compares with a PNG, whose path starts at the test's folder. `tolerance` is a fraction of the pixels."""
        compared = self._session.call(
            "vm_looks_like",
            handle=self._subject.handle,
            **self._subject.selector,
            host_path=(self._session.test_folder / picture).resolve(),
            tolerance=tolerance,
            mask=[control.selector for control in mask],
            update=self._session.updates_screenshots,
            timeout_ms=round(1000 * self._timeout),
        )
        if not compared["satisfied"]:
            pictures = zip(compared.get("images", []), compared.get("_images", []))
            facts: dict[str, object] = {name.capitalize(): path for name, path in pictures}
            advice = "if it looks right, run pytest with --update-screenshots"
            self._fail(f"to look like {picture}", {"Reason": compared.get("reason"), **facts, "Advice": advice})


class ControlAssertions(TargetAssertions):
    def to_exist(self) -> None:
        self._wait_for("to exist", "control_exists")

    def not_to_exist(self) -> None:
        """The control's window must still be there, since an app that has vanished has no controls either."""
        self._wait_for("not to exist", "control_gone")
        window = self._session.call("vm_wait", kind="window_exists", handle=self._subject.handle, check_only=True)
        if not window["satisfied"]:
            self._fail(
                "not to exist", {"Reason": "its window has closed", "Advice": "assert to_be_closed, if that is meant"}
            )

    def to_be_enabled(self) -> None:
        self._wait_for("to be enabled", enabled=True)

    def to_be_disabled(self) -> None:
        self._wait_for("to be disabled", enabled=False)

    def to_be_checked(self) -> None:
        self._wait_for("to be checked", state={"toggle": "on"})

    def not_to_be_checked(self) -> None:
        self._wait_for("not to be checked", state={"toggle": "off"})

    def to_be_selected(self) -> None:
        self._wait_for("to be selected", state={"selected": True})

    def _wait_for(self, claim: str, kind: str = "control_matches", **condition: Any) -> None:
        self._wait(claim, kind, handle=self._subject.handle, **self._subject.selector, **condition)


class WindowAssertions(TargetAssertions):
    def to_have_title(self, title: str) -> None:
        for _ in _attempts(self._timeout):
            windows = self._session.call("vm_windows", max_chars=MAX_CHARS)["windows"]
            actual = next((window["title"] for window in windows if window["handle"] == self._subject.handle), None)
            if actual == title:
                return
        self._fail(f"to have the title {title!r}", {"Actual": "it has closed" if actual is None else repr(actual)})

    def to_be_closed(self) -> None:
        self._wait("to be closed", "window_gone", handle=self._subject.handle)


class AppAssertions(_Assertions):
    _subject: App

    def to_exit(self, code: int = 0) -> None:
        """Any code but 0 is a crash, which the test must also allow."""
        for _ in _attempts(self._timeout):
            job = self._session.call("vm_job", job_id=self._subject.job_id, max_chars=MAX_CHARS)
            if job["state"] != "running":
                break
        if job["exit_code"] != code:
            actual = "it still runs" if job["state"] == "running" else ending_of(job)
            self._fail(f"to exit with {code}", {"Actual": actual, "App output": last_lines(job["stderr"])})


@overload
def expect(subject: Window, *, timeout: float | None = None) -> WindowAssertions: ...
@overload
def expect(subject: Locator, *, timeout: float | None = None) -> ControlAssertions: ...
@overload
def expect(subject: File, *, timeout: float | None = None) -> FileAssertions: ...
@overload
def expect(subject: Elements, *, timeout: float | None = None) -> ElementAssertions: ...
@overload
def expect(subject: Text, *, timeout: float | None = None) -> TextAssertions: ...
@overload
def expect(subject: App, *, timeout: float | None = None) -> AppAssertions: ...
def expect(subject: Text | App, *, timeout: float | None = None) -> _Assertions:
    """The assertions for a window, control, file, other text, or app. `timeout` is in seconds."""
    kinds = {
        Window: WindowAssertions,
        Locator: ControlAssertions,
        File: FileAssertions,
        Elements: ElementAssertions,
        Text: TextAssertions,
        App: AppAssertions,
    }
    for kind, assertions in kinds.items():
        if isinstance(subject, kind):
            return assertions(subject.session, subject, timeout)
    raise TypeError(f"expect takes a window, control, file, text or app, not {subject!r}; use assert for a value")
