"""Sends the calls of either version of deskglove, singly or joined in `vm_batch`."""

import json
from dataclasses import dataclass
from typing import Any

from ten_tasks.conversation import Conversation, only
from ten_tasks.scripts import Scripts


@dataclass(eq=False)
class Step:
    tool: str
    arguments: dict[str, object]
    result: Any = None


@dataclass
class Later:
    """A field of a step's result, which a batch can use before the step has run."""

    step: Step
    field: str


def index(tree: str, line: str) -> int:
    """Of the one control whose line goes on as this pattern says."""
    return int(only(rf"\[(\d+)\] {line}", tree))


class DeskgloveScripts(Scripts):
    def __init__(self, talk: Conversation, shop_url: str, batching: bool) -> None:
        super().__init__(talk, shop_url, batching)
        self.held: list[Step] = []

    def do(self, tool: str, /, **arguments: object) -> Step:
        """A call whose reply the script need not see before its next call."""
        step = Step(tool, arguments)
        self.held.append(step)
        if not self.batching:
            self.flush()
        return step

    def look(self, tool: str, /, **arguments: object) -> Any:
        """A call whose reply the script reads, and which so ends a batch."""
        step = self.do(tool, **arguments)
        self.flush()
        return step.result

    def wait_in_batch(self, kind: str, /, **arguments: object) -> None:
        """Between two steps of a batch, an app does not get the time in which an agent thinks."""
        if self.held:
            self.do("vm_wait", kind=kind, **arguments)

    def launch(self, path: str, *args: str, **options: object) -> Later:
        """Returns the pid, which takes fewer bytes than a handle."""
        return Later(self.do("vm_launch", path=path, **({"args": args} if args else {}), **options), "pid")

    def resolved(self, value: object) -> Any:
        if isinstance(value, dict):
            return {key: self.resolved(inner) for key, inner in value.items()}
        if not isinstance(value, Later):
            return value
        if value.step in self.held:
            return f"${{{self.held.index(value.step)}.{value.field}}}"
        return value.step.result[value.field]

    def flush(self) -> None:
        steps = [{"tool": step.tool, "args": self.resolved(step.arguments)} for step in self.held]
        results = []
        if len(steps) == 1:
            results = [json.loads(self.talk.send(steps[0]["tool"], {"vm": "local", **steps[0]["args"]}).text)]
        elif steps:
            reply = self.talk.send("vm_batch", {"vm": "local", "steps": steps})
            results = [entry["result"] for entry in json.loads(reply.text)["results"]]
        for step, result in zip(self.held, results, strict=True):
            step.result = result
        self.held = []
