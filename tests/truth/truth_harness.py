"""Starts the small fixture apps, and reads the lines of a tree."""

import json
import re
import time
from dataclasses import dataclass

from harness import FIXTURES, SYSTEM_PYTHON, Remote, eventually

TRUTH_FIXTURES = FIXTURES / "truth"
LINE = re.compile(r'\[(\d+)\] (\w+)(?: ("(?:[^"\\]|\\.)*"))?(.*)')


class Script(Remote):
    """A launched fixture script with a back door."""

    def __init__(self, desk, script, *args, **launch):
        name = f"door-{time.monotonic_ns():x}"
        super().__init__(desk.files / name)
        arguments = [str(TRUTH_FIXTURES / script), name, *args]
        launched = desk("vm_launch", path=SYSTEM_PYTHON, args=arguments, env={"PYTHONPATH": str(FIXTURES)}, **launch)
        self.handle, self.pid = launched.get("handle"), launched["pid"]
        eventually(self.path.exists)

    def control(self, name, **more):
        return {"handle": self.handle, "control_name": name, **more}


@dataclass
class Line:
    """One control of an observed tree."""

    target: dict
    control_type: str
    name: str
    rest: str

    @property
    def rect(self):
        """Left, top, width and height, or None."""
        found = re.search(r"\((-?\d+),(-?\d+) (\d+)x(\d+)\)", self.rest)
        return found and [int(number) for number in found.groups()]

    @property
    def value(self):
        found = re.search(r'value=("(?:[^"\\]|\\.)*")', self.rest)
        return found and json.loads(found[1])

    @property
    def actions(self):
        found = re.search(r"actions=\[(.*?)\]", self.rest)
        return found[1].split(",") if found else []

    def has(self, state):
        return state in self.rest.split()


def tree(desk, **target):
    observed = desk("vm_observe", **target, controls=True, screenshot=False, fresh=True, max_nodes=1000)
    return [
        Line({"observation_id": observed["observation_id"], "index": int(index)}, kind, json.loads(name or '""'), rest)
        for index, kind, name, rest in LINE.findall(observed.get("controls", ""))
    ]


def names(lines):
    return [line.name for line in lines if line.name]


def only(lines, **fields):
    found = [line for line in lines if all(getattr(line, field) == value for field, value in fields.items())]
    assert len(found) == 1, (fields, found or lines)
    return found[0]


def becomes(probe, wanted, timeout=3):
    """Waits for an app's state, which may follow the reply to an action that has nothing to read back."""
    deadline = time.monotonic() + timeout
    eventually(lambda: probe() == wanted or time.monotonic() > deadline, timeout + 30)
    found = probe()
    assert found == wanted, f"the app has {found!r}, not {wanted!r}"
