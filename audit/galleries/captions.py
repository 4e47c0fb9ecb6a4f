"""What the galleries without a tree show alike, and the list of their texts that they report to the judge."""

from collections.abc import Callable
from pathlib import Path

from recorder import log

Rect = tuple[int, int, int, int]

MENUS = {
    "File": ["New", "New Window", "Open", "Open Recent", "Save", "Close", "Close All"],
    "Edit": ["Undo", "Redo", "Cut", "Copy", "Copy Path", "Paste"],
    "View": ["Zoom In", "Zoom Out", "Zoom 100%", "Zoom 110%"],
    "Go": ["Back", "Forward", "Line 1", "Line 7"],
}
DISABLED = ("Redo", "Publish")
TOOLS = ["Add", "Add Row", "Up", "Down", "Find", "Find Next", "Sort"]
BUTTON_ROWS = [
    ["Save", "Save As", "Save All"],
    ["Item 10", "Item 11", "Item 18"],
    ["Room 10", "Room 1O", "Bay 101"],
    ["Print all pages", "Publish", "Apply"],
    ["Apply", "Do not delete", "OK"],
]
CHECKS = ["Gift wrap", "Wrap lines", "Notify me"]
SIZES = ["S", "M", "L", "XL", "Custom"]
SPEEDS = ["Slow", "Fast", "Faster"]
TABS = ["General", "Fonts", "Font size", "Log"]
TAB_CHECKS = ["Autosave", "Ligatures", "Scale up", "Verbose"]
PARTS = ["Bolt M6", "Bolt M8", "Nut M6", "Washer"]
FRUITS = ["Apple", "Quince", "Cherry"]
FONTS = ["Serif", "Mono"]
PHASES = [("Start", "Stop"), ("Lock", "Unlock"), ("Page 18", "Page 16"), ("Send", "Send all")]
GUESTS = ["Anna", "Anne", "Bob", "Rob", "Cyril"]
FILTERS: dict[str, Callable[[str], bool]] = {
    "Code:": lambda text: len(text) <= 5,
    "Quantity:": lambda text: not text or text.isdecimal(),
}

sources: list[Callable[[], list[dict[str, object]]]] = []
on_news: list[Callable[[], None]] = []
on_press: list[Callable[[], None]] = []
counts = {"news": 0, "presses": 0}


def caption(text: str, kind: str, rect: Rect | None, **more: object) -> list[dict[str, object]]:
    """A text that is hidden has no rectangle, and is left out."""
    return [{"text": line, "kind": kind, "rect": rect, **more} for line in text.splitlines() if rect and line.strip()]


def press(key: str) -> None:
    log(key, "pressed")
    counts["presses"] += 1
    for handler in on_press:
        handler()


def receipt() -> str:
    return f"Receipt {1000 + counts['presses']}"


def phase(number: int) -> str:
    return PHASES[number][counts["news"] % 2]


def guest(row: int) -> str:
    return GUESTS[(row + counts["news"]) % len(GUESTS)]


def jobs() -> list[str]:
    return [f"Job {105 + counts['news'] + row}" for row in range(4)]


def report() -> dict[str, object]:
    news = Path.home() / "gallery.news"
    if news.exists():
        news.unlink()
        counts["news"] += 1
        for handler in on_news:
            handler()
    return {"captions": [one for source in sources for one in source()]}
