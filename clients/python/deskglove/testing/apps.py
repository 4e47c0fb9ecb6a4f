"""A program that a test has launched."""

from __future__ import annotations

from .session import Session
from .texts import Text

__tracebackhide__ = True


class App:
    def __init__(self, session: Session, job_id: str, pid: int) -> None:
        self.session, self.job_id, self.pid = session, job_id, pid
        self.stdout = Text(session, "the app's stdout", "vm_job", "stdout", job_id=job_id)
        self.stderr = Text(session, "the app's stderr", "vm_job", "stderr", job_id=job_id)

    def __repr__(self) -> str:
        return f"the app with pid {self.pid}"

    def kill(self) -> None:
        """Ends the app and its children, which does not count as a crash."""
        self.session.call("vm_job", job_id=self.job_id, cancel=True)
