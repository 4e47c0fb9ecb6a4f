"""The gallery in GTK 3 that is started with accessibility off."""

from collections.abc import Callable

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("Gdk", "3.0")
import captions
import gtk_shared as shared
from captions import Rect, caption, on_news, press, sources
from gi.repository import Gtk
from recorder import watch


class FilteringEntry(Gtk.Entry, Gtk.Editable):
    def __init__(self, change: Callable[[str], str], text: str = "") -> None:
        super().__init__()
        self.change = change
        self.set_text(text)

    def do_insert_text(self, text: str, _length: int, position: int) -> int:
        return position + self.get_buffer().insert_text(position, self.change(text), -1)


def rect_of(widget: Gtk.Widget) -> Rect | None:
    if not widget.get_mapped():
        return None
    top = widget.get_toplevel()
    (_, left, upper), (x, y) = top.get_window().get_origin(), widget.translate_coordinates(top, 0, 0)
    return left + x, upper + y, widget.get_allocated_width(), widget.get_allocated_height()


def shown(widget: Gtk.Widget, kind: str, **more: object) -> Gtk.Widget:
    sources.append(lambda: caption(widget.get_label(), kind, rect_of(widget), **more))
    return widget


def row(*children: Gtk.Widget, spacing: int = 4, **properties: object) -> Gtk.Box:
    box = Gtk.Box(spacing=spacing, **properties)
    for child in children:
        box.add(child)
    return box


def column(*children: Gtk.Widget) -> Gtk.Box:
    return row(*children, spacing=6, orientation=Gtk.Orientation.VERTICAL)


def button(make: type, kind: str, text: str, key: Callable[[], str] | None = None, **more: object) -> Gtk.Widget:
    widget, number = make(label=text, sensitive=text not in captions.DISABLED), len(sources)
    key = key or (lambda: f"{widget.get_label()} at {number}")
    widget.connect("activate" if make is Gtk.MenuItem else "clicked", lambda _: press(key()))
    if text in captions.DISABLED:
        return shown(widget, f"disabled {kind}", **more)
    sources.append(lambda: caption(widget.get_label(), kind, rect_of(widget), click="press", key=key(), **more))
    return widget


def check(name: str) -> Gtk.Widget:
    return shown(shared.toggle(name), "check box", click="toggle", key=name)


def radios(key: str, names: list[str]) -> Gtk.Box:
    group = [shown(Gtk.RadioButton(label=name), "radio group", click="choose", key=key) for name in names]
    for other in group[1:]:
        other.join_group(group[0])
    return row(*shared.radio_group(key, group))


def field_of(name: str) -> str | None:
    field = shared.focusable.get(name)
    return (
        name if isinstance(field, Gtk.Entry | Gtk.TextView) and field.is_sensitive() and field.get_editable() else None
    )


def label(name: str, kind: str) -> Gtk.Widget:
    return shown(Gtk.Label(label=name, xalign=0), kind, field=field_of(name))


def entry(name: str, kind: str, widget: Gtk.Entry) -> Gtk.Entry:
    shared.focusable[name] = widget
    widget.connect("changed", watch(name, widget.get_text)("changed"))
    if widget.get_visibility():
        sources.append(lambda: caption(widget.get_text(), f"text in {kind}", rect_of(widget), field=field_of(name)))
    return widget


def combo_box(combo: Gtk.ComboBoxText, items: list[str]) -> Gtk.ComboBoxText:
    for item in items:
        combo.append_text(item)
    combo.set_active(0)
    return combo


def list_view(key: str, kind: str, items: list[str]) -> Gtk.TreeView:
    model = Gtk.ListStore(str)
    for item in items:
        model.append([item])
    view = Gtk.TreeView(model=model, headers_visible=False)
    view.append_column(Gtk.TreeViewColumn(key, Gtk.CellRendererText(), text=0))

    def selected() -> str | None:
        return model[chosen][0] if (chosen := view.get_selection().get_selected()[1]) else None

    def item(place: int) -> list[dict[str, object]]:
        (left, top, width, _), area = rect_of(view), view.get_background_area(Gtk.TreePath(place), None)
        return caption(model[place][0], kind, (left, top + area.y, width, area.height), click="choose", key=key)

    view.get_selection().connect("changed", watch(key, selected)("changed"))
    sources.extend(lambda place=place: item(place) for place in range(len(items)))
    return view


def menu_bar() -> Gtk.MenuBar:
    bar = Gtk.MenuBar()
    for title, items in captions.MENUS.items():
        popup, key = Gtk.Menu(), f"{title} open"
        for item in items:
            popup.append(button(Gtk.MenuItem, "menu item", item, menu=key))
        watch(key, popup.get_mapped)
        bar.append(shown(Gtk.MenuItem(label=title, submenu=popup), "menu bar", click="open", key=key))
    return bar


def notebook() -> Gtk.Notebook:
    book = Gtk.Notebook()
    for name, text in zip(captions.TABS, captions.TAB_CHECKS, strict=True):
        book.append_page(column(check(text)), shown(Gtk.Label(label=name), "tabs", click="choose", key="Pages"))
    book.connect_after("switch-page", watch("Pages", lambda: captions.TABS[book.get_current_page()])("switch-page"))
    return book


def buttons() -> Gtk.Box:
    above = {name: entry(name, "entry", Gtk.Entry()) for name in ("Subject", "Reference")}
    return column(
        *(row(*(button(Gtk.Button, "button", name) for name in names)) for names in captions.BUTTON_ROWS),
        row(*map(check, captions.CHECKS)),
        radios("Size", captions.SIZES),
        radios("Speed", captions.SPEEDS),
        notebook(),
        *(column(label(name, "label above an entry"), field) for name, field in above.items()),
    )


def form() -> Gtk.Grid:
    rows = [
        (name, kind, entry(name, kind, widget))
        for name, kind, widget in [
            ("Name:", "entry", Gtk.Entry(text="Ada", width_chars=26)),
            ("Last name:", "entry", Gtk.Entry()),
            ("Address 1:", "entry", Gtk.Entry(text="Old Town")),
            ("Address 2:", "entry", Gtk.Entry()),
            ("Code:", "limited entry", Gtk.Entry(text="ab", max_length=5)),
            ("Quantity:", "digit entry", FilteringEntry(lambda text: "".join(filter(str.isdecimal, text)), text="12")),
            ("Shout:", "upper-casing entry", FilteringEntry(str.upper)),
            ("PIN:", "password", Gtk.Entry(visibility=False)),
            ("Serial:", "read-only entry", Gtk.Entry(text="SN-1234", editable=False)),
            ("Owner:", "disabled entry", Gtk.Entry(sensitive=False)),
            ("Copies:", "spin box", Gtk.SpinButton(adjustment=Gtk.Adjustment(value=25, upper=9999, step_increment=1))),
        ]
    ]
    fruit = combo_box(Gtk.ComboBoxText(), captions.FRUITS)
    fruit.connect("changed", watch("Fruit:", fruit.get_active_text)("changed"))
    sources.append(lambda: caption(fruit.get_active_text(), "combo box", rect_of(fruit), click="open"))
    typeface = combo_box(Gtk.ComboBoxText.new_with_entry(), captions.FONTS)
    entry("Typeface:", "editable combo box", typeface.get_child())
    (volume := shared.slider()).set_draw_value(False)
    rows += [
        ("Fruit:", "combo box", fruit),
        ("Typeface:", "editable combo box", typeface),
        ("Picture:", "button", button(Gtk.Button, "button", "Browse")),
        ("Volume:", "slider", volume),
        ("Parts:", "list", Gtk.Frame(child=list_view("Parts", "list", captions.PARTS))),
    ]
    grid = Gtk.Grid(row_spacing=4, column_spacing=8)
    for number, (name, kind, widget) in enumerate(rows):
        grid.attach(label(name, f"label of {kind}"), 0, number, 1, 1)
        grid.attach(widget, 1, number, 1, 1)
    return grid


def changing() -> Gtk.Box:
    box = column()
    for number in range(len(captions.PHASES)):
        box.add(one := button(Gtk.Button, "changing button", captions.phase(number)))
        on_news.append(lambda one=one, number=number: one.set_label(captions.phase(number)))
    for number in range(3):
        name = shown(Gtk.Label(label=captions.guest(number), width_chars=8, xalign=0), "label of button")
        box.add(
            row(name, button(Gtk.Button, "shifting twin", "Remove", lambda name=name: f"Remove {name.get_label()}"))
        )
        on_news.append(lambda name=name, number=number: name.set_label(captions.guest(number)))
    model = (queue := list_view("Jobs", "shifting list", captions.jobs())).get_model()
    on_news.append(lambda: (model.remove(model.get_iter_first()), model.append(captions.jobs()[-1:])))
    notes = shared.text_view("Notes", "")
    text = notes.get_buffer().props
    sources.append(lambda: caption(text.text, "text in multi-line text", rect_of(notes), field="Notes"))
    pane = Gtk.ScrolledWindow(min_content_height=90, min_content_width=220, shadow_type=Gtk.ShadowType.IN, child=notes)
    return column(box, Gtk.Frame(child=queue), label("Notes", "label above multi-line text"), pane)


tools = Gtk.Toolbar(toolbar_style=Gtk.ToolbarStyle.TEXT)
for tool in captions.TOOLS:
    tools.add(item := button(Gtk.ToolButton, "tool bar", tool))
    item.set_homogeneous(False)
status = shown(Gtk.Label(label=captions.receipt(), xalign=0, margin=6), "status")
captions.on_press.append(lambda: status.set_label(captions.receipt()))
columns = row(buttons(), form(), changing(), spacing=20, margin=10)
window = Gtk.Window(title="Gallery", child=column(menu_bar(), tools, columns, status))
window.connect("destroy", Gtk.main_quit)
window.show_all()
shared.serve(window, lambda: Gtk.grab_get_current() is not None, captions.report)
Gtk.main()
