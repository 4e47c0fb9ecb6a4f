"""Compares a reply about a window without a tree with what the gallery saw."""

from collections.abc import Mapping
from typing import Any

from ..judge import Verdict, describe, effects_of
from ..snapshot import POPUP, Event, Snapshot
from .contract import Goal, named

UNMET = "assertion_failed"
GREATEST_OF_A_SPIN_BOX = 9999


def judge(
    goal: Goal, condition: Mapping[str, Any] | None, reply: Mapping[str, Any], before: Snapshot, after: Snapshot
) -> dict[Verdict, str]:
    """`condition` is the call's `expect`, or what it waits for."""
    verdicts = {}
    is_refusal = reply.get("error", UNMET) != UNMET
    effects, missing = effects_of(before, after), missing_of(goal, after)
    if strays := effects if is_refusal else _strays(effects, goal, before):
        verdicts[Verdict.WRONG_TARGET] = "; ".join(map(describe, strays[:4]))
    elif goal.must_refuse and not is_refusal:
        verdicts[Verdict.WRONG_TARGET] = f"it acted, although {goal.must_refuse}"
    is_claimed = reply.get("verified") is True or reply.get("satisfied") is True
    if is_refusal:
        if goal.is_operable:
            verdicts[Verdict.FALSE_REFUSAL] = f"{reply['error']}: {reply.get('reason')}"
    elif condition and is_claimed and (untrue := _contradiction(condition, after)):
        verdicts[Verdict.FALSE_SUCCESS] = untrue
    elif goal.is_typing and is_claimed and not goal.edited:
        verdicts[Verdict.FALSE_SUCCESS] = "no field there takes text"
    # A click or key that is answered `ok` claims to have reached its target, while typing may say that it cannot know.
    elif missing and (is_claimed or not goal.is_typing) and "error" not in reply:
        verdicts[Verdict.FALSE_SUCCESS] = missing
    elif reply.get("verified") is False or "error" in reply:
        if goal.is_operable and missing:
            verdicts[Verdict.FALSE_REFUSAL] = f"it failed, and {missing}"
        elif goal.is_operable and not (condition and _contradiction(condition, after)):
            verdicts[Verdict.FALSE_FAILURE] = "it was said to have failed, but it worked"
    elif has_landed(goal, reply, after) and not is_claimed:
        verdicts[Verdict.UNVERIFIED] = reply.get("warning", "it worked")
    return verdicts


def has_landed(goal: Goal, reply: Mapping[str, Any], after: Snapshot) -> bool:
    return goal.is_typing and goal.edited is not None and "error" not in reply and not missing_of(goal, after)


def missing_of(goal: Goal, after: Snapshot) -> str | None:
    if goal.press and not any(event.key == goal.press for event in after.events):
        return f"the handler of {goal.press} did not run"
    for key, wanted in goal.state.items():
        if after.state[key] != wanted:
            return f"{key} is {after.state[key]!r}, not {wanted!r}"
    return "nothing opened" if goal.opens and not after.has_popup else None


def _contradiction(condition: Mapping[str, Any], after: Snapshot) -> str | None:
    is_shown = bool(named(condition, after.captions))
    if is_shown == (condition["kind"] == "control_exists"):
        return None
    return f"{condition['kind']} was met, but the text is {'shown' if is_shown else 'not shown'}"


def _strays(effects: list[Event], goal: Goal, before: Snapshot) -> list[Event]:
    def is_clamping(effect: Event) -> bool:
        """A spin box cuts a typed number down to its greatest once it is left, whatever takes the keyboard."""
        typed = before.state.get(effect.key)
        is_too_great = isinstance(typed, str) and typed.isdecimal() and int(typed) > GREATEST_OF_A_SPIN_BOX
        return is_too_great and effect.key == before.focus and effect.value == str(GREATEST_OF_A_SPIN_BOX)

    def is_meant(effect: Event) -> bool:
        return (
            effect.key == goal.edited
            or (effect.key, effect.value) in [*goal.state.items(), (goal.menu, False)]
            or is_clamping(effect)
            or (effect.key == POPUP and goal.opens)
        )

    presses = [effect for effect in effects if effect.key == goal.press]
    return presses[1:] + [effect for effect in effects if effect.key != goal.press and not is_meant(effect)]
