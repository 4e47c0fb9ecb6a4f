"""Performs random actions on a gallery without a tree. They come from its own list of texts, not from what was read."""

import time
from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from threading import Event

from .. import tree
from ..gallery import PAINT_S
from ..player import Player
from ..snapshot import Caption
from ..tree import Control, Rect
from . import choices
from .contract import ERASING, Goal, editing, goal_of, named
from .judge import has_landed, judge

WAYS = {"name": 36, "part": 18, "index": 24, "near miss": 14, "wait": 8}
CHANGING = ("changing button", "shifting twin", "shifting list")
# These kinds have many texts or several ways to go wrong.
WEIGHTS = {
    "button": 5,
    "menu bar": 4,
    "label of entry": 4,
    "tool bar": 2,
    "radio group": 2,
    **dict.fromkeys(CHANGING, 2),
}
# A selector would otherwise wait for seconds for a text that is not there.
SEARCH_MS = 300
EXPECT_MS = 1200
# A recognised text may reach this far beyond its widget.
OVERHANG = 6


class SightRunner(Player):
    def run(self, stop: Event) -> None:
        # The gallery is ready a moment before its window is painted.
        time.sleep(PAINT_S)
        while not self.is_done() and not stop.is_set():
            self.refresh()
            kinds = sorted({one.kind for one in self.now.captions})
            (kind,) = self.random.choices(kinds, [WEIGHTS.get(kind, 1) for kind in kinds])
            self.visit(self.random.choice([one for one in self.now.captions if one.kind == kind]))
            if items := [one for one in self.now.captions if one.menu]:
                self.visit(self.random.choice(items))
            elif "entry" in kind and self.now.focus and not self.now.has_popup and self.random.random() < 0.3:
                self.type_into_window()
            self.close_popups()
        self.refresh()
        self.results.is_complete = not stop.is_set()

    def visit(self, caption: Caption) -> None:
        if self.is_done():
            return
        (way,) = self.random.choices(list(WAYS), list(WAYS.values()))
        verb, text = choices.typing_for(choices.verb_for(caption, self.random), caption, self.now, self.random)
        if way == "index" or (caption.kind in CHANGING and self.random.random() < 0.5):
            self.by_index(caption, verb, text)
        elif way == "wait":
            self.wait_for(caption)
        else:
            self.by_selector(caption, way, verb, text)

    def selector(self, caption: Caption, way: str) -> dict[str, object]:
        if way == "part":
            return {"name_contains": choices.part_of(caption.text, self.random)}
        if way == "name":
            return {"control_name": caption.text.strip()}
        field = self.random.choice(("control_name", "control_name", "name_contains"))
        return {field: choices.near_miss(caption.text, self.random)}

    def by_selector(self, caption: Caption, way: str, verb: str, text: str) -> None:
        selector = self.selector(caption, way)
        meant = named(selector, self.now.captions)
        # A click outside an open menu means something else in each toolkit.
        if caption.menu and meant and not any(one.menu for one in meant):
            return
        if len(meant) == 1 and meant != [caption]:
            caption = meant[0]
            verb, text = choices.typing_for(verb, caption, self.now, self.random)
        target = {"handle": self.gallery.handle, **selector, "timeout_ms": SEARCH_MS}
        self.perform(caption, verb, way, text, goal_of(verb, text, meant, self.now), target, caption.text)

    def by_index(self, caption: Caption, verb: str, text: str) -> None:
        self.doing = f"looking for {caption.text}"
        seen = self.call("vm_observe", handle=self.gallery.handle, controls=True, screenshot=False, max_chars=100_000)
        inside = [one for one in tree.parse_outline(seen) if _lies_in(one, Rect(*caption.rect))]
        self.refresh()
        if not inside:
            self.results.not_offered.add(f"{caption.kind}: {caption.text} was not read as a text of its own")
            return
        control = max(inside, key=lambda one: SequenceMatcher(None, one.name, caption.text).ratio())
        way, meant = "index", [caption]
        if not caption.menu and self.random.random() < (0.7 if caption.kind in CHANGING else 0.1):
            self.last, way = None, "index after news"
            self.gallery.stir()
            self.refresh()
            meant = [one for one in self.now.captions if one._replace(rect=caption.rect) == caption]
        goal = goal_of(verb, text, meant, self.now)
        # It is right to refuse a text that has moved, and also to follow it.
        goal = replace(goal, is_operable=goal.is_operable and meant == [caption])
        target = {"observation_id": control.observation_id, "index": control.index}
        self.perform(caption, verb, way, text, goal, target, control.line)

    def type_into_window(self) -> None:
        labels = [one for one in self.now.captions if one.field == self.now.focus and one.kind.endswith("entry")]
        if labels and not self.is_done() and len(self.now.text(str(self.now.focus))) <= choices.LONGEST_TO_APPEND:
            verb, text = "type into the window", self.random.choice(choices.TEXTS)
            goal = editing(verb, text, self.now.focus, self.now)
            self.perform(labels[0], verb, "focus", text, goal, {"handle": self.gallery.handle}, labels[0].text)

    def wait_for(self, caption: Caption) -> None:
        kind, way = self.random.choice([("control_gone", "name"), *[("control_exists", "near miss")] * 3])
        condition = {"kind": kind, **self.selector(caption, way)}
        about = {"kind": caption.kind, "widget": caption.text, "action": f"{kind} by {way}", "control": caption.text}
        arguments = {"handle": self.gallery.handle, **condition, "check_only": True}
        self.attempt("vm_wait", arguments, partial(judge, Goal(), condition), about)

    def expectation(self) -> dict[str, object]:
        """Each press counts the receipt up, so the next number shows only after one, and the one after it never."""
        word, number = next(one for one in self.now.captions if one.kind == "status").text.split()
        wanted = f"{word} {int(number) + self.random.choice((1, 1, 2))}"
        return {"kind": "control_exists", "control_name": wanted, "timeout_ms": EXPECT_MS}

    def perform(
        self, caption: Caption, verb: str, way: str, text: str, goal: Goal, target: Mapping[str, object], line: str
    ) -> None:
        tool, arguments = _call_for(verb, text)
        arguments |= {**target, "observe_after": "none"}
        may_expect = verb == "click" and (goal.press or caption.kind.startswith("disabled"))
        expect = self.expectation() if may_expect and self.random.random() < 0.3 else None
        if expect:
            arguments["expect"] = expect
        about = {
            "kind": caption.kind,
            "widget": caption.text,
            "action": f"{verb} by {way}",
            "control": line,
            "value_before": self.now.state.get(goal.edited or ""),
            "is_operable": goal.is_operable,
        }
        self.attempt(tool, arguments, partial(judge, goal, expect), about)
        record = self.results.records[-1]
        record["has_landed"] = has_landed(goal, record["reply"], self.now)


def _lies_in(control: Control, outer: Rect) -> bool:
    """A text that joins the captions of several widgets lies in none of them."""
    inner = control.rect
    return (
        inner is not None
        and outer.left - OVERHANG <= inner.left <= outer.left + outer.width + OVERHANG - inner.width
        and outer.left < inner.left + inner.width / 2 < outer.left + outer.width
        and outer.top < inner.top + inner.height / 2 < outer.top + outer.height
    )


def _call_for(verb: str, text: str) -> tuple[str, dict[str, object]]:
    match verb:
        case "click":
            return "vm_click", {}
        case "hover":
            return "vm_move", {}
        case "key":
            return "vm_key", {"sequence": ERASING}
        case "set value":
            return "vm_set_value", {"value": text}
    return "vm_type", {"text": text, "clear": verb == "type with clear"}
