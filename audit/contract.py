"""What each action must achieve, worked out from the gallery's state before it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .snapshot import Snapshot, Value
from .widgets import BY_NAME, ROW_COUNT, TABLE, TRISTATE_CYCLE, Role, Widget

PRESSES = ("click", "Invoke", "Toggle", "Select")
TYPING = ("type", "type with clear")
MENU_PATHS = ("menu path", "wrong menu path")
CLICKS = ("click", "held click", "click at a pixel")
UNREADABLE_VERBS = (*CLICKS, *MENU_PATHS, "Invoke", "key")
# No widget has a use for this key, so whatever it changes is the work of a helping click or key.
IDLE_KEY = "shift"


@dataclass(frozen=True)
class Action:
    widget: Widget
    verb: str
    """One of `CLICKS`, `MENU_PATHS` and `TYPING`, `key`, `SetValue`, `fill`, or an action of vm_invoke."""
    text: str = ""
    """The value, the text, or the keys with spaces between them."""


@dataclass(frozen=True)
class Goal:
    state: dict[str, Value] = field(default_factory=dict)
    unhandled: tuple[str, ...] = ()
    """The keys of `state` for which an app has no handler, such as the text of a field that applies later."""
    press: str | None = None
    condition: Callable[[Snapshot], bool] | None = None
    typed: tuple[str, str, str] | None = None
    """The text that stays in front, the new text, and the text that stays behind."""
    is_possible: bool = True
    """A person could do it."""
    limited: frozenset[str] = frozenset()
    """What the app itself may make of the value instead, by cutting, changing or completing it."""


def is_open(widget: Widget, snapshot: Snapshot) -> bool:
    """Whether a menu, node or tab shows what lies behind it."""
    return bool(snapshot.state[widget.open_key]) if widget.opens else snapshot.state[widget.key] == widget.name


def is_shown(widget: Widget, snapshot: Snapshot) -> bool:
    return all(is_open(BY_NAME[name], snapshot) for name in widget.behind)


def is_pending(widget: Widget, snapshot: Snapshot) -> bool:
    """Whether a field holds an edit that the app has not yet applied."""
    return widget.applies_later and snapshot.state.get(widget.key) != snapshot.state.get(widget.applied_key)


def has_state_to_read(action: Action) -> bool:
    is_plain_press = action.widget.role == Role.BUTTON and action.verb in PRESSES
    return action.verb not in UNREADABLE_VERBS and action.widget.kind != "password" and not is_plain_press


def goal_of(action: Action, before: Snapshot) -> Goal | None:
    """None if the action has no meaning for such a widget."""
    widget, verb = action.widget, action.verb
    if verb in MENU_PATHS:
        # A path opens the menus that hide its item. A wrong one ends in an item that no menu has.
        goal = _press(widget, "click", before)
        return goal and replace(goal, is_possible=verb == "menu path")
    if verb.startswith("Scroll"):
        goal = _scroll(action, before)
    elif verb in ("Expand", "Collapse"):
        goal = _open(widget, verb == "Expand", before)
    elif verb in (*TYPING, "SetValue"):
        goal = _enter(action, before)
    elif verb == "key":
        goal = _keys(action, before)
    else:
        goal = _press(widget, verb, before)
    # A blocked widget can still be scrolled to, and a read-only field can take the focus.
    is_blocked = widget.is_blocked and goal is not None and bool(goal.state or goal.press)
    if goal and (is_blocked or not is_shown(widget, before)):
        return replace(goal, is_possible=False)
    return goal


def _focus(widget: Widget) -> Goal:
    return Goal(condition=lambda after: after.focus == widget.key)


def _open(widget: Widget, wanted: bool, before: Snapshot) -> Goal | None:
    if not widget.opens or widget.open_key not in before.state:
        return None
    is_popup = widget.role not in (Role.CHOICE, Role.EXPANDER)
    return Goal({widget.open_key: wanted}, unhandled=(widget.open_key,) if is_popup else ())


def _press(widget: Widget, verb: str, before: Snapshot) -> Goal | None:
    now = before.state[widget.key]
    if widget.cell and verb == "Select":
        return Goal({TABLE: widget.cell[0]}) if TABLE in before.state else None
    match widget.role:
        case Role.BUTTON:
            return Goal(press=widget.key)
        case Role.TOGGLE:
            return Goal({widget.key: TRISTATE_CYCLE[now] if isinstance(now, str) else not now})
        # Some toolkits show a radio button as a check box, but nobody can toggle the chosen one off.
        case Role.CHOICE if not (verb == "Toggle" and now == widget.name):
            return Goal({widget.key: widget.name})
        case Role.EXPANDER:
            return _open(widget, not now, before)
        case Role.MENU | Role.COMBO if not is_open(widget, before):
            return _open(widget, True, before)
        case Role.TEXT if verb == "click":
            return _focus(widget)
    return None


def _keys(action: Action, before: Snapshot) -> Goal | None:
    widget = action.widget
    old = before.text(widget.key)
    if action.text == "space":
        return _press(widget, "click", before)
    if action.text == "end backspace":
        return Goal({widget.key: old[:-1]}, unhandled=_unhandled(widget))
    if widget.limits and action.text == widget.step_key:
        if is_pending(widget, before) or not old.isdigit() or int(old) >= widget.limits[1]:
            return None
        return Goal({widget.key: str(int(old) + 1)}, unhandled=_unhandled(widget))
    return _focus(widget) if action.text == IDLE_KEY else _caret(action, before)


def _caret(action: Action, before: Snapshot) -> Goal | None:
    key = action.widget.key
    length = len(before.text(key))
    start, end = before.selection if before.focus == key and before.selection else (length, length)
    match action.text.replace("ctrl+", ""):
        case "home":
            wanted = (0, 0)
        # Toolkits differ in where Left goes from a selection.
        case "left" if start == end:
            wanted = (max(start - 1, 0),) * 2
        case "end shift+left":
            wanted = (max(length - 1, 0), length)
        case "home shift+right shift+right":
            wanted = (0, min(length, 2))
        case _:
            return None
    return Goal(condition=lambda after: (after.focus, after.selection) == (key, wanted))


def _unhandled(widget: Widget) -> tuple[str, ...]:
    return (widget.key,) if widget.applies_later else ()


def _enter(action: Action, before: Snapshot) -> Goal | None:
    widget, text = action.widget, action.text
    if widget.role == Role.COMBO:
        return Goal({widget.key: text}, is_possible=text in widget.choices)
    if widget.role not in (Role.TEXT, Role.SPIN, Role.DATE, Role.SLIDER, Role.CELL, Role.STATUS):
        return None
    head = tail = ""
    if action.verb == "type":
        if before.focus == widget.key and not before.selection and widget.role == Role.SPIN:
            # A page cannot tell where the caret of a number field is.
            return None
        old = before.text(widget.key)
        start, end = before.selection if before.focus == widget.key and before.selection else (len(old), len(old))
        head, tail = old[:start], old[end:]
    if widget.kind == "date part" and not (tail := before.text(widget.key)[-len("-12-31") :]):
        return None
    wanted = head + text + tail
    state: dict[str, Value] = {widget.key: wanted}
    if action.verb == "SetValue" and widget.applies_later:
        state[widget.applied_key] = wanted
    return Goal(
        state, _unhandled(widget), typed=(head, text, tail), limited=frozenset(_limited(action, head, tail) - {wanted})
    )


def clamped(widget: Widget, text: str) -> str:
    if not widget.limits:
        return text
    least, greatest = widget.limits
    return str(min(max(int(text), least), greatest) if text.removeprefix("-").isdigit() else least)


def _limited(action: Action, head: str, tail: str) -> set[str]:
    widget, text = action.widget, action.text
    wanted = head + text + tail
    if widget.limits and clamped(widget, wanted) != wanted:
        # A spin box may also drop a minus sign, and each digit that would lead out of its range.
        digits = text.removeprefix("-")
        kept = {head + digits[:length] + tail for length in range(len(digits) + 1) if action.verb in TYPING}
        return kept | {clamped(widget, wanted)}
    if widget.max_length:
        return {head + text[: widget.max_length - len(head + tail)] + tail}
    if widget.kind == "upper-case entry":
        return {wanted.upper()}
    # Only typing leaves a completion in place.
    return {whole for whole in widget.choices if wanted and whole.startswith(wanted) and action.verb in TYPING}


def _scroll(action: Action, before: Snapshot) -> Goal | None:
    widget = action.widget
    if action.verb == "ScrollIntoView":
        if not widget.position:
            return Goal(condition=lambda after: is_shown(widget, after))
        pane, top, bottom = widget.position
        # Toolkits round their scroll positions, and some count in whole rows.
        slack = 0.5 / ROW_COUNT
        return Goal(
            condition=lambda after: after.viewports[pane][0] < bottom + slack and after.viewports[pane][1] > top - slack
        )
    if widget.role != Role.PANE:
        return None
    top, bottom = before.viewports[widget.key]
    if action.verb == "ScrollDown" and bottom < 0.99:
        return Goal(condition=lambda after: after.viewports[widget.key][0] > top)
    if action.verb == "ScrollUp" and top > 0.01:
        return Goal(condition=lambda after: after.viewports[widget.key][0] < top)
    return None
