"""The widgets that the galleries share. A gallery has a widget if its state has the widget's key."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Role(Enum):
    """How a widget behaves, whatever it looks like."""

    BUTTON = auto()
    TOGGLE = auto()
    CHOICE = auto()
    TEXT = auto()
    SPIN = auto()
    DATE = auto()
    SLIDER = auto()
    COMBO = auto()
    EXPANDER = auto()
    MENU = auto()
    CELL = auto()
    PANE = auto()
    STATUS = auto()


@dataclass(frozen=True)
class Widget:
    name: str
    kind: str
    role: Role
    key: str
    """Its entry in the gallery's state. The items of a list or group share one."""
    types: tuple[str, ...]
    """The control types that it may have in a tree, the likeliest first."""
    behind: tuple[str, ...] = ()
    """The menus, tabs or nodes that must be opened to show it, the outermost first."""
    choices: tuple[str, ...] = ()
    limits: tuple[int, int] | None = None
    max_length: int | None = None
    step_key: str = "up"
    is_blocked: bool = False
    """It is disabled, covered or read-only."""
    applies_later: bool = False
    """The app takes its value only when it is committed."""
    is_proxy: bool = False
    """It is a label or wrapper that stands for the field with its key."""
    is_web_only: bool = False
    """Other galleries have its key, but do not show it as a control of its own."""
    opens: bool = False
    """It has a list or children to show."""
    position: tuple[str, float, float] | None = None
    """Its scrolled pane, and its top and bottom as fractions of that pane's content."""
    cell: tuple[str, int] | None = None
    """The first cell of its row, and its column."""

    @property
    def applied_key(self) -> str:
        return f"{self.key} applied"

    @property
    def open_key(self) -> str:
        return f"{self.name} open"


ROW_COUNT = 3000
TABLE = "Tasks"
HEADERS = (TABLE, "Done", "Owner")
ROWS = ("Paint", "Sweep")
CITIES = ("Oslo Harbour", "Bergen", "Tromsø")
FRUITS = ("Apple", "Pear", "Plum", "Quince", "Cherry")
FONTS = ("Serif", "Sans", "Mono")
COUNTRIES = ("Chile", "Ghana", "Nepal", "Spain")
TRISTATE_CYCLE = {"off": "mixed", "mixed": "on", "on": "off"}

BUTTONS = ("Button", "SplitButton")
BOXES = ("CheckBox", "Button")
ITEMS = ("ListItem", "TreeItem", "DataItem", "MenuItem", "Text")
MENU_ITEMS = ("MenuItem", "Menu", "CheckBox", "RadioButton", "Button")
TYPES = {
    Role.BUTTON: BUTTONS,
    Role.TOGGLE: BOXES,
    Role.CHOICE: ITEMS,
    Role.TEXT: ("Edit", "ComboBox", "Document"),
    Role.SPIN: ("Spinner", "Edit"),
    Role.DATE: ("Spinner", "Edit", "Calendar", "Group", "Custom"),
    Role.SLIDER: ("Slider", "Spinner"),
    Role.COMBO: ("ComboBox",),
    Role.EXPANDER: ("Button", "CheckBox", "Group"),
    Role.MENU: MENU_ITEMS,
    Role.CELL: ("Edit", "DataItem"),
    Role.PANE: (),
    Role.STATUS: ("StatusBar", "Text"),
}


def _widget(name: str, kind: str, role: Role, **more: Any) -> Widget:
    return Widget(name, kind, role, **{"key": name, "types": TYPES[role], **more})


def _choices(key: str, kind: str, names: tuple[str, ...], **more: Any) -> list[Widget]:
    return [_widget(name, kind, Role.CHOICE, key=key, choices=names, **more) for name in names]


def _row(number: int) -> Widget:
    position = ("Rows", number / ROW_COUNT, (number + 1) / ROW_COUNT)
    return _widget(f"Row {number}", "long list", Role.CHOICE, key="Rows", position=position)


def _node(name: str, *behind: str, opens: bool = False) -> Widget:
    return _widget(name, "tree", Role.CHOICE, key="Species", behind=behind, opens=opens)


def _menu_item(name: str, role: Role, *behind: str, **more: Any) -> Widget:
    return _widget(name, "menu", role, types=MENU_ITEMS, behind=behind, **more)


def _cells(row: str) -> list[Widget]:
    return [
        _widget(row, "table", Role.CHOICE, key=TABLE),
        _widget(f"{row} done", "table", Role.TOGGLE, types=("CheckBox", "DataItem"), cell=(row, 1)),
        _widget(f"{row} owner", "table", Role.CELL, cell=(row, 2)),
    ]


WIDGETS = [
    _widget("Greet", "button", Role.BUTTON),
    _widget("Submit", "button", Role.BUTTON),
    _widget("Discard draft", "icon button", Role.BUTTON),
    _widget("Publish", "disabled button", Role.BUTTON, is_blocked=True),
    _widget("Purchase", "covered button", Role.BUTTON, is_blocked=True),
    _widget("Handbook", "link", Role.BUTTON, types=("Hyperlink", "Button", "Text")),
    _widget("Accept terms", "far button", Role.BUTTON, position=("Terms", 0.95, 1)),
    _widget("Bold", "toggle button", Role.TOGGLE),
    _widget("Subscribe", "check box", Role.TOGGLE),
    _widget("Wireless", "switch", Role.TOGGLE),
    _widget("Inherit", "tri-state box", Role.TOGGLE),
    *_choices("Size", "radio group", ("Small", "Medium", "Large"), types=("RadioButton", "CheckBox")),
    _widget("Customer", "entry", Role.TEXT),
    _widget("Code", "limited entry", Role.TEXT, max_length=5),
    _widget("Shout", "upper-case entry", Role.TEXT),
    _widget("City", "completing entry", Role.TEXT, choices=CITIES),
    _widget("Nickname", "committing entry", Role.TEXT, applies_later=True),
    _widget("Serial", "read-only entry", Role.TEXT, is_blocked=True),
    _widget("Passphrase", "password", Role.TEXT),
    _widget("Account", "wrapper", Role.TEXT, types=("Group", "Pane", "Edit"), is_proxy=True),
    _widget("Email", "label", Role.TEXT, types=("Text",), is_proxy=True),
    _widget("Notes", "multi-line text", Role.TEXT),
    _widget("Manuscript", "long document", Role.TEXT),
    _widget("Remarks", "editable region", Role.TEXT, types=("Edit", "Document", "Group")),
    _widget("Copies", "spin box", Role.SPIN, limits=(1, 50), applies_later=True),
    _widget("Margin", "committing spin box", Role.SPIN, limits=(10, 900), applies_later=True),
    _widget("Quantity", "ARIA spin box", Role.SLIDER, limits=(8, 40)),
    _widget("Volume", "slider", Role.SLIDER, limits=(0, 100), step_key="right"),
    _widget("Level", "ARIA slider", Role.SLIDER, limits=(0, 10), step_key="right"),
    _widget("Deadline", "date", Role.DATE, applies_later=True),
    _widget("Year", "date part", Role.DATE, key="Deadline", applies_later=True, is_web_only=True),
    _widget("Fruit", "combo box", Role.COMBO, choices=FRUITS, opens=True),
    *_choices("Fruit", "combo box", FRUITS, behind=("Fruit",)),
    _widget("Country", "ARIA combo box", Role.COMBO, choices=COUNTRIES, opens=True),
    *_choices("Country", "ARIA combo box", COUNTRIES, behind=("Country",)),
    _widget("Typeface", "editable combo box", Role.TEXT, types=("ComboBox", "Edit"), applies_later=True, opens=True),
    *_choices("Colours", "short list", ("Red", "Green", "Blue", "Amber")),
    *_choices("Metals", "ARIA list", ("Iron", "Gold", "Zinc")),
    *map(_row, (0, 2, 5, 40, 100, 777, 1500, 2500, 2999)),
    _widget("Rows", "scrolled pane", Role.PANE),
    _widget("Terms", "scrolled pane", Role.PANE),
    _node("Animals", opens=True),
    _node("Birds", "Animals", opens=True),
    _node("Owl", "Animals", "Birds"),
    _node("Cat", "Animals"),
    _node("Plants", opens=True),
    _node("Fern", "Plants"),
    *(cell for row in ROWS for cell in _cells(row)),
    *_choices("Pages", "tabs", ("General", "Advanced"), types=("TabItem",)),
    _widget("Autosave", "tabs", Role.TOGGLE, behind=("General",)),
    _widget("Telemetry", "tabs", Role.TOGGLE, behind=("Advanced",)),
    _widget("Proxy", "tabs", Role.TEXT, behind=("Advanced",)),
    _widget("Details", "expander", Role.EXPANDER, key="Details open", opens=True),
    _widget("Verbose", "expander", Role.TOGGLE, behind=("Details",)),
    _menu_item("Project", Role.MENU, key="Project open", opens=True),
    _menu_item("Build", Role.BUTTON, "Project"),
    _menu_item("Export", Role.MENU, "Project", key="Export open", opens=True),
    _menu_item("As picture", Role.BUTTON, "Project", "Export"),
    _menu_item("As table", Role.BUTTON, "Project", "Export"),
    _menu_item("Display", Role.MENU, key="Display open", opens=True),
    _menu_item("Ruler", Role.TOGGLE, "Display"),
    _menu_item("Day", Role.CHOICE, "Display", key="Theme"),
    _menu_item("Night", Role.CHOICE, "Display", key="Theme"),
    _widget("All systems ready", "status", Role.STATUS, key="Status", is_blocked=True),
]
BY_NAME = {widget.name: widget for widget in WIDGETS}
KINDS = list(dict.fromkeys(widget.kind for widget in WIDGETS))
