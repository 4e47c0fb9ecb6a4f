"""The gallery in GTK 3."""

from collections.abc import Callable

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("Gdk", "3.0")
import gtk_shared as shared
import recorder
from gi.repository import Gtk
from gtk_shared import button, entry, form, toggle
from recorder import log, watch


def column(*children: Gtk.Widget) -> Gtk.Box:
    box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=6)
    for child in children:
        box.add(child)
    return box


def scrolled(child: Gtk.Widget, height: int, name: str | None = None) -> Gtk.ScrolledWindow:
    pane = Gtk.ScrolledWindow(min_content_height=height, min_content_width=240, child=child)
    if name:
        shared.scrolled_panes[name] = pane
    return pane


def on_focus_out(widget: Gtk.Widget, handler: Callable[..., None]) -> None:
    widget.connect("focus-out-event", handler)


def radios(key: str, kind: type, *names: str) -> list[Gtk.Widget]:
    buttons = [kind(label=name) for name in names]
    for other in buttons[1:]:
        other.join_group(buttons[0])
    buttons[0].set_active(True)
    return shared.radio_group(key, buttons)


def covered_button() -> Gtk.Overlay:
    overlay, banner = Gtk.Overlay(child=button("Purchase")), Gtk.Button(label="Dismiss offer")
    overlay.add_overlay(button("Dismiss offer", banner))
    return overlay


def combo_box() -> Gtk.ComboBoxText:
    shared.focusable["Fruit"] = combo = Gtk.ComboBoxText()
    for fruit in recorder.FRUITS:
        combo.append_text(fruit)
    combo.set_active(0)
    combo.connect("changed", watch("Fruit", combo.get_active_text)("changed"))
    watch("Fruit open", lambda: combo.props.popup_shown)
    return combo


def tree_view(key: str, model: Gtk.TreeModel) -> Gtk.TreeView:
    view = Gtk.TreeView(model=model)
    view.append_column(Gtk.TreeViewColumn(key, Gtk.CellRendererText(), text=0))

    def selected() -> str | None:
        return model[row][0] if (row := view.get_selection().get_selected()[1]) else None

    view.get_selection().connect("changed", watch(key, selected)("changed"))
    view.connect("row-activated", lambda _view, path, _column: log(f"{key} activated", "row-activated", model[path][0]))
    return view


def long_list() -> Gtk.TreeView:
    model = Gtk.ListStore(str)
    for row in recorder.ROWS:
        model.append([row])
    return tree_view("Rows", model)


def tree() -> Gtk.TreeView:
    model = Gtk.TreeStore(str)
    view = tree_view("Species", model)

    def fill(parent: Gtk.TreeIter | None, nodes: dict[str, dict]) -> None:
        for name, children in nodes.items():
            row = model.append(parent, [name])
            if children:
                watch(f"{name} open", lambda row=row: view.row_expanded(model.get_path(row)))
            fill(row, children)

    fill(None, recorder.SPECIES)
    view.connect("row-expanded", lambda _view, row, _path: log(f"{model[row][0]} open", "row-expanded", True))
    view.connect("row-collapsed", lambda _view, row, _path: log(f"{model[row][0]} open", "row-collapsed", False))
    return view


def table() -> Gtk.TreeView:
    model = Gtk.ListStore(str, bool, str)
    for task in recorder.TASKS:
        row = model[model.append(task)]
        watch(f"{task[0]} done", lambda row=row: row[1])
        watch(f"{task[0]} owner", lambda row=row: row[2])

    def store(path: str, place: int, signal: str, value: str | bool) -> None:
        model[path][place] = value
        log(f"{model[path][0]} {'done' if place == 1 else 'owner'}", signal, value)

    view, done = tree_view("Tasks", model), Gtk.CellRendererToggle()
    done.connect("toggled", lambda _cell, path: store(path, 1, "toggled", not model[path][1]))
    owner_cell.connect("edited", lambda _cell, path, text: store(path, 2, "edited", text))
    view.append_column(Gtk.TreeViewColumn("Done", done, active=1))
    view.append_column(Gtk.TreeViewColumn("Owner", owner_cell, text=2))
    return view


def menu(name: str, *items: Gtk.MenuItem) -> Gtk.MenuItem:
    popup = Gtk.Menu()
    for item in items:
        popup.append(item)
    watch(f"{name} open", popup.get_mapped)
    return Gtk.MenuItem(label=name, submenu=popup)


def command(name: str) -> Gtk.MenuItem:
    item = Gtk.MenuItem(label=name)
    item.connect("activate", watch(name)("activate"))
    return item


def menu_bar() -> Gtk.MenuBar:
    bar, ruler = Gtk.MenuBar(), toggle("Ruler", Gtk.CheckMenuItem(label="Ruler"))
    bar.append(menu("Project", command("Build"), menu("Export", command("As picture"), command("As table"))))
    bar.append(menu("Display", ruler, *radios("Theme", Gtk.RadioMenuItem, "Day", "Night")))
    return bar


owner_cell = Gtk.CellRendererText(editable=True)
submit = button("Submit", Gtk.Button(label="Submit", can_default=True))
trash = Gtk.Button.new_from_icon_name("user-trash-symbolic", Gtk.IconSize.BUTTON)
trash.set_tooltip_text("Discard draft")
details = shared.expander()
details.add(toggle("Verbose"))
buttons = column(
    button("Greet"),
    button("Discard draft", trash),
    button("Publish", Gtk.Button(label="Publish", sensitive=False)),
    covered_button(),
    toggle("Bold", Gtk.ToggleButton(label="Bold")),
    toggle("Subscribe"),
    form({"Wireless": toggle("Wireless", Gtk.Switch(), "notify::active")}),
    *radios("Size", Gtk.RadioButton, "Small", "Medium", "Large"),
    shared.link(),
    shared.notebook(column(toggle("Autosave")), column(toggle("Telemetry"), form({"Proxy": entry("Proxy")}))),
    submit,
    details,
)
nickname = Gtk.Entry(text="Kit", activates_default=True)
shared.committing("Nickname", nickname, on_focus_out)
fields = {
    "Customer": entry("Customer", "Ada"),
    "Code": entry("Code", "ab", max_length=5),
    "Shout": shared.upper_case_entry(),
    "City": shared.completing_entry(),
    "Nickname": nickname,
    "Serial": entry("Serial", "SN-1234", editable=False),
    "Passphrase": entry("Passphrase", visibility=False),
    "Email": entry("Email"),
    "Copies": shared.spin_box("Copies", 1, 50, 5),
    "Margin": shared.spin_box("Margin", 10, 900, 700),
    "Volume": shared.slider(),
    "Fruit": combo_box(),
    "Typeface": shared.editable_combo(on_focus_out),
    "Notes": scrolled(shared.text_view("Notes", "First line\nSecond line"), 70),
    "Manuscript": scrolled(shared.text_view("Manuscript", recorder.MANUSCRIPT), 90),
}
terms = column(*(Gtk.Label(label=clause) for clause in recorder.CLAUSES), button("Accept terms"))
columns = Gtk.Box(spacing=16, margin=10)
columns.add(buttons)
columns.add(column(form(fields), Gtk.Frame(label="Account", child=entry("Account"))))
columns.add(column(shared.short_list(), scrolled(long_list(), 220, "Rows"), scrolled(terms, 150, "Terms")))
columns.add(column(scrolled(tree(), 220), scrolled(table(), 140)))
status, bar = Gtk.Statusbar(), menu_bar()
status.push(0, recorder.STATUS)
watch("Status", lambda: recorder.STATUS)
window = Gtk.Window(title="Gallery", child=column(bar, columns, status))
window.connect("destroy", Gtk.main_quit)
window.show_all()
submit.grab_default()
shared.serve(window, lambda: Gtk.grab_get_current() is not None or owner_cell.props.editing)
Gtk.main()
