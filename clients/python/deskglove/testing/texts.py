"""Whatever has a text that a test can read, and assert on."""

from __future__ import annotations

from typing import Any

from .failures import ToolError
from .session import MAX_CHARS, Session

__tracebackhide__ = True


class Text:
    """One field of what a tool returns for the same arguments."""

    def __init__(self, session: Session, description: str, tool: str, field: str, /, **arguments: Any) -> None:
        self.session, self._description = session, description
        self._tool, self._field, self._arguments = tool, field, arguments

    def __repr__(self) -> str:
        return self._description

    def read(self) -> str:
        """The text as it is now. To wait for a text, use `expect`."""
        result = self.look(self.session.timeout)
        if "error" in result:
            self.session.check_apps()
            raise ToolError(result, self._tool)
        return str(result["text"])

    def look(self, timeout: float) -> dict[str, Any]:
        """The tool's error, or its result with the text as `text`. A control is waited for, up to the timeout."""
        wait = self.session.milliseconds(timeout) if self._tool == "vm_read" else None
        result = self.session.attempt(self._tool, **self._arguments, max_chars=MAX_CHARS, timeout_ms=wait)
        return result if "error" in result else {**result, "text": result.get(self._field) or ""}


class File(Text):
    """A text file in the sandbox."""

    def __init__(self, session: Session, path: str) -> None:
        super().__init__(session, f"the file {path}", "vm_files", "text", action="read", path=path)
        self.path = path

    def write(self, text: str) -> None:
        self.session.act(f"Writing {self}", "vm_files", action="write", path=self.path, content=text)


class Elements(Text):
    """The elements of a page that a CSS selector matches."""
