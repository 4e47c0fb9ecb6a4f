"""The selectors that name a control by its place. The place is taken from the gallery's layout, not from the tree."""

from random import Random

from .tree import Control
from .widgets import HEADERS, ROWS, Widget

Selector = dict[str, object]


def _has_unique_name(control: Control, controls: list[Control]) -> bool:
    alike = [one for one in controls if (one.name, one.control_type) == (control.name, control.control_type)]
    return bool(control.name.strip()) and len(alike) == 1


def _ancestor(control: Control, controls: list[Control]) -> Control | None:
    return next((outer for outer in control.ancestors() if _has_unique_name(outer, controls)), None)


def _within(outer: Control) -> Selector:
    return {"within": {"control_name": outer.name, "control_type": outer.control_type}}


def by_ancestor(control: Control, controls: list[Control]) -> Selector:
    outer = _ancestor(control, controls)
    return _within(outer) if outer else {}


def by_position(widget: Widget, control: Control, controls: list[Control]) -> Selector | None:
    """An item of a list, a radio group or a row of tabs by its number, if nothing else of its type lies beside them."""
    outer = _ancestor(control, controls)
    if outer is None or widget.name not in widget.choices or widget.behind:
        return None
    alike = [one for one in controls if one.control_type == control.control_type and outer in one.ancestors()]
    if len(alike) != len(widget.choices):
        return None
    return _within(outer) | {"control_type": control.control_type, "nth": widget.choices.index(widget.name)}


def by_row_and_column(widget: Widget, control: Control, random: Random) -> Selector | None:
    if not widget.cell:
        return None
    row, column = widget.cell
    # A row's number alone does not say which table is meant, so it goes with a header.
    places = [(row, HEADERS[column]), (row, column), (ROWS.index(row), HEADERS[column])]
    return dict(zip(("row", "column"), random.choice(places), strict=True)) | {"control_type": control.control_type}
