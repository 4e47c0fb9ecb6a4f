"""Plays a round on a gallery, and records each action with its verdicts. A subclass picks the actions."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from threading import Event
from typing import Any

from .client import ServerError
from .gallery import Gallery, GalleryError, running
from .judge import Verdict, effects_of, shortened
from .snapshot import Snapshot
from .widgets import Widget

# Some handlers run on a timer, such as that of a button which first shows itself pressed.
GRACE_S = 0.35
MOST_STARTS = 5
MOST_ESCAPES = 5
START = "the start"

Rule = Callable[[Mapping[str, Any], Snapshot, Snapshot], dict[Verdict, str]]
"""Judges a reply by the snapshots before and after it."""


@dataclass(frozen=True)
class Round:
    """A series of actions on a fresh gallery. It depends on no other round."""

    toolkit: str
    number: int
    seed: int
    actions: int
    widgets: list[Widget]
    binary: Path
    environment: dict[str, str]


@dataclass
class Results:
    toolkit: str
    records: list[dict[str, Any]] = field(default_factory=list)
    not_offered: set[str] = field(default_factory=set)
    incidents: list[str] = field(default_factory=list)
    breakdowns: int = 0
    """The incidents that an action may have caused."""
    picked_kinds: set[str] = field(default_factory=set)
    is_complete: bool = False


@dataclass
class Attempt:
    rule: Rule
    record: dict[str, Any]
    before: Snapshot
    after: Snapshot
    settled: dict[Verdict, str] = field(default_factory=dict)
    """The verdicts that stand, whatever the app does later."""

    def judge(self) -> dict[Verdict, str]:
        verdicts = self.rule(self.record["reply"], self.before, self.after) | self.settled
        log = [[key, signal, shortened(value)] for key, signal, value in effects_of(self.before, self.after)]
        self.record.update(log=log, focus_after=self.after.focus, verdicts=verdicts)
        return verdicts


def play(round_: Round, player: type["Player"], stop: Event) -> Results:
    results = Results(round_.toolkit)
    random = Random(f"{round_.seed} {round_.toolkit} {round_.number}")
    for start in range(MOST_STARTS):
        # A gallery that has twice failed to start will not do better.
        if stop.is_set() or (start >= 2 and not results.records):
            break
        runner = None
        try:
            with running(round_.toolkit, round_.binary, round_.environment) as gallery:
                runner = player(round_, gallery, random, results)
                runner.run(stop)
            break
        except (GalleryError, ServerError) as error:
            doing = f", at {runner.doing}" if runner else ""
            results.breakdowns += runner is not None and runner.doing != START
            results.incidents.append(f"round {round_.number}, after {len(results.records)} actions{doing}: {error}")
    return results


class Player(ABC):
    def __init__(self, round_: Round, gallery: Gallery, random: Random, results: Results) -> None:
        self.round, self.gallery, self.random, self.results = round_, gallery, random, results
        self.call = gallery.client.call
        self.now = gallery.snapshot()
        self.last: Attempt | None = None
        self.doing = START

    @abstractmethod
    def run(self, stop: Event) -> None: ...

    def is_done(self) -> bool:
        return len(self.results.records) >= self.round.actions

    def attempt(self, tool: str, arguments: dict[str, object], rule: Rule, about: Mapping[str, object]) -> None:
        """Makes the call, and records it with what `about` says of it."""
        self.doing = f"{tool} on {about['widget']} with {arguments}"
        before, began = self.now, time.monotonic()
        reply = self.call(tool, **arguments)
        record = {
            "toolkit": self.round.toolkit,
            "round": self.round.number,
            "step": len(self.results.records),
            **about,
            "tool": tool,
            "arguments": arguments,
            "focus_before": before.focus,
            "selection_before": before.selection,
            "ms": round((time.monotonic() - began) * 1000),
            "reply": reply,
        }
        self.now = self.gallery.snapshot()
        self.last = Attempt(rule, record, before, self.now)
        self.results.records.append(record)
        if self.last.judge() and reply.get("dispatched") is not False:
            time.sleep(GRACE_S)
            self.refresh()
        self.last.settled = self.last.judge()

    def refresh(self) -> None:
        """Whatever has happened since the last action is a late effect of it."""
        self.now = self.gallery.snapshot()
        if self.last:
            self.last.after = self.last.after.followed_by(self.now)
            self.last.judge()

    def close_popups(self) -> None:
        """This is no part of the audit, so its effects are charged to no action."""
        if not self.now.has_popup:
            return
        self.refresh()
        self.last, self.doing = None, f"closing popups after {self.doing}"
        for _ in range(MOST_ESCAPES):
            if not self.now.has_popup:
                return
            self.call("vm_key", keys="esc", observe_after="none")
            self.refresh()
            if self.now.has_popup:
                time.sleep(0.1)
                self.refresh()
        if self.now.has_popup:
            raise GalleryError("Escape does not close a popup")
