"""Performs random actions on a gallery that has a tree."""

import json
import time
from functools import partial
from random import Random
from threading import Event

from . import forms, naming, tree
from .actions import candidates, lacking_actions
from .contract import MENU_PATHS, TYPING, Action, Goal, goal_of, has_state_to_read, is_open, is_shown
from .gallery import BROWSERS, Gallery, GalleryError
from .judge import judge, shortened
from .player import Player, Results, Round
from .tree import Control
from .widgets import BY_NAME, Role, Widget

MOST_REUSES = 10
MOST_IDLE_PICKS = 100
FIRST_TREE_TIMEOUT_S = 20
HOLD_MS = 120
WHOLE_TREE = {"controls": True, "max_nodes": 2000, "max_chars": 300_000}
# The middle of these lies on what a person would click. That of a wide check box may not.
PIXEL_KINDS = ("button", "icon button", "toggle button", "short list", "ARIA list", "long list", "tree")


class Runner(Player):
    def __init__(self, round_: Round, gallery: Gallery, random: Random, results: Results) -> None:
        super().__init__(round_, gallery, random, results)
        is_web = round_.toolkit in BROWSERS
        self.widgets = [w for w in round_.widgets if w.key in self.now.state and (is_web or not w.is_web_only)]
        self.controls: list[Control] = []
        self.reuses = 0
        self.pictured: list[Control] = []
        """The controls of the last screenshot, which is used until it is refused."""
        self.origin = (0, 0)

    def run(self, stop: Event) -> None:
        by_kind: dict[str, list[Widget]] = {}
        for widget in self.widgets:
            by_kind.setdefault(widget.kind, []).append(widget)
        self.wait_for_tree()
        idle_picks = 0
        while by_kind and not self.is_done() and not stop.is_set():
            count = len(self.results.records)
            # A kind with several widgets has more to try, but must not crowd out the others.
            (widgets,) = self.random.choices(list(by_kind.values()), [len(ws) ** 0.5 for ws in by_kind.values()])
            self.results.picked_kinds.add(widgets[0].kind)
            self.visit(self.random.choice(widgets))
            self.close_popups()
            idle_picks = idle_picks + 1 if len(self.results.records) == count else 0
            if idle_picks > MOST_IDLE_PICKS:
                self.results.incidents.append(f"round {self.round.number}: the tree offers nothing to act on")
                return
        self.refresh()
        self.results.is_complete = not stop.is_set()

    def wait_for_tree(self) -> None:
        deadline = time.monotonic() + FIRST_TREE_TIMEOUT_S
        while not tree.by_name(BY_NAME["Greet"], self.observe()):
            if time.monotonic() > deadline:
                raise GalleryError(f"the window showed no tree in {FIRST_TREE_TIMEOUT_S} s")
            time.sleep(0.2)

    def visit(self, widget: Widget) -> None:
        luck = self.random.random()
        if widget.kind == "menu" and widget.role != Role.MENU and luck < 0.6:
            return self.follow_path(Action(widget, MENU_PATHS[luck < 0.15]))
        if forms.is_field(widget) and luck < 0.12:
            return self.fill(widget)
        if widget.kind in PIXEL_KINDS and luck < 0.25 and self.click_pixel(widget):
            return None
        return self.reach(widget)

    def follow_path(self, action: Action) -> None:
        self.refresh()
        widget, goal = action.widget, goal_of(action, self.now)
        assert goal
        path = " > ".join([*widget.behind, widget.name if goal.is_possible else "Launch rocket"])
        self.record(action, goal, "vm_invoke", {"handle": self.gallery.handle, "menu": path}, path)

    def fill(self, first: Widget) -> None:
        """Fills in the widget with up to three others, each by its name."""
        self.doing = f"looking for {first.name}"
        controls = self.observe()
        self.refresh()
        named = [w for w in self.widgets if forms.is_field(w) and not w.is_blocked and _is_fillable(w, controls)]
        if not (first.is_blocked or first in named):
            return
        widgets = {w.key: w for w in [*self.random.sample(named, min(len(named), self.random.randint(1, 3))), first]}
        fields = [field for w in widgets.values() if (field := forms.field_for(w, self.now, self.random))]
        self.random.shuffle(fields)
        submits = forms.SUBMIT.key in self.now.state and self.random.random() < 0.3
        values = {field.action.widget.name: field.value for field in fields}
        arguments = {"handle": self.gallery.handle, "fields": values, "timeout_ms": 300, "observe_after": "none"}
        about = {"kind": first.kind, "widget": first.name, "action": "fill", "control": values, "has_state": True}
        rule = partial(forms.judge_form, fields, submits)
        self.attempt("vm_fill", arguments | ({"submit": forms.SUBMIT.name} if submits else {}), rule, about)

    def click_pixel(self, widget: Widget) -> bool:
        """Clicks where the widget was in a screenshot that other actions may have followed."""
        if not self.pictured:
            seen = self.call("vm_observe", handle=self.gallery.handle, max_size=0, **WHOLE_TREE)
            self.pictured = tree.parse_outline(seen)
            self.origin = (seen["screenshot"]["origin_x"], seen["screenshot"]["origin_y"]) if self.pictured else (0, 0)
        self.refresh()
        action, control = Action(widget, "click at a pixel"), tree.by_name(widget, self.pictured)
        # The middle of an open node's rectangle may lie on one of its children.
        if not (control and control.rect and control.is_in_view()) or widget.opens:
            return False
        goal, (left, top, width, height) = goal_of(action, self.now), control.rect
        assert goal
        x, y = left + width // 2 - self.origin[0], top + height // 2 - self.origin[1]
        pixel = {"observation_id": control.observation_id, "x": x, "y": y}
        self.record(action, goal, "vm_click", pixel, control.line)
        if "error" in self.results.records[-1]["reply"]:
            self.pictured = []
        return True

    def reach(self, widget: Widget) -> None:
        """Opens what hides the widget, step by step, and then acts on it."""
        tries_hidden = widget.kind in ("tabs", "expander") and self.random.random() < 0.25
        for opener in (BY_NAME[name] for name in widget.behind):
            if not is_open(opener, self.now) and not tries_hidden:
                self.act_on(opener, must_open=True)
                if not is_open(opener, self.now):
                    return
        action = self.act_on(widget)
        # A second action meets a field that has the keyboard, or a popup that is open.
        has_moved_caret = action and action.verb in ("key", "click", *TYPING) and widget.role == Role.TEXT
        has_opened = action and widget.opens and self.now.has_popup
        if has_moved_caret and self.now.has_popup:
            self.close_popups()
        if (has_moved_caret or has_opened) and self.random.random() < 0.5:
            self.act_on(widget, verbs=("type",) if has_moved_caret else ("Collapse",))

    def act_on(self, widget: Widget, must_open: bool = False, verbs: tuple[str, ...] = ()) -> Action | None:
        if self.is_done():
            return None
        self.doing = f"looking for {widget.name}"
        control, controls = self.locate(widget)
        self.refresh()
        if control is None:
            return None
        parts = tree.parts_of(control, controls)
        offered = list(dict.fromkeys(verb for part in parts for verb in part.actions))
        if is_shown(widget, self.now):
            self.results.not_offered |= {
                f"{widget.kind}: {widget.name} has no {verb}" for verb in lacking_actions(widget, offered)
            }
        actions = candidates(widget, offered, self.now, self.random)
        if must_open:
            actions = [action for action in actions if self.opens(action)]
        actions = [action for action in actions if not verbs or action.verb in verbs]
        if not actions:
            return None
        action = self.random.choice(actions)
        self.perform(action, next((part for part in parts if action.verb in part.actions), control), controls)
        return action

    def opens(self, action: Action) -> bool:
        widget, goal = action.widget, goal_of(action, self.now)
        wanted = (widget.open_key, True) if widget.opens else (widget.key, widget.name)
        return goal is not None and wanted in goal.state.items()

    def observe(self) -> list[Control]:
        self.controls = tree.parse_outline(
            self.call("vm_observe", handle=self.gallery.handle, screenshot=False, **WHOLE_TREE)
        )
        self.reuses = 0
        return self.controls

    def locate(self, widget: Widget) -> tuple[Control | None, list[Control]]:
        """The widget's control, and those that a selector must tell it from."""
        if _is_steady(widget) and self.reuses < MOST_REUSES and (known := tree.by_name(widget, self.controls)):
            self.reuses += 1
            return known, self.controls
        controls, is_hidden = self.observe(), not is_shown(widget, self.now)
        control = tree.by_name(widget, controls)
        if control is None and (control := tree.by_place(widget, controls)) and not widget.cell:
            self.results.not_offered.add(f"{widget.kind}: {widget.name} does not have its label's name")
        if control is None and (widget.position or is_hidden):
            found = self.call("vm_find_controls", handle=self.gallery.handle, control_name=widget.name)
            controls = tree.parse_matches(found)
            control = tree.by_name(widget, controls)
        if control is None and not is_hidden:
            self.results.not_offered.add(f"{widget.kind}: {widget.name} is not in the tree")
        return control, controls

    def target(self, action: Action, goal: Goal, control: Control, controls: list[Control]) -> dict[str, object]:
        """Names the control by a selector half of the time, if one is unambiguous."""
        # A selector would otherwise wait for seconds for the control to become usable.
        window = {"handle": self.gallery.handle} | ({} if goal.is_possible else {"timeout_ms": 300})
        luck, widget = self.random.random(), action.widget
        place = naming.by_row_and_column(widget, control, self.random) or naming.by_position(widget, control, controls)
        if place and luck < 0.5:
            return window | place
        is_common = control.control_type in ("Button", "CheckBox", "RadioButton", "Edit") and not self.now.has_popup
        if luck > 0.9 and is_common and (listed := self.listed_as_ambiguous(control)):
            return listed
        namesakes = [other for other in controls if other.name == control.name and other is not control]
        is_unique = all(other.control_type != control.control_type for other in namesakes)
        wants_selector, wants_type = self.random.random() < 0.5, self.random.random() < 0.5
        if not (wants_selector and control.name and is_unique):
            return {"observation_id": control.observation_id, "index": control.index}
        selector: dict[str, object] = window | {"control_name": control.name}
        prefers_field = goal.typed and all(other.control_type == "Text" for other in namesakes)
        if wants_type or (namesakes and not prefers_field):
            selector["control_type"] = control.control_type
        return selector | (naming.by_ancestor(control, controls) if luck < 0.25 else {})

    def listed_as_ambiguous(self, control: Control) -> dict[str, object] | None:
        """The control's index among the matches of a selector that has only its type."""
        selector = {"handle": self.gallery.handle, "control_type": control.control_type, "timeout_ms": 0}
        reply = self.call("vm_invoke", **selector, action="ScrollIntoView") if control.name else {}
        self.refresh()
        wanted = f"{control.control_type} {json.dumps(control.name, ensure_ascii=False)}"
        lines = zip(reply.get("indexes", []), reply.get("matches", []), strict=False)
        own = [index for index, line in lines if line.startswith(f"[{index}] {wanted}")]
        return {"observation_id": reply["observation_id"], "index": own[0]} if len(own) == 1 else None

    def perform(self, action: Action, control: Control, controls: list[Control]) -> None:
        goal = goal_of(action, self.now)
        assert goal
        tool, arguments = _call_for(action, self.random)
        self.record(action, goal, tool, arguments | self.target(action, goal, control, controls), control.line)

    def record(self, action: Action, goal: Goal, tool: str, arguments: dict[str, object], line: str) -> None:
        about = {
            "kind": action.widget.kind,
            "widget": action.widget.name,
            "action": action.verb,
            "control": line,
            "value_before": shortened(self.now.state[action.widget.key]),
            "has_state": has_state_to_read(action),
        }
        self.attempt(tool, arguments | {"observe_after": "none"}, partial(judge, action, goal), about)


def _is_fillable(widget: Widget, controls: list[Control]) -> bool:
    """A switch that the tree shows as a plain button is counted among what is not offered."""
    control = tree.by_name(widget, controls)
    return control is not None and (widget.role != Role.TOGGLE or "Toggle" in control.actions)


def _is_steady(widget: Widget) -> bool:
    """Whether its control and actions stay the same, so that an earlier tree will do. A read can take seconds."""
    is_changing = widget.opens or widget.behind or widget.position or widget.cell or widget.kind == "toggle button"
    return not is_changing and widget.role not in (Role.CHOICE, Role.PANE)


def _call_for(action: Action, random: Random) -> tuple[str, dict[str, object]]:
    match action.verb:
        case "click":
            return "vm_click", {}
        case "held click":
            return "vm_click", {"hold_ms": HOLD_MS}
        case "key" if " " not in action.text and random.random() < 0.3:
            return "vm_key", {"keys": action.text, "hold_ms": HOLD_MS}
        case "key":
            return "vm_key", {"sequence": action.text.split()}
        case "SetValue":
            return "vm_set_value", {"value": action.text}
        case verb if verb in TYPING:
            return "vm_type", {"text": action.text, "clear": verb != "type"}
    return "vm_invoke", {"action": action.verb}
