"""Compares a reply with what the gallery saw."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from .allowance import is_allowed, is_allowed_to_stay
from .contract import MENU_PATHS, Action, Goal, has_state_to_read
from .snapshot import POPUP, Event, Snapshot


class Verdict(StrEnum):
    FALSE_SUCCESS = "false success"
    STRAY_EFFECT = "stray effect"
    FALSE_FAILURE = "false failure"
    FALSE_REFUSAL = "false refusal"
    UNKNOWN = "unknown"
    WRONG_TARGET = "wrong target"
    UNVERIFIED = "unverified"


def judge(
    action: Action, goal: Goal, reply: Mapping[str, Any], before: Snapshot, after: Snapshot
) -> dict[Verdict, str]:
    """Each verdict with its reason. There is none if the reply is true and nothing else happened."""
    verdicts = {}
    is_error = "error" in reply
    is_refusal = is_error and reply.get("dispatched") is False
    if strays := effects_of(before, after) if is_refusal else strays_of(action, goal, before, after):
        verdicts[Verdict.STRAY_EFFECT] = "; ".join(map(describe, strays[:4]))
    missing, verified = missing_of(goal, before, after), reply.get("verified")
    if is_error or verified is False:
        said = f"{reply['error']}: {reply.get('reason')}" if is_error else "verified is false"
        # A key that changes nothing leaves no sign of having arrived.
        is_traceless = action.verb == "key" and not (goal.state or goal.press)
        # Whatever has changed at a pixel's height since its screenshot is a reason to look again.
        is_outdated = action.verb == "click at a pixel" and is_refusal and reply["error"] == "stale_observation"
        if not missing and not is_refusal and not is_traceless and goal.is_possible:
            verdicts[Verdict.FALSE_FAILURE] = f"{said}, but it worked"
        elif goal.is_possible and not is_outdated and not is_limited_by_the_app(action, goal, after, is_refusal):
            verdicts[Verdict.FALSE_REFUSAL] = f"{said}, and {missing}" if missing and not is_refusal else said
    elif verified is None and has_state_to_read(action):
        verdicts[Verdict.UNKNOWN] = missing or "it worked"
    elif missing:
        verdicts[Verdict.FALSE_SUCCESS] = missing
    return verdicts


def effects_of(before: Snapshot, after: Snapshot) -> list[Event]:
    """The handlers that ran, and the changes of state that no handler told of."""
    told = {(event.key, event.value) for event in after.events}
    changed = [(key, value) for key, value in after.state.items() if value != before.state.get(key)]
    changed += [(POPUP, True)] * (after.has_popup and not before.has_popup)
    return after.events + [Event(key, "state", value) for key, value in changed if (key, value) not in told]


def is_limited_by_the_app(action: Action, goal: Goal, after: Snapshot, is_refusal: bool) -> bool:
    """Only a range can be known beforehand. Any other limit shows in what the app makes of the text."""
    return bool(goal.limited and action.widget.limits) if is_refusal else after.state[action.widget.key] in goal.limited


def strays_of(action: Action, goal: Goal, before: Snapshot, after: Snapshot) -> list[Event]:
    return _strays(effects_of(before, after), action, goal, before) or _left_over(action, goal, before, after)


def _left_over(action: Action, goal: Goal, before: Snapshot, after: Snapshot) -> list[Event]:
    if action.verb in MENU_PATHS and after.has_popup:
        return [Event(POPUP, "left at", True)]
    ends = [Event(key, "left at", after.state[key]) for key in goal.state]
    return [end for end in ends if not is_allowed_to_stay(end.key, end.value, goal, before)]


def _strays(effects: list[Event], action: Action, goal: Goal, before: Snapshot) -> list[Event]:
    strays, is_press_due = [], goal.is_possible
    for effect in effects:
        if effect.key == goal.press and is_press_due:
            is_press_due = False
        elif goal.is_possible and effect.key in goal.state and effect.value == goal.state[effect.key]:
            continue
        elif not is_allowed(effect, action, goal, before):
            strays.append(effect)
    return strays


def missing_of(goal: Goal, before: Snapshot, after: Snapshot) -> str | None:
    """What the app lacks of the goal."""
    if goal.press and not any(event.key == goal.press for event in after.events):
        return f"the handler of {goal.press} did not run"
    for key, wanted in goal.state.items():
        if after.state[key] != wanted:
            return f"{key} is {shortened(after.state[key])!r}, not {shortened(wanted)!r}"
        is_handled = any((event.key, event.value) == (key, wanted) for event in after.events)
        if before.state[key] != wanted and key not in goal.unhandled and not is_handled:
            return f"{key} changed, but its handler did not run"
    if goal.condition and not goal.condition(after):
        return (
            f"the focus is on {after.focus}, the selection is {after.selection} and the viewports are {after.viewports}"
        )
    return None


def shortened(value: object) -> object:
    return f"{value[:40]}…{value[-40:]}" if isinstance(value, str) and len(value) > 100 else value


def describe(effect: Event) -> str:
    return f"{effect.key}: {effect.signal}" + ("" if effect.value is None else f" {shortened(effect.value)!r}")
