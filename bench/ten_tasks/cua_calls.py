"""Sends cua-driver's calls, singly or joined in `run_steps`."""

import re
from typing import Any

from ten_tasks.conversation import Conversation, only
from ten_tasks.scripts import Scripts

FOREGROUND: dict[str, Any] = {"delivery_mode": "foreground"}
"""For keys and real clicks. Its other way needs an input device of its own, which Xvfb cannot add."""
FOCUSED: dict[str, Any] = {"scope": "desktop"}
"""For keys that go wherever the focus is, which has the shortest replies."""
UNHURRIED: dict[str, Any] = {"timeout_ms": 30_000}
"""For a window whose tree takes longer than the second that it allows by default."""


def token(tree: str, line: str) -> str:
    """Of the one control whose line goes on as this pattern says."""
    return only(r"snapshot_id=(\w+)", tree) + ":" + only(rf"\[(\d+)\] {line}", tree)


class CuaScripts(Scripts):
    def __init__(self, talk: Conversation, shop_url: str, batching: bool) -> None:
        super().__init__(talk, shop_url, batching)
        self.held: list[tuple[str, dict[str, object]]] = []
        self.pid = self.window_id = 0

    def launch(self, name: str, *args: str) -> None:
        """`run_steps` cannot do this. The window's id is only in the structured reply, and is given free of charge."""
        launched = self.talk.send("launch_app", {"name": name} | ({"additional_arguments": args} if args else {})).json
        self.pid, self.window_id = launched["pid"], next((window["window_id"] for window in launched["windows"]), 0)

    def do(self, tool: str, /, **arguments: object) -> None:
        """A call whose reply the script need not see before its next call."""
        self.held.append((tool, arguments))
        if not self.batching:
            self.flush()

    def wait_in_batch(self, **check: object) -> None:
        """Between two steps of a batch, an app does not get the time in which an agent thinks."""
        if self.held:
            self.do("wait_for", **check)

    def look(self, **options: object) -> str:
        """Reads the tree of the app's foremost window, which ends a batch."""
        if self.held:
            if self.held[-1][0] == "wait_for":
                # A diff would start from the wait's own read, which the agent has not seen.
                options["since"] = None
            return self.flush({"observe": options})
        return self.talk.send("get_window_state", {"pid": self.pid, "include_screenshot": False, **options}).text

    def press(self, role: str, name: str, tool: str = "click", slow: bool = False, **options: object) -> None:
        """For a control that the task names. Only in a batch can it be named without a look."""
        if self.batching:
            self.do(tool, pid=self.pid, name=name, **options)
        else:
            tree = self.look(query=name, **(UNHURRIED if slow else {}))
            self.do(tool, element_token=token(tree, f'{role} "{re.escape(name)}'), **options)

    def menu(self, *path: str) -> None:
        """For GTK. `invoke_menu` refuses Qt's menus, and cannot be a step of a batch."""
        if self.batching:
            for name in path[:-1]:
                self.press("menu", name)
            self.do("click", pid=self.pid, role="menuitem", name=path[-1])
        else:
            self.talk.send("invoke_menu", {"pid": self.pid, "window_id": self.window_id, "path": list(path)})

    def type(self, text: str, **target: object) -> None:
        self.do("type_text", **(target | FOREGROUND if target else FOCUSED), text=text)

    def hotkey(self, *keys: str) -> None:
        self.do("hotkey", keys=keys, **FOCUSED)

    def flush(self, observe: dict[str, object] | None = None) -> str:
        held, self.held = self.held, []
        if not held:
            return ""
        if len(held) == 1 and not observe and "name" not in held[0][1]:
            return self.talk.send(*held[0]).text
        for _, arguments in held:
            # A step's keys always go to a window.
            if arguments.pop("scope", None):
                arguments |= {"pid": self.pid, **FOREGROUND}
        # What the steps have in common is said once.
        shared: dict[str, object] = {"pid": self.pid} if observe or any("pid" in step for _, step in held) else {}
        if all("delivery_mode" in arguments for _, arguments in held):
            shared |= FOREGROUND
        steps = [{tool: {key: arguments[key] for key in arguments if key not in shared}} for tool, arguments in held]
        return self.talk.send("run_steps", {**shared, "steps": steps, **(observe or {})}).text
