"""The peer: one pyatspi walk over an app, reading what a deskglove tree holds. Prints its time and node count."""

import json
import sys
import time

import pyatspi

TEXT_ROLES = (pyatspi.ROLE_TEXT, pyatspi.ROLE_ENTRY, pyatspi.ROLE_SPIN_BUTTON)
VALUE_ROLES = (pyatspi.ROLE_SLIDER, pyatspi.ROLE_SPIN_BUTTON, pyatspi.ROLE_PROGRESS_BAR, pyatspi.ROLE_SCROLL_BAR)


def walk(node: pyatspi.Accessible, rows: list[list[object]]) -> None:
    role = node.getRole()
    row = [role, node.name, node.getState().getStates(), node.queryComponent().getExtents(pyatspi.DESKTOP_COORDS)]
    if role in TEXT_ROLES:
        row.append(node.queryText().getText(0, -1))
    if role in VALUE_ROLES:
        row.append(node.queryValue().currentValue)
    rows.append(row)
    for child in node:
        if child is not None:
            walk(child, rows)


def main() -> None:
    desktop = pyatspi.Registry.getDesktop(0)
    rows: list[list[object]] = []
    started = time.perf_counter()
    walk(next(app for app in desktop if app.name == sys.argv[1])[0], rows)
    print(json.dumps({"ms": (time.perf_counter() - started) * 1000, "nodes": len(rows)}))


main()
