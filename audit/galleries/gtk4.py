"""The gallery in GTK 4."""

from collections.abc import Callable, Iterator

import gi

gi.require_version("Gtk", "4.0")
gi.require_version("Gdk", "4.0")
import gtk_shared as shared
import recorder
from gi.repository import Gio, GLib, Gtk
from gtk_shared import button, entry, form, toggle
from recorder import log, watch

Gtk.init()
actions = Gio.SimpleActionGroup()
owner_cells: list[Gtk.EditableLabel] = []


def box(*children: Gtk.Widget, **properties: object) -> Gtk.Box:
    parent = Gtk.Box(**{"orientation": Gtk.Orientation.VERTICAL, "spacing": 6, **properties})
    for child in children:
        parent.append(child)
    return parent


def descendants(widget: Gtk.Widget) -> Iterator[Gtk.Widget]:
    for child in widget:
        yield child
        yield from descendants(child)


def open_popovers(widget: Gtk.Widget) -> list[Gtk.Popover]:
    return [one for one in descendants(widget) if isinstance(one, Gtk.Popover) and one.get_mapped()]


def scrolled(child: Gtk.Widget, height: int, name: str | None = None) -> Gtk.ScrolledWindow:
    pane = Gtk.ScrolledWindow(min_content_height=height, min_content_width=260, child=child)
    if name:
        shared.scrolled_panes[name] = pane
    return pane


def on_focus_out(widget: Gtk.Widget, handler: Callable[..., None]) -> None:
    controller = Gtk.EventControllerFocus()
    controller.connect("leave", handler)
    widget.add_controller(controller)


def radios() -> list[Gtk.Widget]:
    first = Gtk.CheckButton(label="Small", active=True)
    return shared.radio_group("Size", [first, *(Gtk.CheckButton(label=n, group=first) for n in ("Medium", "Large"))])


def covered_button() -> Gtk.Overlay:
    overlay = Gtk.Overlay(child=button("Purchase"))
    overlay.add_overlay(button("Dismiss offer"))
    return overlay


def drop_down() -> Gtk.DropDown:
    shared.focusable["Fruit"] = widget = Gtk.DropDown.new_from_strings(recorder.FRUITS)
    widget.connect("notify::selected", watch("Fruit", lambda: widget.get_selected_item().get_string())("selected"))
    watch("Fruit open", lambda: bool(open_popovers(widget)))
    return widget


def text_of(item: object) -> str:
    return (item.get_item() if isinstance(item, Gtk.TreeListRow) else item).get_string()


def factory(make: Callable[[object], Gtk.Widget]) -> Gtk.ListItemFactory:
    made = Gtk.SignalListItemFactory()
    made.connect("bind", lambda _, cell: cell.set_child(make(cell.get_item())))
    return made


def label_for(item: object) -> Gtk.Label:
    return Gtk.Label(label=text_of(item), xalign=0)


def selectable(key: str, view: Gtk.Widget, model: Gio.ListModel) -> Gtk.Widget:
    selection = Gtk.SingleSelection(autoselect=False)
    selection.set_model(model)
    view.set_model(selection)
    selected = watch(key, lambda: text_of(item) if (item := selection.get_selected_item()) else None)
    handler, last = selected("selected-item"), [None]

    def notify(*_: object) -> None:
        # GTK also notifies when the same row merely moves up or down.
        now = text_of(item) if (item := selection.get_selected_item()) else None
        if now != last[0]:
            last[0] = now
            handler()

    selection.connect("notify::selected-item", notify)
    view.connect("activate", lambda _, place: log(f"{key} activated", "activate", text_of(model.get_item(place))))
    return view


def tree() -> Gtk.ListView:
    children: dict[str, list[str]] = {}

    def index(nodes: dict[str, dict]) -> None:
        for name, inner in nodes.items():
            if inner:
                children[name] = list(inner)
                watch(f"{name} open", lambda name=name: any(text_of(r) == name and r.get_expanded() for r in model))
            index(inner)

    def expand(item: Gtk.StringObject) -> Gtk.StringList | None:
        return Gtk.StringList.new(children[text_of(item)]) if text_of(item) in children else None

    def node(row: Gtk.TreeListRow) -> Gtk.TreeExpander:
        key = f"{text_of(row)} open"
        if row.is_expandable():
            row.connect("notify::expanded", lambda row, _: log(key, "expanded", row.get_expanded()))
        return Gtk.TreeExpander(list_row=row, child=label_for(row))

    index(recorder.SPECIES)
    model = Gtk.TreeListModel.new(Gtk.StringList.new(list(recorder.SPECIES)), False, False, expand)
    return selectable("Species", Gtk.ListView(factory=factory(node)), model)


def table() -> Gtk.ColumnView:
    tasks = {task[0]: task for task in recorder.TASKS}
    ticked = {name: task[1] for name, task in tasks.items()}

    def done(item: Gtk.StringObject) -> Gtk.Widget:
        # A row gets new widgets whenever it is bound again, so its data is kept apart from them.
        name = text_of(item)
        box = Gtk.CheckButton(active=ticked[name])
        box.connect("toggled", lambda _: ticked.update({name: box.get_active()}))
        return toggle(f"{name} done", box)

    def owner(item: Gtk.StringObject) -> Gtk.Widget:
        key, cell = f"{text_of(item)} owner", Gtk.EditableLabel(text=tasks[text_of(item)][2])
        stored = [cell.get_text()]

        def store(*_: object) -> None:
            if not cell.get_editing() and cell.get_text() != stored[0]:
                stored[0] = cell.get_text()
                log(key, "editing", stored[0])

        watch(key, lambda: stored[0])
        cell.connect("notify::editing", store)
        owner_cells.append(cell)
        return cell

    view = Gtk.ColumnView()
    for title, make in [("Tasks", label_for), ("Done", done), ("Owner", owner)]:
        view.append_column(Gtk.ColumnViewColumn(title=title, factory=factory(make), expand=True))
    return selectable("Tasks", view, Gtk.StringList.new(list(tasks)))


def command(name: str) -> Gio.MenuItem:
    action = Gio.SimpleAction(name=name.replace(" ", "-"))
    action.connect("activate", watch(name)("activate"))
    actions.add_action(action)
    return Gio.MenuItem.new(name, f"win.{action.get_name()}")


def setting(key: str, initial: GLib.Variant, parameter: GLib.VariantType | None) -> None:
    action = Gio.SimpleAction.new_stateful(key, parameter, initial)
    action.connect("notify::state", watch(key, lambda: action.get_state().unpack())("state"))
    actions.add_action(action)


def menu(name: str, *items: Gio.MenuItem) -> Gio.MenuItem:
    model = Gio.Menu()
    for item in items:
        model.append_item(item)
    watch(f"{name} open", lambda: any(popover.get_menu_model() == model for popover in open_popovers(bar)))
    return Gio.MenuItem.new_submenu(name, model)


def menu_bar() -> Gtk.PopoverMenuBar:
    setting("Ruler", GLib.Variant("b", False), None)
    setting("Theme", GLib.Variant("s", "Day"), GLib.VariantType("s"))
    themes = (Gio.MenuItem.new(name, f"win.Theme::{name}") for name in ("Day", "Night"))
    model = Gio.Menu()
    model.append_item(menu("Project", command("Build"), menu("Export", command("As picture"), command("As table"))))
    model.append_item(menu("Display", Gio.MenuItem.new("Ruler", "win.Ruler"), *themes))
    return Gtk.PopoverMenuBar(menu_model=model)


def has_popup() -> bool:
    return any(map(open_popovers, (bar, fields["Fruit"], fields["Typeface"]))) or any(
        cell.get_editing() for cell in owner_cells
    )


submit, details, bar = button("Submit"), shared.expander(), menu_bar()
details.set_child(toggle("Verbose"))
buttons = box(
    button("Greet"),
    button("Discard draft", Gtk.Button(icon_name="user-trash-symbolic", tooltip_text="Discard draft")),
    button("Publish", Gtk.Button(label="Publish", sensitive=False)),
    covered_button(),
    toggle("Bold", Gtk.ToggleButton(label="Bold")),
    toggle("Subscribe"),
    form({"Wireless": toggle("Wireless", Gtk.Switch(), "notify::active")}),
    *radios(),
    shared.link(),
    shared.notebook(box(toggle("Autosave")), box(toggle("Telemetry"), form({"Proxy": entry("Proxy")}))),
    submit,
    details,
)
nickname = Gtk.Entry(text="Kit", activates_default=True)
shared.committing("Nickname", nickname, on_focus_out)
shared.focusable["Passphrase"] = passphrase = Gtk.PasswordEntry(activates_default=True)
passphrase.connect("changed", watch("Passphrase", passphrase.get_text)("changed"))
fields = {
    "Customer": entry("Customer", "Ada"),
    "Code": entry("Code", "ab", max_length=5),
    "Shout": shared.upper_case_entry(),
    # There is no completing entry, since GTK 4's inline completion garbles even what a person types slowly.
    "Nickname": nickname,
    "Serial": entry("Serial", "SN-1234", editable=False),
    "Passphrase": passphrase,
    "Email": entry("Email"),
    "Copies": shared.spin_box("Copies", 1, 50, 5),
    "Margin": shared.spin_box("Margin", 10, 900, 700),
    "Volume": shared.slider(),
    "Fruit": drop_down(),
    "Typeface": shared.editable_combo(on_focus_out),
    "Notes": scrolled(shared.text_view("Notes", "First line\nSecond line"), 70),
    "Manuscript": scrolled(shared.text_view("Manuscript", recorder.MANUSCRIPT), 90),
}
rows = selectable("Rows", Gtk.ListView(factory=factory(label_for)), Gtk.StringList.new(recorder.ROWS))
terms = box(*(Gtk.Label(label=clause) for clause in recorder.CLAUSES), button("Accept terms"))
columns = box(
    buttons,
    box(form(fields), Gtk.Frame(label="Account", child=entry("Account"))),
    box(shared.short_list(), scrolled(rows, 220, "Rows"), scrolled(terms, 150, "Terms")),
    box(scrolled(tree(), 220), scrolled(table(), 160)),
    orientation=Gtk.Orientation.HORIZONTAL,
    spacing=16,
)
status = Gtk.Label(label=recorder.STATUS, xalign=0)
watch("Status", status.get_text)
window = Gtk.Window(title="Gallery", child=box(bar, columns, status), default_widget=submit)
window.insert_action_group("win", actions)
loop = GLib.MainLoop()
window.connect("close-request", lambda _: loop.quit())
window.present()
shared.serve(window, has_popup)
loop.run()
