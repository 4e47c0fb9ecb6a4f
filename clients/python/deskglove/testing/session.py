"""Makes a test's calls, and stops the test as soon as one shows that something went wrong."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Collection

from ..client import Deskglove
from ..errors import DeskgloveError
from .failures import AppError, CheckFailed, ToolError, explain, facts_of
from .faults import crash_of, faults_of

__tracebackhide__ = True
# The most text that a tool returns at once.
MAX_CHARS = 4_000_000
# Evidence shows the calls of one task, and the routine looks at the apps would bury those of the test.
WATCHING_TASK = "pytest-watching"
RETRY_PAUSE = 0.1


def _may_pass(result: dict[str, Any]) -> bool:
    """A page that reloads replaces its controls, and a busy app comes back. Only what was not sent is tried again."""
    return (
        result.get("error") in ("stale_element", "target_not_responding") and result.get("dispatched", False) is False
    )


@dataclass
class Session:
    client: Deskglove
    # Apps start in this folder.
    root: Path
    # The paths of pictures start at this folder.
    test_folder: Path
    # How many seconds a control or an assertion is waited for.
    timeout: float
    allowed_faults: Collection[str]
    updates_screenshots: bool
    # A browser prints much that has nothing to do with the page, so only the evidence shows its output.
    browser_jobs: set[str] = field(default_factory=set)

    def milliseconds(self, timeout: float | None) -> int:
        return round(1000 * (self.timeout if timeout is None else timeout))

    def attempt(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """The tool's JSON, even if that is an error."""
        try:
            return self.client.call(tool, **{name: value for name, value in arguments.items() if value is not None})
        except DeskgloveError as error:
            return error.result

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        deadline = time.monotonic() + (arguments.get("timeout_ms") or 1000 * self.timeout) / 1000
        result = self.attempt(tool, **arguments)
        while _may_pass(result) and "index" not in arguments and time.monotonic() < deadline:
            time.sleep(RETRY_PAUSE)
            result = self.attempt(tool, **arguments)
        effect = result.get("effect") or {}
        # A launch that fails has the app's output in its own error.
        if "error" in result and tool == "vm_launch":
            raise ToolError(result, tool)
        signs = [result.get("page_errors"), *map(effect.get, ("output", "traceback", "exited", "page_errors"))]
        if "error" in result or (any(signs) and tool != "vm_job"):
            self.check_apps()
        # The process may be one that the launched app has started, whose end its job does not tell.
        if effect.get("exited", {}).get("crashed") and "crash" not in self.allowed_faults:
            raise AppError(crash_of(effect["exited"], {"App output": effect.get("output")}))
        if "error" in result:
            raise ToolError(result, tool)
        return result

    def act(self, description: str, tool: str, /, **arguments: Any) -> dict[str, Any]:
        result = self.call(tool, **arguments)
        # A crash that gets here is one that the test allows, and no action is verified after it.
        has_crashed = (result.get("effect") or {}).get("exited", {}).get("crashed")
        if result.get("verified") is False and not has_crashed:
            values = {"Expected": "expected", "Actual": "value", "State": "state"}
            read_back = {label: repr(result[key]) for label, key in values.items() if key in result}
            self.fail(f"{description} did not work", {**read_back, **facts_of(result)})
        return result

    def fail(self, headline: str, facts: dict[str, object]) -> None:
        # If an app has gone wrong, then that is the likelier cause.
        self.check_apps()
        raise CheckFailed(explain(headline, facts))

    def app_jobs(self, *, as_evidence: bool = False, settle: bool = False) -> list[dict[str, Any]]:
        """The launched apps with their output. There are none if the test has turned the sandbox off."""
        listed = [job for job in self.attempt("vm_job", task_id=WATCHING_TASK).get("jobs", []) if job.get("app")]
        task = None if as_evidence else WATCHING_TASK
        reading = {"max_chars": MAX_CHARS, "settle": settle, "task_id": task}
        jobs = [self.attempt("vm_job", job_id=job["job_id"], **reading) for job in listed]
        for job in jobs:
            if "error" in job:
                raise ToolError(job, "vm_job")
        return jobs

    def faults(self, *, settle: bool = False) -> list[str]:
        """With `settle`, each app may first finish what it has begun."""
        return [fault for job in self.app_jobs(settle=settle) for fault in faults_of(job, self.allowed_faults)]

    def check_apps(self, *, settle: bool = False) -> None:
        if faults := self.faults(settle=settle):
            raise AppError("\n".join(faults))
