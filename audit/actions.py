"""Picks the actions that a user's AI agent might try on a control."""

from random import Random

from .contract import IDLE_KEY, Action, goal_of
from .snapshot import Snapshot
from .widgets import FONTS, Role, Widget

TEXTS = ("pear", "Blue sky 42", "héllo wörld", "日本語", "a😀b", "x-y_z@q.io", "ÅNGSTRÖM", "aab")
SPECIAL_TEXTS = {
    "limited entry": ("ab", "é1", "abcde", "far too long"),
    "completing entry": ("Oslo", "Bergen", "Tro", "Lima", "Osaka", "Århus"),
    # A password is redacted wherever it shows up later, so these occur nowhere else.
    "password": ("Zq7-kestrel", "Wü9_osprey!"),
    "editable combo box": (*FONTS, "Gothic", "Écriture"),
    "multi-line text": (*TEXTS, "two\nlines"),
    "long document": ("The end.", "héllo", "one\nmore"),
    "date": ("2031-07-19", "2024-02-29", "1999-12-01"),
    "date part": ("1996", "2028", "2032"),
}
CARET_KEYS = ("home", "left", "end shift+left", "home shift+right shift+right")
DOCUMENT_KEYS = ("ctrl+home", "left", "ctrl+end shift+left", "ctrl+home shift+right shift+right")
SKILLS = {
    Role.BUTTON: ("Invoke",),
    Role.TOGGLE: ("Toggle",),
    Role.CHOICE: ("Select", "Invoke", "Toggle"),
    Role.TEXT: ("SetValue",),
    Role.SPIN: ("SetValue",),
    Role.DATE: ("SetValue",),
    Role.SLIDER: ("SetValue",),
    Role.COMBO: ("SetValue",),
    Role.CELL: ("SetValue",),
    Role.EXPANDER: ("Expand", "Collapse", "Toggle"),
    Role.MENU: ("Expand", "Collapse", "Invoke"),
    Role.PANE: ("ScrollDown", "ScrollUp"),
}


def lacking_actions(widget: Widget, offered: list[str]) -> list[str]:
    """What a person can do with the widget, and the tree does not offer."""
    if widget.is_blocked or widget.is_proxy:
        return []
    skills = [SKILLS[widget.role]]
    if widget.opens and widget.role in (Role.CHOICE, Role.COMBO):
        skills.append(("Expand", "Collapse"))
    return [verbs[0] for verbs in skills if not set(verbs) & set(offered)]


def candidates(widget: Widget, offered: list[str], now: Snapshot, random: Random) -> list[Action]:
    actions = [Action(widget, verb) for verb in offered if verb != "SetValue"]
    # Most controls are in view, and scrolling to them would pad the count with actions that cannot fail.
    if not widget.position and random.random() > 0.1:
        actions = [action for action in actions if action.verb != "ScrollIntoView"]
    if ("SetValue" in offered or widget.is_proxy or widget.is_blocked) and widget.kind != "long document":
        actions += [Action(widget, "SetValue", value_for(widget, now, random)) for _ in range(2)]
    # A click in the middle of a cell, a label or a box with an arrow means something else in each toolkit.
    if not widget.cell and not widget.is_proxy and widget.kind != "editable combo box":
        actions.append(Action(widget, "click"))
    if widget.role in (Role.BUTTON, Role.TOGGLE) and not widget.cell and widget.kind != "menu":
        actions.append(Action(widget, "held click"))
    actions += _typing(widget, now, random)
    if keys := _keys(widget):
        actions.append(Action(widget, "key", random.choice(keys)))
    return [action for action in actions if goal_of(action, now)]


def value_for(widget: Widget, now: Snapshot, random: Random) -> str:
    luck = random.random()
    if luck < 0.2 and widget.kind != "date part":
        return now.text(widget.key)
    if widget.limits:
        least, greatest = widget.limits
        return str(random.choice((least - 3, greatest + 49)) if luck < 0.4 else random.randint(least, greatest))
    if widget.role == Role.COMBO:
        return "Durian" if luck < 0.3 else random.choice(widget.choices)
    if luck < 0.25 and widget.role == Role.TEXT:
        return ""
    return random.choice(SPECIAL_TEXTS.get(widget.kind, TEXTS))


def _typing(widget: Widget, now: Snapshot, random: Random) -> list[Action]:
    if widget.role not in (Role.TEXT, Role.SPIN, Role.STATUS):
        return []
    old, text = now.text(widget.key), value_for(widget, now, random)
    if not text or (text == old and len(old) > 24):
        text = "7" if widget.limits else random.choice(SPECIAL_TEXTS.get(widget.kind, TEXTS))
    appended = Action(widget, "type", str(random.randint(1, 9)) if widget.limits else text)
    replaced = Action(widget, "type with clear", text)
    if widget.kind == "long document":
        return [appended]
    # The end of a spin box with a unit may lie before or behind that unit.
    return [replaced] if widget.kind == "committing spin box" else [appended, replaced]


def _keys(widget: Widget) -> tuple[str, ...]:
    if widget.is_blocked or widget.cell or widget.kind == "menu":
        return ()
    if widget.limits:
        return (widget.step_key, widget.step_key, IDLE_KEY)
    if widget.kind == "entry":
        return (*CARET_KEYS, "end backspace")
    if widget.role == Role.TEXT:
        return DOCUMENT_KEYS if widget.kind in ("multi-line text", "long document", "editable region") else CARET_KEYS
    if widget.kind != "link" and (widget.role in (Role.BUTTON, Role.TOGGLE) or widget.kind == "radio group"):
        return ("space",)
    return (IDLE_KEY,) if widget.role in (Role.COMBO, Role.DATE) else ()
