"""Reads the `controls` text of an observation."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Iterable

QUOTED = r'"(?:[^"\\]|\\.)*"'
HEAD = re.compile(rf"( *)\[(\d+)\] (\w+)(?: ({QUOTED}))?")
PART = re.compile(rf" (?:\((-?\d+),(-?\d+) (\d+)x(\d+)\)|(\w+)(?:=({QUOTED}|\S+)(…)?)?)")


@dataclass
class Control:
    index: int
    depth: int
    control_type: str
    name: str = ""
    automation_id: str = ""
    # Left, top, right and bottom, in screen pixels.
    rect: tuple[int, int, int, int] | None = None
    value: str | None = None
    value_truncated: bool = False
    # The line's other words: "disabled", "focused", "toggle=on", …
    states: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)

    def contains(self, x: int, y: int) -> bool:
        return self.rect is not None and self.rect[0] <= x < self.rect[2] and self.rect[1] <= y < self.rect[3]


def _parse_line(line: str) -> Control:
    head = HEAD.match(line)
    if not head:
        raise ValueError(f"not a line of a control tree: {line[:80]!r}")
    control = Control(int(head[2]), len(head[1]), head[3], json.loads(head[4] or '""'))
    for part in PART.finditer(line, head.end()):
        key, text = part[5], part[6] or ""
        text = json.loads(text) if text.startswith('"') else text
        if key is None:
            left, top, width, height = map(int, part.group(1, 2, 3, 4))
            control.rect = (left, top, left + width, top + height)
        elif key == "id":
            control.automation_id = text
        elif key == "value":
            control.value, control.value_truncated = text, bool(part[7])
        elif key == "actions":
            control.actions = text.strip("[]").split(",")
        else:
            control.states.append(f"{key}={text}" if text else key)
    return control


def parse_controls(text: str) -> list[Control]:
    # Not splitlines, which would also split at characters that a name may hold.
    return [_parse_line(line) for line in text.split("\n") if line.strip()]


def find_controls(
    controls: str | Iterable[Control],
    *,
    control_type: str | None = None,
    name: str | None = None,
    automation_id: str | None = None,
    value: str | None = None,
    state: str | None = None,
    action: str | None = None,
    point: tuple[int, int] | None = None,
) -> list[Control]:
    """Those that match everything given, in tree order. At a point, the innermost comes last."""
    return [
        control
        for control in (parse_controls(controls) if isinstance(controls, str) else controls)
        if (control_type is None or control_type.lower() == control.control_type.lower())
        and name in (None, control.name)
        and automation_id in (None, control.automation_id)
        and value in (None, control.value)
        and state in (None, *control.states)
        and action in (None, *control.actions)
        and (point is None or control.contains(*point))
    ]
