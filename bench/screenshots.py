"""Collects screenshots of ten real apps with their labels. Usage: screenshots.py BINARY OUTPUT_FOLDER.

Each app is shown light and dark, at scales 1 and 2, in a new sandbox. APP-THEME-SCALE.png is its window at full size,
and APP-THEME-SCALE.json lists its labels, with rectangles in that image's pixels.

A label is a name that accessibility gives to a control on screen, and that the control draws as text. These rules
choose them from the tree alone. No text recognition takes part, and nothing is left out for being small, grey or short.

- The control's type is one that draws its name. A field, spin box or combo box draws its value, which is not a name.
- Its rectangle has room for the name, which that of an icon or a switch has not.
- It is not a tool bar's button, since in these apps those are icons.
- Neither it nor a control around it is in the app's `not_drawn`, which was made by looking at the screenshots.
- It lies wholly in the image and in each list or scrolling pane around it.
- A named pane that does not scroll is a frame. Its label is its title, in the strip above its first control.
- A row's rectangle begins at its table's left edge.
- Where controls inside one another have the same name, only the innermost counts.

Every other rectangle is that of the whole control, so it may also hold an icon, a check box or empty space.
"""

import itertools
import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stage import WHOLE_TREE
from stdio_client import Reply, Server

THEMES, SCALES = ["light", "dark"], [1, 2]
SCREEN_WIDTH, SCREEN_HEIGHT = 1280, 900
PATIENCE_MS = 60_000
NEW_WINDOW = {"kind": "window_exists", "timeout_ms": PATIENCE_MS}
DRAW_THEIR_NAME = {
    *("Button", "CheckBox", "DataItem", "HeaderItem", "Hyperlink", "ListItem", "MenuItem"),
    *("RadioButton", "StatusBar", "TabItem", "Text", "TreeItem"),
}
# At scale 1, no font of these apps fits a character into less.
CHARACTER_WIDTH, LINE_HEIGHT = 4, 14
# Toolkits round the rectangles of controls that touch their container's edge.
ROUNDING = 2
LINE = re.compile(r'( *)\[\d+\] (\w+)(?: ("(?:[^"\\]|\\.)*"))?(?: id=.*?)?(?: \((-?\d+),(-?\d+) (\d+)x(\d+)\)|$| )(.*)')
# Qt 5 has no dark theme of its own.
DARK_QT = "QWidget { background: #353535; color: #eeeeee } QWidget:disabled { color: #808080 }"
QUIET_FIREFOX = """user_pref("browser.aboutwelcome.enabled", false);
user_pref("browser.preonboarding.enabled", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("ui.systemUsesDarkTheme", IS_DARK);
"""
QUIET_OFFICE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Misc">
<prop oor:name="ShowTipOfTheDay"><value>false</value></prop></item></oor:items>"""

Step = tuple[str, Mapping[str, object]]


@dataclass(frozen=True)
class App:
    name: str
    command: Sequence[str]
    shows: str
    """The name of a control that the finished view has."""
    steps: Sequence[Step] = ()
    """The calls that open the view. One that expects a window leads into that window."""
    dark_args: Sequence[str] = ()
    files: Mapping[str, str] = field(default_factory=dict)
    """Files for the home folder, in which THEME stands for `light` or `dark`, and IS_DARK for 0 or 1."""
    uses_libadwaita: bool = False
    not_drawn: Sequence[str] = ()
    """The names of icons and panes that no other rule leaves out."""


def dialog(keys: str) -> Step:
    return "vm_key", {"keys": keys, "expect": NEW_WINDOW}


def click(name: str, **more: object) -> Step:
    return "vm_click", {"control_name": name, **more}


def wait_for(**selector: str) -> Step:
    return "vm_wait", {"kind": "control_exists", **selector, "timeout_ms": PATIENCE_MS, "assert": True}


APPS = [
    App("mousepad", ["mousepad", "--preferences"], "Show line numbers"),
    App("galculator", ["galculator"], "sqrt"),
    App(
        "gnome-calculator",
        ["gnome-calculator", "--mode=advanced"],
        "Radians",
        uses_libadwaita=True,
        not_drawn=["Primary menu", "Minimize", "Maximize", "Close", "Clear Display [Escape]", "HistoryView"],
    ),
    App(
        "featherpad",
        ["featherpad"],
        "Syntax Colors",
        [dialog("ctrl+shift+p")],
        dark_args=["-stylesheet", "dark.qss"],
        files={"dark.qss": DARK_QT},
    ),
    App(
        "keepassxc",
        ["keepassxc"],
        "Application Settings",
        [click("Settings")],
        files={".config/keepassxc/keepassxc.ini": "[GUI]\nApplicationTheme=THEME\n"},
    ),
    App("thunar", ["thunar"], "Side Pane", [click("Edit"), click("Preferences...", expect=NEW_WINDOW)]),
    App(
        "gnome-text-editor",
        ["gnome-text-editor"],
        "Shortcuts",
        [dialog("ctrl+?")],
        uses_libadwaita=True,
        not_drawn=["Close"],
    ),
    App(
        "vlc",
        ["vlc", "--no-qt-privacy-ask"],
        "Reset Preferences",
        [dialog("ctrl+p")],
        files={".config/vlc/vlcrc": "[qt]\nqt-dark-palette=IS_DARK\n"},
    ),
    App(
        "libreoffice",
        ["localc", "--nologo"],
        "Numbers",
        [wait_for(control_type="Table"), ("vm_wait", {"kind": "screen_still"}), dialog("ctrl+1")],
        files={".config/libreoffice/4/user/registrymodifications.xcu": QUIET_OFFICE},
    ),
    App(
        "firefox",
        ["firefox-esr", "--offline", "--profile", "profile", "about:preferences"],
        "Make default",
        files={"profile/user.js": QUIET_FIREFOX},
    ),
]


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def holds(self, other: "Rect", slack: int) -> bool:
        margins = other.left - self.left, other.top - self.top, self.right - other.right, self.bottom - other.bottom
        return min(margins) >= -slack

    def cut_to(self, other: "Rect") -> "Rect":
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Rect(left, top, min(self.right, other.right), min(self.bottom, other.bottom))


@dataclass
class Control:
    type: str
    name: str
    rect: Rect | None
    state: str
    children: list["Control"] = field(default_factory=list)


def parse_tree(observation: Any) -> Control:
    """With rectangles in the pixels of the observation's image."""
    shot, ancestors = observation["screenshot"], list[Control]()
    for line in observation["controls"].splitlines():
        found = LINE.fullmatch(line) or sys.exit(f"not a control: {line}")
        indent, control_type, name, x, y, width, height, state = found.groups()
        control = Control(control_type, json.loads(name or '""').strip(), None, state)
        if x:
            left, top = int(x) - shot["origin_x"], int(y) - shot["origin_y"]
            control.rect = Rect(left, top, left + int(width), top + int(height))
        del ancestors[len(indent) :]
        if control.type == "DataItem" and control.rect and (table := ancestors[-1].rect):
            # GTK 3 leaves room for an expander in a row's rectangle, even where it draws the text there.
            control.rect = control.rect._replace(left=table.left)
        if ancestors:
            ancestors[-1].children.append(control)
        ancestors.append(control)
    return ancestors[0]


def place_of_name(control: Control) -> Rect | None:
    if control.type in DRAW_THEIR_NAME:
        return control.rect
    tops = [child.rect.top for child in control.children if child.rect]
    if control.type == "Pane" and control.rect and tops and "scroll_" not in control.state:
        return control.rect._replace(bottom=min(tops))
    return None


def has_room(rect: Rect, name: str, scale: int) -> bool:
    columns, lines = (rect.right - rect.left) // CHARACTER_WIDTH, (rect.bottom - rect.top) // LINE_HEIGHT
    return (columns // scale) * (lines // scale) >= len(name)


def labels_in(control: Control, view: Rect, app: App, scale: int) -> Iterator[dict[str, object]]:
    if control.name in app.not_drawn:
        return
    is_clipping = control.type == "List" or "scroll_" in control.state
    inner_view = view.cut_to(control.rect) if control.rect and is_clipping else view
    inner = [label for child in control.children for label in labels_in(child, inner_view, app, scale)]
    if control.type == "ToolBar":
        inner = [label for label in inner if label["type"] not in ("Button", "CheckBox")]
    rect = place_of_name(control)
    is_new = control.name and all(label["text"] != control.name for label in inner)
    if is_new and rect and view.holds(rect, ROUNDING * scale) and has_room(rect, control.name, scale):
        yield {"text": control.name, "type": control.type, "rect": rect.cut_to(view)}
    yield from inner


def labels_of(observation: Any, app: App, scale: int) -> list[dict[str, object]]:
    image = Rect(0, 0, observation["screenshot"]["width"], observation["screenshot"]["height"])
    return list(labels_in(parse_tree(observation), image, app, scale))


def launch(server: Server, app: App, theme: str, scale: int) -> int:
    for name, template in app.files.items():
        text = template.replace("THEME", theme).replace("IS_DARK", str(int(theme == "dark")))
        command = f"cd && mkdir -p {Path(name).parent} && printf %s {shlex.quote(text)} > {name}"
        server.call("vm_exec", vm="stage", command=command)
    env = {"GDK_SCALE": str(scale), "QT_SCALE_FACTOR": str(scale)}
    # GTK_THEME would replace libadwaita's own style sheet.
    env |= {"ADW_DEBUG_COLOR_SCHEME": f"prefer-{theme}"} if app.uses_libadwaita else {"GTK_THEME": f"Adwaita:{theme}"}
    path, *args = *app.command, *(app.dark_args if theme == "dark" else ())
    return int(server.call("vm_launch", vm="stage", path=path, args=args, env=env).json["handle"])


def observe(server: Server, app: App, theme: str, scale: int) -> Reply:
    # The pointer starts in the middle of the screen, where it would raise a tooltip.
    server.call("vm_move", vm="stage", x=0, y=0)
    handle = launch(server, app, theme, scale)
    for tool, arguments in [*app.steps, wait_for(control_name=app.shows)]:
        result = server.call(tool, vm="stage", handle=handle, **arguments).json
        if "expect" in arguments:
            handle = result["effect"]["opened"][0]["handle"]
    server.call("vm_move", vm="stage", x=0, y=0)
    server.call("vm_wait", vm="stage", handle=handle, kind="screen_still", duration_ms=1000, timeout_ms=10_000)
    whole = WHOLE_TREE | {"screenshot": True}
    seen = server.call("vm_observe", vm="stage", handle=handle, max_size=0, fresh=True, **whole)
    if risk := seen.json.get("stale_risk"):
        sys.exit(f"{app.name}: {risk}")
    return seen


def capture(binary: Path, app: App, theme: str, scale: int) -> tuple[bytes, Any]:
    # The folder's name is short, because sockets lie inside it.
    with tempfile.TemporaryDirectory(prefix="dg-", dir="/tmp", ignore_cleanup_errors=True) as home:
        screen = f"{SCREEN_WIDTH * scale}x{SCREEN_HEIGHT * scale}"
        Path(home, "config.toml").write_text(f'[vm.stage]\nkind = "sandbox"\nscreen = "{screen}"\n')
        with Server([str(binary.resolve()), "mcp"], {"DESKGLOVE_HOME": home, "PATH": os.defpath}) as server:
            server.call("vm_start", vm="stage")
            try:
                seen = observe(server, app, theme, scale)
                return seen.image, seen.json
            finally:
                server.call("vm_turn_off", vm="stage")


def collect(binary: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for app, theme, scale in itertools.product(APPS, THEMES, SCALES):
        png, observation = capture(binary, app, theme, scale)
        name, labels = f"{app.name}-{theme}-{scale}", labels_of(observation, app, scale)
        (folder / f"{name}.png").write_bytes(png)
        (folder / f"{name}.json").write_text(json.dumps({"labels": labels}))
        print(f"{name}: {len(labels)} labels", flush=True)


if __name__ == "__main__":
    collect(Path(sys.argv[1]), Path(sys.argv[2]))
