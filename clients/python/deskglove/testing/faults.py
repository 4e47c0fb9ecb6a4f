"""Finds what went wrong in an app, from what vm_job says of it."""

from __future__ import annotations

from typing import Any, Collection, Mapping

from .failures import explain

# A scenario's `allow` takes the same words.
KINDS = ("crash", "exception", "page_error")
SHOWN_LINES = 20


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-SHOWN_LINES:])


def ending_of(job: Mapping[str, Any]) -> str:
    return str(job.get("signal") or job.get("exception") or f"exit code {job.get('exit_code')}")


def _gist(report: str) -> str:
    """The line that names the exception. A summary of the tests shows only the first line of each failure."""
    return next((line for line in report.splitlines() if line[:1].strip() and not line.startswith("Traceback")), "")


def faults_of(job: Mapping[str, Any], allowed: Collection[str]) -> list[str]:
    faults, app = [], {"App": job["command"]}
    if job.get("crashed") and "crash" not in allowed:
        output = {"App output": last_lines(job["stderr"])}
        faults.append(explain(f"The app crashed with {ending_of(job)}", {**app, **output}))
    # The exception of which an app has died is part of its crash.
    if job.get("traceback") and "exception" not in allowed and not job.get("crashed"):
        headline = f"The app printed a traceback: {_gist(job['traceback'])}"
        faults.append(explain(headline, {**app, "App output": job["traceback"]}))
    if job.get("page_errors") and "page_error" not in allowed:
        headline = f"The page threw an error: {_gist(job['page_errors'][0])}"
        faults.append(explain(headline, {"Page errors": job["page_errors"]}))
    return faults
