"""Finds what went wrong in an app, from what vm_job says of it."""

from __future__ import annotations

import re
from typing import Any, Collection, Mapping

from .failures import explain

# A scenario's `allow` takes the same words.
KINDS = ("crash", "exception", "page_error", "freeze")
SHOWN_LINES = 20


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-SHOWN_LINES:])


def ending_of(job: Mapping[str, Any]) -> str:
    return str(job.get("signal") or job.get("exception") or f"exit code {job.get('exit_code')}")


def _gist(report: str) -> str:
    """The line that names the exception. A summary of the tests shows only the first line of each failure."""
    # Python draws a margin beside a group of exceptions.
    lines = [re.sub(r"^  [|+] ", "", line) for line in report.splitlines()]
    named = (line for line in lines if line[:1].strip() and "Traceback (most recent call last)" not in line)
    return next(named, lines[0].strip())


def crash_of(ending: Mapping[str, Any], facts: Mapping[str, object]) -> str:
    is_by_itself = not ending.get("signal") and not ending.get("exception")
    advice = 'if that exit code is meant, mark the test with deskglove(allow=["crash"])' if is_by_itself else None
    return explain(f"The app crashed with {ending_of(ending)}", {**facts, "Advice": advice})


def faults_of(job: Mapping[str, Any], allowed: Collection[str]) -> list[str]:
    faults, app = [], {"App": job["command"]}
    if (crash := job if job.get("crashed") else job.get("crashed_helper")) and "crash" not in allowed:
        faults.append(crash_of(crash, {**app, "App output": last_lines(job["stdout"] + job["stderr"])}))
    # The exception of which an app has died is part of its crash.
    if job.get("traceback") and "exception" not in allowed and not crash:
        advice = 'if the app only logs it, mark the test with deskglove(allow=["exception"])'
        headline = f"The app printed a traceback: {_gist(job['traceback'])}"
        faults.append(explain(headline, {**app, "App output": job["traceback"], "Advice": advice}))
    if job.get("page_errors") and "page_error" not in allowed:
        headline = f"The page had an error: {_gist(job['page_errors'][0])}"
        faults.append(explain(headline, {"Page errors": job["page_errors"]}))
    if job.get("frozen") and "freeze" not in allowed:
        faults.append(explain("The app is frozen: its window does not respond", app))
    return faults
