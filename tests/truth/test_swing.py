"""A Java Swing app is seen and operated like any other."""

import pytest
from truth_harness import TRUTH_FIXTURES, becomes, only, tree


class Swing:
    def __init__(self, desk):
        self.file = desk.files / "swing.log"
        self.file.unlink(missing_ok=True)
        launched = desk("vm_launch", path="java", args=["-cp", "classes", "SwingApp", self.file.name])
        self.handle, self.pid = launched["handle"], launched["pid"]

    def control(self, name, **more):
        return {"handle": self.handle, "control_name": name, **more}

    @property
    def log(self):
        return self.file.read_text().splitlines()


@pytest.fixture(scope="module")
def classes(desk):
    desk.shell(f"javac -d classes '{TRUTH_FIXTURES}/SwingApp.java'")


@pytest.fixture
def swing(desk, classes, ends_with_the_test):
    app = Swing(desk)
    ends_with_the_test(app.pid)
    desk("vm_wait", kind="control_exists", **app.control("Order"), timeout_ms=15_000, **{"assert": True})
    return app


def test_a_swing_window_has_a_tree(desk, swing):
    desk("vm_invoke", **only(tree(desk, handle=swing.handle), name="Order").target)
    becomes(lambda: swing.log, ["Order"])


def test_a_swing_menu_item_is_clicked_inside_its_menu(desk, swing):
    for menu, item in [("View", "Zoom"), ("File", "Export")]:
        before = swing.log
        desk("vm_click", **swing.control(menu))
        desk("vm_click", **swing.control(item))
        becomes(lambda: swing.log, [*before, menu, item])


def test_a_swing_combo_box_is_set_and_read(desk, swing):
    result = desk("vm_set_value", handle=swing.handle, control_type="ComboBox", value="Quince")
    becomes(lambda: swing.log, ["Quince"])
    assert (result["verified"], result["value"]) == (True, "Quince")
    combo = only(tree(desk, handle=swing.handle), control_type="ComboBox")
    assert (combo.name, combo.value) == ("Fruit", "Quince")
