"""The parts of the gallery that GTK 3 and GTK 4 build alike. The importer has chosen the version."""

import socket
from collections.abc import Callable

import recorder
from gi.repository import Gdk, GLib, Gtk
from recorder import applied, log, watch

focusable: dict[str, Gtk.Widget] = {}
scrolled_panes: dict[str, Gtk.ScrolledWindow] = {}


def button(name: str, widget: Gtk.Button | None = None) -> Gtk.Button:
    focusable[name] = widget = widget or Gtk.Button(label=name)
    widget.connect("clicked", watch(name)("clicked"))
    return widget


def link() -> Gtk.LinkButton:
    widget = Gtk.LinkButton(uri="help:handbook", label="Handbook", halign=Gtk.Align.START)
    watch("Handbook")
    widget.connect("activate-link", lambda _: log("Handbook", "activate-link") or True)
    return widget


def toggle(name: str, widget: Gtk.Widget | None = None, signal: str = "toggled") -> Gtk.Widget:
    focusable[name] = widget = widget or Gtk.CheckButton(label=name)
    widget.connect(signal, watch(name, widget.get_active)(signal))
    return widget


def radio_group(key: str, buttons: list[Gtk.Widget]) -> list[Gtk.Widget]:
    watch(key, lambda: next((one.get_label() for one in buttons if one.get_active()), None))
    for one in buttons:
        one.connect("toggled", lambda one: log(key, "toggled", one.get_label()) if one.get_active() else None)
    return buttons


def entry(name: str, text: str = "", **properties: object) -> Gtk.Entry:
    focusable[name] = widget = Gtk.Entry(text=text, activates_default=True, **properties)
    widget.connect("changed", watch(name, widget.get_text)("changed"))
    return widget


def upper_case_entry() -> Gtk.Entry:
    focusable["Shout"] = widget = Gtk.Entry(activates_default=True)
    changed = watch("Shout", widget.get_text)("changed")

    def upper_case() -> None:
        if (text := widget.get_text()) != text.upper():
            position = widget.get_position()
            with widget.handler_block(handler):
                widget.set_text(text.upper())
            widget.set_position(position)
        changed()

    # GTK moves the caret only after its handlers have run, so the text is replaced after that.
    handler = widget.connect("changed", lambda _: GLib.idle_add(upper_case, priority=GLib.PRIORITY_HIGH))
    return widget


def completing_entry() -> Gtk.Entry:
    cities = Gtk.ListStore(str)
    for city in recorder.CITIES:
        cities.append([city])
    completion = Gtk.EntryCompletion(model=cities, inline_completion=True, popup_completion=False)
    completion.set_text_column(0)
    return entry("City", completion=completion)


def committing(name: str, widget: Gtk.Entry, on_focus_out: Callable[..., None]) -> Callable[..., Callable[..., None]]:
    focusable[name] = widget
    apply = applied(name, widget.get_text)
    widget.connect("activate", apply("activate"))
    on_focus_out(widget, apply("focus-out"))
    return apply


def editable_combo(on_focus_out: Callable[..., None]) -> Gtk.ComboBoxText:
    combo = Gtk.ComboBoxText.new_with_entry()
    for font in recorder.FONTS:
        combo.append_text(font)
    combo.set_active(0)
    picked = committing("Typeface", combo.get_child(), on_focus_out)("changed")
    combo.connect("changed", lambda _: picked() if combo.get_active() >= 0 else None)
    watch("Typeface open", lambda: combo.props.popup_shown)
    return combo


def text_view(name: str, text: str) -> Gtk.TextView:
    focusable[name] = view = Gtk.TextView()
    buffer = view.get_buffer()
    buffer.set_text(text)
    buffer.place_cursor(buffer.get_start_iter())
    buffer.connect("changed", watch(name, lambda: buffer.props.text)("changed"))
    return view


def spin_box(name: str, least: int, greatest: int, value: int) -> Gtk.SpinButton:
    focusable[name] = spin = Gtk.SpinButton.new_with_range(least, greatest, 1)
    spin.set_value(value)
    watch(name, spin.get_text)
    spin.connect("value-changed", watch(f"{name} applied", lambda: f"{spin.get_value():g}")("value-changed"))
    return spin


def slider() -> Gtk.Scale:
    focusable["Volume"] = scale = Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, 0, 100, 1)
    scale.set_round_digits(0)
    scale.set_value(30)
    scale.connect("value-changed", watch("Volume", lambda: f"{scale.get_value():g}")("value-changed"))
    return scale


def short_list() -> Gtk.ListBox:
    box = Gtk.ListBox(activate_on_single_click=False)
    for colour in recorder.COLOURS:
        box.insert(Gtk.Label(label=colour, xalign=0), -1)

    def selected() -> str | None:
        return row.get_child().get_text() if (row := box.get_selected_row()) else None

    box.connect("row-selected", watch("Colours", selected)("row-selected"))
    box.connect("row-activated", lambda *_: log("Colours activated", "row-activated", selected()))
    return box


def notebook(general: Gtk.Widget, advanced: Gtk.Widget) -> Gtk.Notebook:
    book, names = Gtk.Notebook(), ["General", "Advanced"]
    for name, page in zip(names, (general, advanced), strict=True):
        book.append_page(page, Gtk.Label(label=name))
    watch("Pages", lambda: names[book.get_current_page()])
    book.connect("switch-page", lambda _book, _page, number: log("Pages", "switch-page", names[number]))
    return book


def expander() -> Gtk.Expander:
    widget = Gtk.Expander(label="Details")
    widget.connect("notify::expanded", watch("Details open", widget.get_expanded)("expanded"))
    return widget


def form(fields: dict[str, Gtk.Widget]) -> Gtk.Grid:
    grid = Gtk.Grid(row_spacing=4, column_spacing=8)
    for row, (name, widget) in enumerate(fields.items()):
        field = widget.get_child() if isinstance(widget, Gtk.ScrolledWindow) else widget
        grid.attach(Gtk.Label(label=name, mnemonic_widget=field, xalign=0), 0, row, 1, 1)
        grid.attach(widget, 1, row, 1, 1)
    return grid


def _selection(widget: Gtk.Widget) -> list[int] | None:
    if isinstance(widget, Gtk.TextView):
        buffer = widget.get_buffer()
        return [end.get_offset() for end in buffer.get_selection_bounds()] or [buffer.props.cursor_position] * 2
    if isinstance(widget, Gtk.Editable):
        return list(widget.get_selection_bounds()) or [widget.get_position()] * 2
    return None


def _viewport(pane: Gtk.ScrolledWindow) -> list[float]:
    scroll = pane.get_vadjustment().props
    return [end / max(scroll.upper, 1) for end in (scroll.value, scroll.value + scroll.page_size)]


def serve(window: Gtk.Window, has_popup: Callable[[], bool], more: Callable[[], dict] = dict) -> None:
    listener = recorder.listen()
    for name in scrolled_panes.keys() - recorder.readers.keys():
        watch(name)

    def report(connection: socket.socket) -> None:
        inner = window.get_focus()
        owners = (name for name, one in focusable.items() if inner and (inner == one or inner.is_ancestor(one)))
        focus = next(owners, None)
        selection = _selection(focusable[focus]) if focus else None
        viewports = {name: _viewport(pane) for name, pane in scrolled_panes.items()}
        recorder.report(
            connection, focus=focus, selection=selection, viewports=viewports, has_popup=has_popup(), **more()
        )

    def accept(*_: object) -> bool:
        # The round trip queues all input that was sent so far, and the low priority lets its handlers run first.
        Gdk.Display.get_default().sync()
        GLib.idle_add(report, listener.accept()[0], priority=GLib.PRIORITY_LOW)
        return True

    GLib.io_add_watch(listener.fileno(), GLib.PRIORITY_DEFAULT, GLib.IO_IN, accept)
    GLib.idle_add(recorder.announce, priority=GLib.PRIORITY_LOW)
