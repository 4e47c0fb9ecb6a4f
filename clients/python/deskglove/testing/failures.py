"""The ways in which a test fails, each with one fact on a line."""

from __future__ import annotations

import textwrap
from typing import Any, Mapping

from ..errors import DeskgloveError


def explain(headline: str, facts: Mapping[str, object]) -> str:
    """Facts that are empty are left out, and one of several lines stands below its label."""
    lines = [headline]
    for label, fact in facts.items():
        text = "\n".join(map(str, fact)) if isinstance(fact, list) else str(fact or "").strip("\n")
        if "\n" in text:
            lines += [f"  {label}:", textwrap.indent(text, "    ")]
        elif text:
            lines.append(f"  {label}: {text}")
    return "\n".join(lines)


def facts_of(result: Mapping[str, Any]) -> dict[str, object]:
    """What a tool's result or error says of why it went wrong."""
    effect = result.get("effect") or {}
    last_look = (result.get("expect") or result).get("last") or {}
    return {
        "Near misses": result.get("near_misses") or last_look.get("near_misses"),
        "Matches": result.get("matches"),
        "App output": result.get("output") or effect.get("output"),
        "Page errors": effect.get("page_errors"),
        "Warning": result.get("warning"),
        "Advice": result.get("next"),
    }


class CheckFailed(AssertionError):
    """An assertion did not come true in time, or an action was read back and had not worked."""


class AppError(AssertionError):
    """A launched app has crashed or printed a traceback, or its page has thrown."""


class ToolError(DeskgloveError):
    """A tool answered with an error."""

    def __init__(self, result: dict[str, Any], tool: str = "The tool") -> None:
        super().__init__(result)
        self.tool = tool

    def __str__(self) -> str:
        return explain(
            f"{self.tool} returned the error {self.code!r}", {"Reason": self.reason, **facts_of(self.result)}
        )
