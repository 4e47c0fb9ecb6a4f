"""The gallery in Qt. Its argument is the major version, 5 or 6."""

import importlib
import sys

import recorder
from recorder import applied, log, watch

QtCore, QtGui, QtWidgets = (importlib.import_module(f"PyQt{sys.argv[1]}.Qt{m}") for m in ("Core", "Gui", "Widgets"))
Qt, QWidget = QtCore.Qt, QtWidgets.QWidget
CHECK_STATES = {Qt.CheckState.Unchecked: "off", Qt.CheckState.PartiallyChecked: "mixed", Qt.CheckState.Checked: "on"}

app = QtWidgets.QApplication(["gallery"])
window = QtWidgets.QMainWindow(windowTitle="Gallery")
focusable: dict[str, QWidget] = {}
scroll_bars: dict[str, QtWidgets.QScrollBar] = {}


def stacked(*children: QWidget, layout: type = QtWidgets.QVBoxLayout, parent: QWidget | None = None) -> QWidget:
    parent = parent or QWidget()
    box = layout(parent)
    for child in children:
        box.addWidget(child)
    return parent


def form(fields: dict[str, QWidget]) -> QWidget:
    parent = QWidget()
    layout = QtWidgets.QFormLayout(parent)
    for name, field in fields.items():
        layout.addRow(name, field)
    return parent


def button(name: str, widget: QWidget | None = None) -> QWidget:
    focusable[name] = widget = widget or QtWidgets.QPushButton(name)
    widget.clicked.connect(watch(name)("clicked"))
    return widget


def covered_button() -> QWidget:
    parent = QWidget()
    layout = QtWidgets.QGridLayout(parent)
    for name in ("Purchase", "Dismiss offer"):
        layout.addWidget(button(name), 0, 0)
    return parent


def link() -> QWidget:
    label = QtWidgets.QLabel('<a href="handbook">Handbook</a>')
    label.setSizePolicy(QtWidgets.QSizePolicy.Policy.Fixed, QtWidgets.QSizePolicy.Policy.Fixed)
    label.linkActivated.connect(watch("Handbook")("linkActivated"))
    return label


def toggle(name: str, widget: QWidget | None = None) -> QWidget:
    focusable[name] = widget = widget or QtWidgets.QCheckBox(name)
    widget.clicked.connect(watch(name, widget.isChecked)("clicked"))
    return widget


def tristate_box() -> QWidget:
    box = QtWidgets.QCheckBox("Inherit", tristate=True)
    box.clicked.connect(watch("Inherit", lambda: CHECK_STATES[box.checkState()])("clicked"))
    return box


def radio_group() -> QWidget:
    radios = [QtWidgets.QRadioButton(name, checked=name == "Small") for name in ("Small", "Medium", "Large")]
    handler = watch("Size", lambda: next((radio.text() for radio in radios if radio.isChecked()), None))
    for radio in radios:
        radio.clicked.connect(handler("clicked"))
    return stacked(*radios)


def line_edit(name: str, text: str, **properties: object) -> QWidget:
    focusable[name] = widget = QtWidgets.QLineEdit(text, **properties)
    widget.returnPressed.connect(submit.click)
    return widget


def entry(name: str, text: str = "", **properties: object) -> QWidget:
    widget = line_edit(name, text, **properties)
    watch(name, widget.text)
    widget.textEdited.connect(lambda edited: log(name, "textEdited", edited))
    return widget


class UpperCase(QtGui.QValidator):
    def validate(self, text: str, position: int) -> tuple[object, str, int]:
        return self.State.Acceptable, text.upper(), position


def upper_case_entry() -> QWidget:
    widget = entry("Shout")
    widget.setValidator(UpperCase(widget))
    return widget


def completing_entry() -> QWidget:
    widget = entry("City")
    completer = QtWidgets.QCompleter(recorder.CITIES, widget)
    completer.setCompletionMode(QtWidgets.QCompleter.CompletionMode.InlineCompletion)
    widget.setCompleter(completer)
    return widget


def committing_entry() -> QWidget:
    widget = line_edit("Nickname", "Kit")
    widget.editingFinished.connect(applied("Nickname", widget.text)("editingFinished"))
    return widget


def text_edit(name: str, widget: QWidget, text: str) -> QWidget:
    focusable[name] = widget
    widget.setPlainText(text)
    widget.setMaximumHeight(90)
    widget.textChanged.connect(watch(name, widget.toPlainText)("textChanged"))
    return widget


def spin_box(name: str, least: int, greatest: int, value: int, **properties: object) -> QWidget:
    focusable[name] = spin = QtWidgets.QSpinBox(minimum=least, maximum=greatest, **properties)
    spin.setValue(value)
    watch(name, spin.cleanText)
    spin.valueChanged.connect(watch(f"{name} applied", lambda: str(spin.value()))("valueChanged"))
    return spin


def date_edit() -> QWidget:
    focusable["Deadline"] = widget = QtWidgets.QDateEdit(QtCore.QDate(2025, 3, 14), displayFormat="yyyy-MM-dd")
    watch("Deadline", widget.text)
    widget.dateChanged.connect(watch("Deadline applied", lambda: widget.date().toString("yyyy-MM-dd"))("dateChanged"))
    return widget


def slider() -> QWidget:
    focusable["Volume"] = widget = QtWidgets.QSlider(Qt.Orientation.Horizontal, maximum=100, value=30)
    widget.valueChanged.connect(watch("Volume", lambda: str(widget.value()))("valueChanged"))
    return widget


def combo_box(name: str, items: list[str], is_editable: bool) -> QWidget:
    focusable[name] = combo = QtWidgets.QComboBox(editable=is_editable)
    combo.addItems(items)
    watch(f"{name} open", lambda: combo.view().isVisible())
    if is_editable:
        combo.setInsertPolicy(QtWidgets.QComboBox.InsertPolicy.NoInsert)
        combo.setCompleter(None)
        handler = applied(name, combo.currentText)
        combo.lineEdit().editingFinished.connect(handler("editingFinished"))
    else:
        handler = watch(name, combo.currentText)
    combo.activated.connect(handler("activated"))
    return combo


def item_view(key: str, view: QWidget) -> QWidget:
    def name_of(index: QtCore.QModelIndex) -> str:
        return index.siblingAtColumn(0).data()

    selected = watch(key, lambda: next(map(name_of, view.selectionModel().selectedIndexes()), None))
    view.itemSelectionChanged.connect(selected("itemSelectionChanged"))
    view.activated.connect(lambda index: log(f"{key} activated", "activated", name_of(index)))
    return view


def list_widget(key: str, items: list[str]) -> QWidget:
    view = QtWidgets.QListWidget(uniformItemSizes=True)
    view.addItems(items)
    scroll_bars[key] = view.verticalScrollBar()
    return item_view(key, view)


def tree() -> QWidget:
    view = QtWidgets.QTreeWidget()
    view.setHeaderLabel("Species")

    def fill(parent: object, nodes: dict[str, dict]) -> None:
        for name, children in nodes.items():
            item = QtWidgets.QTreeWidgetItem(parent, [name])
            if children:
                watch(f"{name} open", item.isExpanded)
            fill(item, children)

    fill(view, recorder.SPECIES)
    view.itemExpanded.connect(lambda item: log(f"{item.text(0)} open", "itemExpanded", True))
    view.itemCollapsed.connect(lambda item: log(f"{item.text(0)} open", "itemCollapsed", False))
    return item_view("Species", view)


def table() -> QWidget:
    view = QtWidgets.QTableWidget(len(recorder.TASKS), 3, minimumWidth=350)
    view.setHorizontalHeaderLabels(["Tasks", "Done", "Owner"])
    view.setSelectionBehavior(view.SelectionBehavior.SelectRows)
    view.setSelectionMode(view.SelectionMode.SingleSelection)
    handlers = {}
    for row, (task, is_done, person) in enumerate(recorder.TASKS):
        title, done, owner = items = [QtWidgets.QTableWidgetItem(text) for text in (task, "", person)]
        for fixed in (title, done):
            fixed.setFlags(fixed.flags() & ~Qt.ItemFlag.ItemIsEditable)
        done.setCheckState(Qt.CheckState.Checked if is_done else Qt.CheckState.Unchecked)
        for place, item in enumerate(items):
            view.setItem(row, place, item)
        handlers[row, 0] = watch(f"{task} title", title.text)
        handlers[row, 1] = watch(f"{task} done", lambda done=done: done.checkState() == Qt.CheckState.Checked)
        handlers[row, 2] = watch(f"{task} owner", owner.text)
    view.cellChanged.connect(lambda row, place: handlers[row, place]("cellChanged")())
    return item_view("Tasks", view)


def tabs() -> QWidget:
    book = QtWidgets.QTabWidget()
    book.addTab(stacked(toggle("Autosave")), "General")
    book.addTab(stacked(toggle("Telemetry"), form({"Proxy": entry("Proxy")})), "Advanced")
    book.currentChanged.connect(watch("Pages", lambda: book.tabText(book.currentIndex()))("currentChanged"))
    return book


def terms() -> QWidget:
    pane = QtWidgets.QScrollArea(widgetResizable=True)
    pane.setWidget(stacked(*map(QtWidgets.QLabel, recorder.CLAUSES), button("Accept terms")))
    scroll_bars["Terms"] = pane.verticalScrollBar()
    watch("Terms")
    return pane


def menu(parent: QWidget, name: str, *commands: str) -> QWidget:
    popup = parent.addMenu(name)
    watch(f"{name} open", popup.isVisible)
    for command in commands:
        popup.addAction(command).triggered.connect(watch(command)("triggered"))
    return popup


def fill_menu_bar() -> None:
    menu(menu(window.menuBar(), "Project", "Build"), "Export", "As picture", "As table")
    display = menu(window.menuBar(), "Display")
    ruler, day, night = actions = [display.addAction(name) for name in ("Ruler", "Day", "Night")]
    for action in actions:
        action.setCheckable(True)
    ruler.triggered.connect(watch("Ruler", ruler.isChecked)("triggered"))
    themes = (QtGui if sys.argv[1] == "6" else QtWidgets).QActionGroup(window)
    themes.addAction(day).setChecked(True)
    themes.addAction(night)
    themes.triggered.connect(
        watch("Theme", lambda: themes.checkedAction() and themes.checkedAction().text())("triggered")
    )


def selection_of(widget: QWidget) -> list[int] | None:
    if isinstance(widget, QtWidgets.QTextEdit | QtWidgets.QPlainTextEdit):
        text, ends = widget.toPlainText(), (widget.textCursor().selectionStart(), widget.textCursor().selectionEnd())
    elif line := widget if isinstance(widget, QtWidgets.QLineEdit) else widget.findChild(QtWidgets.QLineEdit):
        is_selected = line.hasSelectedText()
        text, ends = (
            line.text(),
            (line.selectionStart(), line.selectionEnd()) if is_selected else (line.cursorPosition(),) * 2,
        )
    else:
        return None
    # Qt counts UTF-16 units.
    return [len(text.encode("utf-16-le", "replace")[: 2 * end].decode("utf-16-le", "replace")) for end in ends]


def viewport_of(bar: QtWidgets.QScrollBar) -> list[float]:
    return [end / max(bar.maximum() + bar.pageStep(), 1) for end in (bar.value(), bar.value() + bar.pageStep())]


def report() -> None:
    connection = listener.accept()[0]
    # This handles all input that the X server has had so far.
    app.sync()
    inner = app.focusWidget()
    focus = next((name for name, one in focusable.items() if inner and (one is inner or one.isAncestorOf(inner))), None)
    recorder.report(
        connection,
        focus=focus,
        selection=selection_of(focusable[focus]) if focus else None,
        viewports={name: viewport_of(bar) for name, bar in scroll_bars.items()},
        has_popup=bool(app.activePopupWidget())
        or inner is window.menuBar()
        or tasks.state() == tasks.State.EditingState,
    )


submit, tasks = button("Submit"), table()
trash = QtWidgets.QToolButton(toolTip="Discard draft")
trash.setIcon(app.style().standardIcon(QtWidgets.QStyle.StandardPixmap.SP_TrashIcon))
buttons = stacked(
    button("Greet"),
    button("Discard draft", trash),
    button("Publish", QtWidgets.QPushButton("Publish", enabled=False)),
    covered_button(),
    toggle("Bold", QtWidgets.QPushButton("Bold", checkable=True)),
    toggle("Subscribe"),
    tristate_box(),
    radio_group(),
    link(),
    tabs(),
    submit,
)
fields = {
    "Customer": entry("Customer", "Ada"),
    "Code": entry("Code", "ab", maxLength=5),
    "Shout": upper_case_entry(),
    "City": completing_entry(),
    "Nickname": committing_entry(),
    "Serial": entry("Serial", "SN-1234", readOnly=True),
    "Passphrase": entry("Passphrase", echoMode=QtWidgets.QLineEdit.EchoMode.Password),
    "Email": entry("Email"),
    "Copies": spin_box("Copies", 1, 50, 5),
    "Margin": spin_box("Margin", 10, 900, 700, suffix=" px", keyboardTracking=False),
    "Volume": slider(),
    "Deadline": date_edit(),
    "Fruit": combo_box("Fruit", recorder.FRUITS, is_editable=False),
    "Typeface": combo_box("Typeface", recorder.FONTS, is_editable=True),
    "Notes": text_edit("Notes", QtWidgets.QTextEdit(), "First line\nSecond line"),
    "Manuscript": text_edit("Manuscript", QtWidgets.QPlainTextEdit(), recorder.MANUSCRIPT),
}
columns = [
    buttons,
    stacked(form(fields), stacked(entry("Account"), parent=QtWidgets.QGroupBox("Account"))),
    stacked(list_widget("Colours", recorder.COLOURS), list_widget("Rows", recorder.ROWS), terms()),
    stacked(tree(), tasks),
]
window.setCentralWidget(stacked(*columns, layout=QtWidgets.QHBoxLayout))
fill_menu_bar()
# A message would be cleared by the first menu that opens, so the text is a label.
window.statusBar().addWidget(QtWidgets.QLabel(recorder.STATUS))
watch("Status", lambda: recorder.STATUS)
window.show()
listener = recorder.listen()
notifier = QtCore.QSocketNotifier(listener.fileno(), QtCore.QSocketNotifier.Type.Read)
notifier.activated.connect(report)
QtCore.QTimer.singleShot(0, recorder.announce)
app.exec()
