"""What a gallery reports of itself."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

Value = str | bool | None
POPUP = "a popup"
"""The key of the effect that a menu, a list or a cell's editor has opened."""


class Event(NamedTuple):
    """One run of a handler. `key` names the state or the button that the handler belongs to."""

    key: str
    signal: str
    value: Value = None


class Caption(NamedTuple):
    """A text that a gallery without a tree shows."""

    text: str
    kind: str
    click: str = "nothing"
    """What a click on it does: `press`, `toggle`, `choose`, `open` or `nothing`."""
    key: str | None = None
    """The handler or state that such a click concerns."""
    field: str | None = None
    """The key of the field that it labels or lies in, if a person can type there."""
    rect: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The left, top, width and height of its widget or row on the screen."""
    menu: str | None = None
    """The key of the open menu that it lies in."""


@dataclass(frozen=True)
class Snapshot:
    state: dict[str, Value]
    events: list[Event] = field(default_factory=list)
    """The handlers that ran since the snapshot before."""
    focus: str | None = None
    selection: tuple[int, int] | None = None
    """In code points of the focused field. Both ends are the caret if nothing is selected."""
    viewports: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The top and bottom of what each scrolled pane shows, as fractions of its content."""
    has_popup: bool = False
    captions: list[Caption] = field(default_factory=list)

    @classmethod
    def parse(cls, report: Any) -> Self:
        return cls(
            report["state"],
            [Event(*event) for event in report["events"]],
            report["focus"],
            tuple(report["selection"]) if report["selection"] else None,
            {name: tuple(ends) for name, ends in report["viewports"].items()},
            report["has_popup"],
            [Caption(**caption) for caption in report.get("captions", [])],
        )

    def followed_by(self, later: Self) -> Self:
        return replace(later, events=self.events + later.events)

    def text(self, key: str) -> str:
        return str(self.state[key] or "")
