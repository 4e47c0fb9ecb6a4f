import sys

import pytest
from deskglove.testing import Desktop, Window, expect

SAVED = "Train ticket,42.50\nCoffee,3.20\n"


def launch(desktop: Desktop) -> Window:
    return desktop.launch(sys.executable, "expenses.py")


@pytest.fixture
def window(desktop: Desktop) -> Window:
    return launch(desktop)


def add(window: Window, description: str, amount: str) -> None:
    window.control("Description", type="Edit").fill(description)
    window.control("Amount", type="Spinner").fill(amount)
    window.button("Add").click()


def test_the_total_is_the_sum(window: Window) -> None:
    add(window, "Train ticket", "42.50")
    add(window, "Coffee", "3.20")
    expect(window.control(contains="Total")).to_have_text("Total: 45.70")


def test_an_expense_needs_a_description(window: Window) -> None:
    expect(window.button("Add")).to_be_disabled()
    window.control("Description", type="Edit").type("Coffee")
    expect(window.button("Add")).to_be_enabled()


def test_save_writes_the_file(desktop: Desktop, window: Window) -> None:
    add(window, "Coffee", "3.20")
    window.button("Save").click()
    expect(window.control(type="StatusBar")).to_have_text("Saved to expenses.csv")
    expect(desktop.file("~/expenses.csv")).to_have_text("Coffee,3.20")


def test_saved_expenses_are_shown(desktop: Desktop) -> None:
    desktop.file("~/expenses.csv").write(SAVED)
    window = launch(desktop)
    expect(window.control(type="Table")).to_contain_text("Train ticket")
    expect(window).to_look_like("../screenshots/expenses.png", tolerance=0.001)
