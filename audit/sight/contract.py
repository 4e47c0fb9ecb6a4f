"""What an action on a gallery without a tree must achieve, and which texts a selector names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..snapshot import POPUP, Caption, Snapshot, Value

TYPING = ("type", "type with clear", "set value", "type into the window")
ERASING = ["end", "backspace"]


@dataclass(frozen=True)
class Goal:
    """The default is that nothing happens."""

    press: str | None = None
    state: dict[str, Value] = field(default_factory=dict)
    opens: bool = False
    edited: str | None = None
    """The field that may take any value, since the app may cut, filter or change what is typed."""
    menu: str | None = None
    """The menu that may close."""
    must_refuse: str | None = None
    """Why the call names no single widget."""
    is_operable: bool = False
    """A person could do it, so a refusal is false."""
    is_typing: bool = False


def _as_drawn(name: str) -> str:
    """Letter case counts in a whole name, unless all its capitals differ from the small letters only in size."""
    return name.strip().lower() if set(name.strip()) <= set("COSUVWXZ") else name.strip()


def named(selector: Mapping[str, Any], captions: list[Caption]) -> list[Caption]:
    if "control_name" in selector:
        return [one for one in captions if _as_drawn(one.text) == _as_drawn(selector["control_name"])]
    return [one for one in captions if selector["name_contains"].casefold() in one.text.casefold()]


def goal_of(verb: str, text: str, meant: list[Caption], now: Snapshot) -> Goal:
    """`meant` has the texts that the call names. An open menu keeps the pointer from their twins in the window."""
    meant = [one for one in meant if one.menu] or meant
    if len(meant) != 1:
        return Goal(must_refuse=f"{len(meant)} texts have that name")
    (caption,) = meant
    if verb == "hover":
        return Goal(is_operable=True)
    return _click(caption, now) if verb == "click" else editing(verb, text, caption.field, now)


def editing(verb: str, text: str, key: str | None, now: Snapshot) -> Goal:
    if key is None:
        return Goal(is_typing=True)
    old = now.text(key)
    start, end = now.selection or (0, 0)
    results = {"key": old[:-1], "type": old + text, "type into the window": old[:start] + text + old[end:]}
    return Goal(state={key: results.get(verb, text)}, edited=key, is_operable=True, is_typing=verb in TYPING)


def _click(caption: Caption, now: Snapshot) -> Goal:
    key = caption.key or POPUP
    match caption.click:
        case "press":
            return Goal(press=key, menu=caption.menu, is_operable=True)
        case "toggle":
            return Goal(state={key: not now.state[key]}, is_operable=True)
        case "choose":
            return Goal(state={key: caption.text}, is_operable=True)
        case "open":
            return Goal(state={key: True} if caption.key else {}, opens=True, is_operable=True)
    return Goal(menu=caption.menu)
