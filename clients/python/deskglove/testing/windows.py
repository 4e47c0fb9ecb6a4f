"""Windows, their controls, and what a person can do with them."""

from __future__ import annotations

from typing import Any

from .apps import App
from .session import Session
from .texts import Elements, Text

__tracebackhide__ = True


class Target(Text):
    """A window or a control. Further keywords of an action go to its tool, and its result is the tool's."""

    def __init__(self, session: Session, description: str, handle: int, selector: dict[str, Any]) -> None:
        super().__init__(session, description, "vm_read", "text", handle=handle, **selector)
        self.handle, self.selector = handle, selector

    def type(self, text: str, **options: Any) -> dict[str, Any]:
        """Types with real key events. A line end is Enter."""
        return self._act("Typing into", "vm_type", text=text, **options)

    def press(self, *keys: str, **options: Any) -> dict[str, Any]:
        """Presses key combinations such as "ctrl+s", in turn."""
        return self._act("Pressing keys in", "vm_key", sequence=keys, **options)

    def scroll(self, down: int = 0, right: int = 0, **options: Any) -> dict[str, Any]:
        """Turns the mouse wheel by so many notches."""
        return self._act("Scrolling", "vm_scroll", delta_y=down, delta_x=right, **options)

    def choose(self, path: str, **options: Any) -> dict[str, Any]:
        """Chooses an item such as "Edit > Undo": in a window's menu bar, or in a control's context menu."""
        return self._act(f"Choosing {path!r} in", "vm_invoke", menu=path, **options)

    def _act(self, verb: str, tool: str, /, *, timeout: float | None = None, **options: Any) -> dict[str, Any]:
        wait = {"timeout_ms": self.session.milliseconds(timeout)} if self.selector else {}
        return self.session.act(f"{verb} {self}", tool, **{"handle": self.handle, **self.selector, **wait, **options})


class Locator(Target):
    """A control, which is looked for anew at each use."""

    def click(self, **options: Any) -> dict[str, Any]:
        return self._act("Clicking", "vm_click", **options)

    def double_click(self, **options: Any) -> dict[str, Any]:
        return self.click(count=2, **options)

    def right_click(self, **options: Any) -> dict[str, Any]:
        return self.click(button="right", **options)

    def hover(self, **options: Any) -> dict[str, Any]:
        return self._act("Hovering over", "vm_move", **options)

    def drag_to(self, destination: Locator, **options: Any) -> dict[str, Any]:
        start, end = ({"handle": control.handle, **control.selector} for control in (self, destination))
        options = {"timeout_ms": self.session.milliseconds(options.pop("timeout", None)), **options}
        return self.session.act(f"Dragging {self}", "vm_drag", from_=start, to=end, **options)

    def fill(self, value: str | float, **options: Any) -> dict[str, Any]:
        """Replaces a field's text, picks a combo box's item, or sets a number."""
        return self._act("Filling", "vm_set_value", value=str(value), **options)

    def select(self, **options: Any) -> dict[str, Any]:
        """Selects a tab, a row or a radio button."""
        return self._act("Selecting", "vm_invoke", action="Select", **options)

    def check(self, *, timeout: float | None = None) -> None:
        self._set_toggle("on", timeout)

    def uncheck(self, *, timeout: float | None = None) -> None:
        self._set_toggle("off", timeout)

    def _set_toggle(self, wanted: str, timeout: float | None) -> None:
        wait = {"kind": "control_exists", "timeout_ms": self.session.milliseconds(timeout), "assert_": True}
        found = self.session.call("vm_wait", handle=self.handle, **self.selector, **wait)
        if found["last"].get("state", {}).get("toggle") != wanted:
            toggled = self._act("Toggling", "vm_invoke", action="Toggle", timeout=timeout)
            if (actual := toggled.get("state", {}).get("toggle", wanted)) != wanted:
                self.session.fail(f"Toggling {self} did not work", {"Expected": wanted, "Actual": actual})


class Window(Target):
    def __init__(self, session: Session, handle: int, title: str, app: App | None = None) -> None:
        super().__init__(session, f"the window {title!r}", handle, {})
        self._app = app

    @property
    def app(self) -> App:
        if not self._app:
            raise AttributeError("only a window that `launch` or `browse` returned knows its app")
        return self._app

    def control(
        self,
        name: str | None = None,
        *,
        type: str | None = None,
        id: str | None = None,
        contains: str | None = None,
        within: Locator | None = None,
        nth: int | None = None,
        row: str | int | None = None,
        column: str | int | None = None,
    ) -> Locator:
        """The control with this exact name, control type, automation id, or part of a name, in that place."""
        if all(part is None for part in (name, type, id, contains, row)):
            raise ValueError("a control needs a name, type, id, contains or row")
        given = {"control_name": name, "control_type": type, "automation_id": id, "name_contains": contains}
        place = {"nth": nth, "row": row, "column": column}
        parts = {**given, **place, "within": within.selector if within else None}
        selector = {key: value for key, value in parts.items() if value is not None}
        words = [type or "control", name and repr(name), id and f"with id {id!r}", contains and f"with {contains!r}"]
        words += [f"at {key} {value!r}" for key, value in place.items() if value is not None]
        words += [f"within {within}"] if within else []
        return Locator(self.session, " ".join(["the", *filter(None, words)]), self.handle, selector)

    def button(self, name: str) -> Locator:
        return self.control(name, type="Button")

    def fill(self, fields: dict[str, str | float | bool], **options: Any) -> dict[str, Any]:
        """Fills in a form by its fields' names. `submit` names a button to press afterwards."""
        return self._act("Filling", "vm_fill", fields=fields, **options)

    def css(self, selector: str, attribute: str | None = None) -> Elements:
        """The text, value or attribute of a page's visible elements, one on each line."""
        description = f"the {attribute} of {selector!r}" if attribute else f"the elements {selector!r}"
        return Elements(
            self.session, description, "vm_read", "text", handle=self.handle, css=selector, attribute=attribute
        )

    def tree(self) -> str:
        """One line for each control on screen, with the names and types that `control` takes."""
        return str(self.session.call("vm_observe", handle=self.handle, controls=True, screenshot=False)["controls"])

    def resize(self, width: int, height: int) -> dict[str, Any]:
        return self._act("Resizing", "vm_window", action="resize", width=width, height=height)

    def close(self) -> dict[str, Any]:
        """Asks the window to close. The app may ask a question first, so assert on what should follow."""
        return self.session.call("vm_window", handle=self.handle, action="close")
