"""The gallery in Tk, with classic and themed widgets. Tk has no accessibility tree."""

import tkinter as tk
from collections.abc import Callable
from tkinter import ttk

import captions
import recorder
from captions import Rect, caption, on_news, press, sources
from recorder import watch

window = tk.Tk()
window.title("Gallery")
fields: dict[str, tk.Widget] = {}


def rect_of(widget: tk.Widget | str, part: Rect | None = None) -> Rect | None:
    """The widget may be given by its path, since Tk shows clones of menus that Python does not know."""
    left, top, width, height, is_shown = (
        int(window.tk.call("winfo", what, widget)) for what in ("rootx", "rooty", "width", "height", "viewable")
    )
    x, y, width, height = part or (0, 0, width, height)
    return (left + x, top + y, width, height) if is_shown else None


def shown(widget: tk.Widget, kind: str, **more: object) -> tk.Widget:
    sources.append(lambda: caption(str(widget["text"]), kind, rect_of(widget), **more))
    return widget


def row(parent: tk.Widget) -> tk.Frame:
    frame = tk.Frame(parent)
    frame.pack(anchor="w", pady=3)
    return frame


def button(parent: tk.Widget, make: type, kind: str, text: str, key: Callable[[], str] | None = None, **options):
    widget = make(parent, text=text, **options)
    key = key or (lambda: f"{widget['text']} at {widget}")
    widget.config(command=lambda: press(key()))
    if text in captions.DISABLED:
        widget.config(state="disabled")
        return shown(widget, "disabled button")
    sources.append(lambda: caption(widget["text"], kind, rect_of(widget), click="press", key=key()))
    return widget


def variable(key: str, held: tk.Variable) -> tk.Variable:
    held.trace_add("write", watch(key, held.get)("write"))
    return held


def entry(parent: tk.Widget, make: type, name: str, kind: str, text: str = "", **options: object) -> tk.Entry:
    held = tk.StringVar(value=text)
    if kind == "upper-casing entry":
        held.trace_add("write", lambda *_: held.set(held.get().upper()))
    fields[name] = widget = make(parent, textvariable=variable(name, held), width=26, **options)
    if name in captions.FILTERS:
        widget.config(validate="key", validatecommand=(window.register(captions.FILTERS[name]), "%P"))
    if kind == "combo box":
        sources.append(lambda: caption(held.get(), kind, rect_of(widget), click="open"))
    elif "show" not in options:
        sources.append(lambda: caption(held.get(), f"text in {kind}", rect_of(widget), field=field_of(name)))
    return widget


def field_of(name: str) -> str | None:
    return name if name in fields and str(fields[name]["state"]) == "normal" else None


def label(parent: tk.Widget, name: str, kind: str) -> tk.Widget:
    return shown(tk.Label(parent, text=name), kind, field=field_of(name))


def list_box(parent: tk.Widget, key: str, kind: str, items: list[str]) -> tk.Listbox:
    box = tk.Listbox(parent, height=4, width=26, exportselection=False)
    box.insert(0, *items)
    box.bind("<<ListboxSelect>>", watch(key, lambda: next(map(box.get, box.curselection()), None))("select"))

    def item(place: int) -> list[dict[str, object]]:
        _, top, _, height = box.bbox(place)
        return caption(box.get(place), kind, rect_of(box, (0, top, box.winfo_width(), height)), click="choose", key=key)

    sources.extend(lambda place=place: item(place) for place in range(len(items)))
    return box


def menu_bar() -> None:
    bar = tk.Menu(window, name="bar")
    for place, (title, items) in enumerate(captions.MENUS.items(), start=1):
        menu = tk.Menu(bar, name=title.lower(), tearoff=False)
        for item in items:
            state = "disabled" if item in captions.DISABLED else "normal"
            menu.add_command(label=item, state=state, command=lambda item=item: press(f"{item} in a menu"))
        bar.add_cascade(label=title, menu=menu)
        watch(f"{title} open", lambda title=title: rect_of(f".#bar.#bar#{title.lower()}") is not None)
        sources.append(lambda place=place, title=title: menu_captions(place, title))
    window.config(menu=bar)


def menu_captions(place: int, title: str) -> list[dict[str, object]]:
    key, items, clone = f"{title} open", captions.MENUS[title], f".#bar.#bar#{title.lower()}"
    lefts = [int(window.tk.call(".#bar", "xposition", number)) for number in range(1, len(captions.MENUS) + 1)]
    left, right = [*lefts, lefts[-1] + 50][place - 1 : place + 1]
    found = caption(
        title, "menu bar", rect_of(".#bar", (left, 0, right - left, rect_of(".#bar")[3])), click="open", key=key
    )
    if whole := rect_of(clone):
        tops = [*(int(window.tk.call(clone, "yposition", number)) for number in range(len(items))), whole[3]]
        for item, top, bottom in zip(items, tops, tops[1:], strict=False):
            effect = {} if item in captions.DISABLED else {"click": "press", "key": f"{item} in a menu"}
            found += caption(item, "menu item", rect_of(clone, (0, top, whole[2], bottom - top)), menu=key, **effect)
    return found


def notebook(parent: tk.Widget) -> ttk.Notebook:
    book = ttk.Notebook(parent)
    for name, text in zip(captions.TABS, captions.TAB_CHECKS, strict=True):
        book.add(page := tk.Frame(book), text=name)
        check(page, ttk.Checkbutton, text).pack(anchor="w", pady=8)
    book.bind("<<NotebookTabChanged>>", watch("Pages", lambda: book.tab("current", "text"))("changed"))

    def tab(place: int) -> list[dict[str, object]]:
        columns = [x for x in range(0, book.winfo_width(), 2) if book.tk.call(book, "identify", "tab", x, 12) == place]
        rect = rect_of(book, (columns[0], 0, columns[-1] - columns[0], 26))
        return caption(captions.TABS[place], "tabs", rect, click="choose", key="Pages")

    sources.extend(lambda place=place: tab(place) for place in range(len(captions.TABS)))
    return book


def check(parent: tk.Widget, make: type, name: str) -> tk.Widget:
    return shown(
        make(parent, text=name, variable=variable(name, tk.BooleanVar())), "check box", click="toggle", key=name
    )


def buttons(parent: tk.Widget) -> None:
    for number, names in enumerate(captions.BUTTON_ROWS):
        line = row(parent)
        for name in names:
            button(line, (tk.Button, ttk.Button)[number % 2], "button", name).pack(side="left", padx=2)
    line = row(parent)
    for name, make in zip(captions.CHECKS, (tk.Checkbutton, ttk.Checkbutton, tk.Checkbutton), strict=True):
        check(line, make, name).pack(side="left")
    for key, names, make in [("Size", captions.SIZES, tk.Radiobutton), ("Speed", captions.SPEEDS, ttk.Radiobutton)]:
        line, held = row(parent), variable(key, tk.StringVar(value=names[0]))
        for name in names:
            radio = make(line, text=name, value=name, variable=held)
            shown(radio, "radio group", click="choose", key=key).pack(side="left")
    notebook(parent).pack(anchor="w", pady=6)
    for name, make in [("Subject", tk.Entry), ("Reference", ttk.Entry)]:
        field = entry(parent, make, name, "entry")
        label(parent, name, "label above an entry").pack(anchor="w")
        field.pack(anchor="w")


def form(parent: tk.Widget) -> None:
    rows = [
        (name, kind, entry(parent, make, name, kind, text, **options))
        for make, name, kind, text, options in [
            (tk.Entry, "Name:", "entry", "Ada", {}),
            (ttk.Entry, "Last name:", "entry", "", {}),
            (tk.Entry, "Address 1:", "entry", "Old Town", {}),
            (ttk.Entry, "Address 2:", "entry", "", {}),
            (tk.Entry, "Code:", "limited entry", "ab", {}),
            (ttk.Entry, "Quantity:", "digit entry", "12", {}),
            (tk.Entry, "Shout:", "upper-casing entry", "", {}),
            (ttk.Entry, "PIN:", "password", "", {"show": "*"}),
            (tk.Entry, "Serial:", "read-only entry", "SN-1234", {"state": "readonly"}),
            (ttk.Entry, "Owner:", "disabled entry", "", {"state": "disabled"}),
            (ttk.Combobox, "Fruit:", "combo box", "Apple", {"state": "readonly", "values": captions.FRUITS}),
            (ttk.Combobox, "Typeface:", "editable combo box", "Serif", {"values": captions.FONTS}),
            (tk.Spinbox, "Copies:", "spin box", "25", {"to": 9999}),
            (ttk.Spinbox, "Margin:", "spin box", "70", {"to": 9999}),
        ]
    ]
    volume = variable("Volume", tk.StringVar(value="30"))
    rows += [
        ("Picture:", "button", button(parent, tk.Button, "button", "Browse", width=23, anchor="w")),
        ("Volume:", "slider", tk.Scale(parent, orient="horizontal", showvalue=False, length=200, variable=volume)),
        ("Parts:", "list", list_box(parent, "Parts", "list", captions.PARTS)),
    ]
    for number, (name, kind, widget) in enumerate(rows):
        label(parent, name, f"label of {kind}").grid(row=number, column=0, sticky="nw", padx=4, pady=3)
        widget.grid(row=number, column=1, sticky="w", pady=3)


def changing(parent: tk.Widget) -> None:
    for number in range(len(captions.PHASES)):
        one = button(row(parent), tk.Button, "changing button", captions.phase(number), width=10)
        one.pack()
        on_news.append(lambda one=one, number=number: one.config(text=captions.phase(number)))
    for number in range(3):
        name = shown(tk.Label(line := row(parent), text=captions.guest(number), width=8, anchor="w"), "label of button")
        name.pack(side="left")
        button(line, ttk.Button, "shifting twin", "Remove", lambda name=name: f"Remove {name['text']}").pack()
        on_news.append(lambda name=name, number=number: name.config(text=captions.guest(number)))
    queue = list_box(parent, "Jobs", "shifting list", captions.jobs())
    queue.pack(anchor="w", pady=6)
    on_news.append(lambda: (queue.delete(0), queue.insert("end", captions.jobs()[-1])))
    fields["Notes"] = notes = tk.Text(parent, width=26, height=4)
    label(parent, "Notes", "label above multi-line text").pack(anchor="w")
    notes.pack(anchor="w")
    watch("Notes", lambda: notes.get("1.0", "end-1c"))
    sources.append(lambda: caption(notes.get("1.0", "end"), "text in multi-line text", rect_of(notes), field="Notes"))


def selection_of(field: tk.Widget) -> list[int]:
    if isinstance(field, tk.Text):
        return [len(field.get("1.0", end)) for end in field.tag_ranges("sel") or ["insert"] * 2]
    return [field.index(end) for end in (("sel.first", "sel.last") if field.selection_present() else ["insert"] * 2)]


def report(*_: object) -> None:
    connection = listener.accept()[0]
    # The round trip queues all input that was sent so far, and the update runs its handlers.
    window.winfo_pointerxy()
    window.update()
    focus = next((name for name, field in fields.items() if str(field) == str(window.tk.call("focus"))), None)
    selection, has_popup = selection_of(fields[focus]) if focus else None, bool(window.tk.call("grab", "current"))
    recorder.report(
        connection, focus=focus, selection=selection, viewports={}, has_popup=has_popup, **captions.report()
    )


menu_bar()
tools = row(window)
for tool in captions.TOOLS:
    button(tools, ttk.Button, "tool bar", tool, style="Toolbutton").pack(side="left")
columns = row(window)
for fill in (buttons, form, changing):
    column = tk.Frame(columns)
    column.pack(side="left", anchor="n", padx=10)
    fill(column)
status = shown(tk.Label(row(window), text=captions.receipt()), "status")
status.pack()
captions.on_press.append(lambda: status.config(text=captions.receipt()))
window.wait_visibility()
window.update()
listener = recorder.listen()
window.tk.createfilehandler(listener, tk.READABLE, report)
recorder.announce()
window.mainloop()
