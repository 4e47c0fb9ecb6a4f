"""Makes a test's calls, and stops the test as soon as one shows that something went wrong."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Collection

from ..client import Deskglove
from ..errors import DeskgloveError
from .failures import AppError, CheckFailed, ToolError, explain, facts_of
from .faults import faults_of

__tracebackhide__ = True
# The most text that a tool returns at once.
MAX_CHARS = 4_000_000
# Evidence shows the calls of one task, and the routine looks at the apps would bury those of the test.
WATCHING_TASK = "pytest-watching"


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
        result = self.attempt(tool, **arguments)
        effect = result.get("effect") or {}
        # A launch that fails has the app's output in its own error.
        if "error" in result and tool == "vm_launch":
            raise ToolError(result, tool)
        if "error" in result or any(map(effect.get, ("output", "exited", "page_errors"))):
            self.check_apps()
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

    def app_jobs(self, *, as_evidence: bool = False) -> list[dict[str, Any]]:
        """The launched apps with their output. There are none if the test has turned the sandbox off."""
        listed = [job for job in self.attempt("vm_job", task_id=WATCHING_TASK).get("jobs", []) if job.get("app")]
        task = None if as_evidence else WATCHING_TASK
        jobs = [self.attempt("vm_job", job_id=job["job_id"], max_chars=MAX_CHARS, task_id=task) for job in listed]
        for job in jobs:
            if "error" in job:
                raise ToolError(job, "vm_job")
        return jobs

    def check_apps(self) -> None:
        if faults := [fault for job in self.app_jobs() for fault in faults_of(job, self.allowed_faults)]:
            raise AppError("\n".join(faults))
