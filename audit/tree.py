"""Reads the tree that deskglove shows, and finds a gallery's widgets in it."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from .widgets import Role, Widget

QUOTED = r'"(?:[^"\\]|\\.)*"'
LINE = re.compile(rf"( *)\[(\d+)\] (\w+)(?: ({QUOTED}))?(.*)")
PANE_CONTENT = {"Rows": re.compile(r"Row \d+"), "Terms": re.compile(r"Clause \d+|Accept terms")}
FIELD_ROLES = (Role.TEXT, Role.SPIN, Role.DATE, Role.SLIDER, Role.COMBO, Role.TOGGLE)
CELL_TYPES = ("DataItem", "CheckBox", "Edit", "Text")
LABEL_WIDTH = 150


class Rect(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    def holds(self, other: "Rect") -> bool:
        is_across = self.left <= other.left and other.left + other.width <= self.left + self.width
        return is_across and self.top <= other.top and other.top + other.height <= self.top + self.height

    def is_right_of(self, other: "Rect") -> bool:
        return self.left > other.left + other.width / 2 and 0 < other.top + other.height / 2 - self.top < self.height


@dataclass(frozen=True, eq=False)
class Control:
    observation_id: str
    index: int
    control_type: str
    name: str
    actions: list[str]
    line: str
    rect: Rect | None = None
    parent: "Control | None" = None

    def ancestors(self) -> "list[Control]":
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def is_in_view(self) -> bool:
        """Whether it lies whole inside everything that holds it."""
        around = [outer.rect for outer in self.ancestors() if outer.rect]
        return self.rect is not None and all(outer.holds(self.rect) for outer in around)


def parse_outline(observation: Any) -> list[Control]:
    controls: list[Control] = []
    parents: list[tuple[int, Control]] = []
    for line in observation.get("controls", "").split("\n"):
        if not (parts := LINE.fullmatch(line)):
            continue
        indent, index, control_type, name, rest = parts.groups()
        rest = re.sub(QUOTED, "", rest)
        offered, rect = re.search(r"actions=\[(.*?)\]", rest), re.search(r"\((-?\d+),(-?\d+) (\d+)x(\d+)\)", rest)
        parents = [(depth, parent) for depth, parent in parents if depth < len(indent)]
        control = Control(
            observation["observation_id"],
            int(index),
            control_type,
            json.loads(name) if name else "",
            offered[1].split(",") if offered else [],
            line.strip()[:200],
            Rect(*map(int, rect.groups())) if rect else None,
            parents[-1][1] if parents else None,
        )
        controls.append(control)
        parents.append((len(indent), control))
    return controls


def parse_matches(found: Any) -> list[Control]:
    return [
        Control(
            found["observation_id"],
            match["index"],
            match["control_type"],
            match["name"],
            match["actions"],
            f"[{match['index']}] {match['control_type']} {match['name']!r} {match['state']} {match['actions']}",
        )
        for match in found.get("matches", [])
    ]


def by_name(widget: Widget, controls: list[Control]) -> Control | None:
    if widget.role == Role.PANE:
        inside = next((control for control in controls if PANE_CONTENT[widget.name].search(control.line)), None)
        around = [one for one in inside.ancestors() if one.control_type not in ("Document", "Window")] if inside else []
        return next((control for control in around if {"ScrollDown", "ScrollUp"} & set(control.actions)), None)
    named = [control for control in controls if control.name.strip() == widget.name]
    if widget.kind == "date part":
        named = [control for control in controls if widget.name in control.name.split()]
    if widget.role == Role.STATUS:
        named = [control for control in controls if widget.name in control.line]
    suitable = [control for control in named if control.control_type in widget.types]
    best = min(suitable, key=lambda control: widget.types.index(control.control_type), default=None)
    if best and best.control_type == "Text" and widget.role == Role.CHOICE:
        # A row that has no name of its own is known by the label inside it.
        return next((row for row in best.ancestors()[:3] if row.control_type in ("ListItem", "TreeItem")), best)
    return best


def parts_of(control: Control, controls: list[Control]) -> list[Control]:
    """With the inner control of the same name by which some trees expand a row."""
    inner = [one for one in controls if one.parent is control and one.name == control.name]
    return [control, *(one for one in inner if {"Expand", "Collapse"} & set(one.actions))]


def by_place(widget: Widget, controls: list[Control]) -> Control | None:
    """A cell by its column, or a nameless field as the control to the right of its label."""
    name = widget.cell[0] if widget.cell else widget.name
    anchor = next((control.rect for control in controls if control.name.strip() == name and control.rect), None)
    if anchor is None or widget.is_proxy or not (widget.cell or widget.role in FIELD_ROLES):
        return None
    types = CELL_TYPES if widget.cell else widget.types
    beside = [
        (control.rect.left, control)
        for control in controls
        if control.control_type in types and control.rect and control.rect.is_right_of(anchor)
    ]
    ordered = [control for _, control in sorted(beside, key=lambda pair: pair[0])]
    outermost = [control for control in ordered if not set(control.ancestors()) & set(ordered)]
    if not widget.cell:
        # A control further away belongs to another column of the window.
        return next((one for one in outermost[:1] if one.rect and one.rect.left < anchor.left + LABEL_WIDTH), None)
    if len(outermost) < widget.cell[1]:
        return None
    cell = outermost[widget.cell[1] - 1]
    fields = (inner for inner in ordered if inner.control_type in ("CheckBox", "Edit"))
    return next((inner for inner in fields if cell in inner.ancestors()), cell)
