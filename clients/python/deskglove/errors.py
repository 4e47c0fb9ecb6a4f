"""The two ways in which a call fails."""

from __future__ import annotations

from typing import Any


class DeskgloveError(Exception):
    """The tool answered with an error. `result` is its whole JSON."""

    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__(result)
        self.result = result
        self.code: str = result.get("error", "failed")
        self.reason: str = result.get("reason", "")
        self.next: str = result.get("next", "")

    def __str__(self) -> str:
        return f"{self.code}: {self.reason} (next: {self.next})"


class TransportError(Exception):
    """The server could not be reached, refused the request, or gave no whole answer."""
