"""How each server is asked for the same work, by its quickest way that gives the whole answer."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stage import WHOLE_TREE, App, Stage
from stdio_client import Reply, Server

PEER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "CUA_DRIVER_RS_TELEMETRY_ENABLED": "0",
    "CUA_DRIVER_RS_UPDATE_CHECK": "0",
    "CU_DISABLE_ABS_POINTER": "1",
    "TOUCHPOINT_CDP_DISCOVER": "false",
    "TOUCHPOINT_MAX_ELEMENTS": "30000",
}

Box = tuple[int, int, int, int]
"""Left, top, width and height."""


def x_window(app: App) -> int:
    """The low bits of a handle."""
    return app.handle % 2**29


def cua_driver(peers: Path) -> list[str]:
    # Without the Python launcher, and the animated cursor that would slow it and lie over the others' apps.
    (program,) = peers.glob("python/lib/*/site-packages/cua_driver/bin/cua-driver")
    return [str(program), "mcp", "--no-overlay"]


def playwright_mcp(peers: Path, *flags: str) -> list[str]:
    program = [str(peers / "playwright/node"), str(peers / "playwright/node_modules/@playwright/mcp/cli.js")]
    return [*program, "--codegen=none", "--snapshot-mode=none", *flags]


class TreeReader(ABC):
    name: str

    def __init__(self, command: list[str], stage: Stage) -> None:
        self.start: Callable[[], Server] = lambda: Server(command, stage.env | PEER_SETTINGS, stage.env["HOME"])
        self.server = self.start()

    @abstractmethod
    def tree(self, app: App, offscreen: bool = False) -> Reply: ...

    @abstractmethod
    def nodes(self, tree: Reply) -> int: ...


class Contestant(TreeReader):
    """A server that operates the whole desktop."""

    @abstractmethod
    def screenshot(self) -> Reply: ...

    @abstractmethod
    def click(self, app: App, tree: Reply, name: str) -> list[Reply]:
        """Clicks a control of `tree`, and looks again."""

    @abstractmethod
    def type(self, app: App, text: str) -> Reply: ...

    def tree_again(self, app: App, last: Reply) -> Reply:
        return self.tree(app)

    def find(self, app: App, name: str) -> Reply:
        return self.tree(app, offscreen=True)

    def placed_controls(self, app: App) -> list[tuple[str, Box]]:
        """What it says is on screen, if it says where. Without scroll bars: deskglove gives their positions."""
        return []


class Deskglove(Contestant):
    name = "deskglove"

    def __init__(self, binary: str, stage: Stage) -> None:
        super().__init__([binary, "mcp", "--allow-input"], stage)

    def call(self, tool: str, /, **arguments: object) -> Reply:
        reply = self.server.call(tool, vm="local", **arguments)
        assert not any(reply.json.get(doubt) for doubt in ["warning", "stale_risk", "controls_truncated"]), reply.text
        return reply

    def tree(self, app: App, offscreen: bool = False) -> Reply:
        return self.call("vm_observe", handle=app.handle, fresh=True, offscreen=offscreen, **WHOLE_TREE)

    def nodes(self, tree: Reply) -> int:
        return len(tree.json.get("controls", "").splitlines())

    def screenshot(self) -> Reply:
        return self.call("vm_observe", max_size=0)

    def click(self, app: App, tree: Reply, name: str) -> list[Reply]:
        (index,) = re.findall(rf'\[(\d+)\] \w+ "{name}"', tree.json["controls"])
        control = {"observation_id": tree.json["observation_id"], "index": int(index)}
        reply = self.call("vm_invoke", **control, action="Toggle", observe_after="diff")
        assert reply.json["method"] == "mouse", reply.text
        assert reply.json["verified"] and name in json.dumps(reply.json["after"]["controls_diff"]), reply.text
        return [reply]

    def type(self, app: App, text: str) -> Reply:
        return self.call("vm_type", handle=app.handle, text=text)

    def tree_again(self, app: App, last: Reply) -> Reply:
        reply = self.call("vm_observe", handle=app.handle, diff_from=last.json["observation_id"], **WHOLE_TREE)
        assert "toggle=" in json.dumps(reply.json["controls_diff"]), reply.text
        return reply

    def find(self, app: App, name: str) -> Reply:
        reply = self.call("vm_find_controls", handle=app.handle, control_name=name)
        assert reply.json["status"] == "unique", reply.text
        return reply

    def placed_controls(self, app: App) -> list[tuple[str, Box]]:
        found = re.findall(r"(?m)^(.*?) \((-?\d+),(-?\d+) (\d+)x(\d+)\)(.*)", self.tree(app).json["controls"])
        return [(start + end, (int(x), int(y), int(w), int(h))) for start, x, y, w, h, end in found]


class CuaDriver(Contestant):
    name = "cua-driver"

    def __init__(self, peers: Path, stage: Stage) -> None:
        super().__init__(cua_driver(peers), stage)

    def state(self, app: App, **more: object) -> Reply:
        limits = {"include_screenshot": False, "max_elements": 20_000, "timeout_ms": 25_000}
        return self.server.call("get_window_state", pid=app.pid, window_id=x_window(app), **limits, **more)

    def tree(self, app: App, offscreen: bool = False) -> Reply:
        return self.state(app)

    def nodes(self, tree: Reply) -> int:
        return len(tree.json.get("tree_markdown", "").splitlines())

    def screenshot(self) -> Reply:
        return self.server.call("get_desktop_state")

    def click(self, app: App, tree: Reply, name: str) -> list[Reply]:
        (row,) = re.findall(rf'\[(\d+)\] [\w ]+ "{name}"', tree.json["tree_markdown"])
        clicked = self.server.call("click", pid=app.pid, element_token=f"{tree.json['snapshot_id']}:{row}")
        return [clicked, self.tree_again(app, tree)]

    def type(self, app: App, text: str) -> Reply:
        return self.server.call("type_text", pid=app.pid, window_id=x_window(app), text=text)

    def tree_again(self, app: App, last: Reply) -> Reply:
        return self.state(app, since="latest")

    def placed_controls(self, app: App) -> list[tuple[str, Box]]:
        elements = self.state(app, tree_format="elements").json["elements"]
        placed = [(e, e["frame"]) for e in elements if e.get("frame") and e["role"] != "scroll bar"]
        return [(e.get("label", ""), (at["x"], at["y"], at["w"], at["h"])) for e, at in placed]


class ComputerUseLinux(Contestant):
    name = "computer-use-linux"

    def __init__(self, peers: Path, stage: Stage) -> None:
        super().__init__([str(peers / "rust/bin/computer-use-linux"), "mcp"], stage)

    def tree(self, app: App, offscreen: bool = False) -> Reply:
        return self.server.call("get_app_state", pid=app.pid, max_nodes=10_000, max_depth=64, include_screenshot=False)

    def listed(self, tree: Reply) -> Any:
        """It puts a large tree in a file."""
        if not (spill := tree.json.get("accessibility_tree_spill")):
            return tree.json["accessibility_tree"]
        stored = json.loads(Path(spill["path"]).read_text())
        return stored if isinstance(stored, list) else stored["nodes"]

    def nodes(self, tree: Reply) -> int:
        return len(self.listed(tree))

    def screenshot(self) -> Reply:
        return self.server.call("screenshot")

    def click(self, app: App, tree: Reply, name: str) -> list[Reply]:
        (index,) = (node["index"] for node in self.listed(tree) if node.get("name") == name)
        return [self.server.call("click", element_index=index), self.tree(app)]

    def type(self, app: App, text: str) -> Reply:
        return self.server.call("type_text", text=text)

    def placed_controls(self, app: App) -> list[tuple[str, Box]]:
        shown = [node for node in self.listed(self.tree(app)) if "showing" in node.get("states", [])]
        placed = [(node, node["bounds"]) for node in shown if node.get("bounds") and node["role"] != "scroll bar"]
        controls = [(node, at) for node, at in placed if node.get("name") or node.get("actions")]
        return [(node.get("name", ""), (at["x"], at["y"], at["width"], at["height"])) for node, at in controls]


class Touchpoint(Contestant):
    name = "touchpoint"

    def __init__(self, peers: Path, stage: Stage) -> None:
        super().__init__([str(peers / "python/bin/touchpoint-mcp")], stage)

    def tree(self, app: App, offscreen: bool = False) -> Reply:
        return self.server.call("snapshot", app=app.name, all_elements=True, max_depth=60)

    def nodes(self, tree: Reply) -> int:
        return len(tree.text.splitlines())

    def screenshot(self) -> Reply:
        return self.server.call("screenshot")

    def click(self, app: App, tree: Reply, name: str) -> list[Reply]:
        (element,) = re.findall(rf"\[(\w+)\] \w+ '{name}'", tree.text)
        return [self.server.call("click", element_id=element), self.tree(app)]

    def type(self, app: App, text: str) -> Reply:
        return self.server.call("type_text", text=text)


class PlaywrightMcp(TreeReader):
    """It attaches to the browser that the others read, and sees nothing but its page."""

    name = "playwright-mcp"

    def __init__(self, peers: Path, stage: Stage, browser: App) -> None:
        super().__init__(playwright_mcp(peers, "--cdp-endpoint", browser.devtools_url()), stage)

    def tree(self, app: App, offscreen: bool = False) -> Reply:
        return self.server.call("browser_snapshot")

    def nodes(self, tree: Reply) -> int:
        """A link's address has a line of its own, but is no node."""
        return len(re.findall(r"(?m)^ *- (?!/url:)", tree.text.split("```yaml")[1]))
