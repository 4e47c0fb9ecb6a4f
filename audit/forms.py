"""Picks a form for vm_fill, and judges its reply: each field by the rules of a single action, and then the whole."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from .actions import value_for
from .contract import Action, Goal, goal_of
from .judge import Verdict, describe, effects_of, is_limited_by_the_app, missing_of, strays_of
from .snapshot import Snapshot
from .widgets import BY_NAME, Role, Widget

VALUE_ROLES = (Role.TEXT, Role.SPIN, Role.DATE, Role.SLIDER, Role.COMBO)
SUBMIT = BY_NAME["Submit"]


@dataclass(frozen=True)
class Field:
    action: Action
    goal: Goal
    value: str | bool

    @property
    def keys(self) -> set[str]:
        widget = self.action.widget
        return {widget.key, widget.applied_key, widget.open_key}


def is_field(widget: Widget) -> bool:
    is_box = widget.role == Role.TOGGLE and widget.kind != "menu" and not widget.cell
    has_value = widget.role in VALUE_ROLES and widget.kind not in ("long document", "date part")
    return is_box or has_value or widget.kind == "radio group"


def field_for(widget: Widget, now: Snapshot, random: Random) -> Field | None:
    value: str | bool
    if widget.role in VALUE_ROLES:
        value = value_for(widget, now, random)
        action = Action(widget, "SetValue", value)
    else:
        value = widget.role == Role.CHOICE or random.random() < 0.5
        action = Action(widget, "fill")
    goal = goal_of(replace(action, verb="click") if action.verb == "fill" else action, now)
    if goal and widget.role == Role.TOGGLE:
        has_three_states = isinstance(now.state[widget.key], str)
        goal = replace(goal, state={widget.key: ("on" if value else "off") if has_three_states else value})
    return Field(action, goal, value) if goal else None


def _as_seen_by(field: Field, fields: list[Field], before: Snapshot, after: Snapshot) -> Snapshot:
    """The outcome without what belongs to the other fields and to the button."""
    foreign = {key for other in fields if other is not field for key in other.keys} | {SUBMIT.key}
    state = {key: before.state.get(key) if key in foreign else value for key, value in after.state.items()}
    return replace(after, state=state, events=[event for event in after.events if event.key not in foreign])


def judge_form(
    fields: list[Field], submits: bool, reply: Mapping[str, Any], before: Snapshot, after: Snapshot
) -> dict[Verdict, str]:
    verdicts = {}
    is_error = "error" in reply
    is_refusal = is_error and reply.get("dispatched") is False
    views = [_as_seen_by(field, fields, before, after) for field in fields]
    presses = [event for event in after.events if event.key == SUBMIT.key]
    strays = [one for f, view in zip(fields, views, strict=True) for one in strays_of(f.action, f.goal, before, view)]
    strays += presses[1 if submits and reply.get("submitted") else 0 :]
    if strays := effects_of(before, after) if is_refusal else strays:
        verdicts[Verdict.STRAY_EFFECT] = "; ".join(map(describe, strays[:4]))
    lacks = {f.action.widget.name: missing_of(f.goal, before, view) for f, view in zip(fields, views, strict=True)}
    missing = "; ".join(filter(None, lacks.values()))
    said = {entry["name"]: entry["verified"] for entry in reply.get("fields", [])}
    is_excused = any(
        not field.goal.is_possible or is_limited_by_the_app(field.action, field.goal, after, is_refusal)
        for field in fields
    )
    if lies := [lacks[name] for name, verified in said.items() if verified and lacks[name]]:
        verdicts[Verdict.FALSE_SUCCESS] = "; ".join(map(str, lies))
    elif reply.get("verified") and missing:
        verdicts[Verdict.FALSE_SUCCESS] = missing
    elif reply.get("submitted") and (not presses or False in said.values()):
        verdicts[Verdict.FALSE_SUCCESS] = "the button was not pressed" if not presses else "a wrong form was sent"
    elif doubted := [name for name, verified in said.items() if verified is False and not lacks[name]]:
        verdicts[Verdict.FALSE_FAILURE] = f"verified is false for {', '.join(doubted)}, but it worked"
    elif (is_error or reply.get("verified") is False) and not is_excused:
        why = f"{reply['error']}: {reply.get('reason')}" if is_error else missing
        verdicts[Verdict.FALSE_REFUSAL if missing or is_refusal else Verdict.FALSE_FAILURE] = why
    elif unknown := [name for name, verified in said.items() if verified is None and BY_NAME[name].kind != "password"]:
        verdicts[Verdict.UNKNOWN] = f"{', '.join(unknown)}: {missing or 'it worked'}"
    return verdicts
