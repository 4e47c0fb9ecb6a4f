"""Keeps a list of expenses, and saves it as a CSV file in the home folder."""

import csv
import sys
from decimal import Decimal
from pathlib import Path

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QFont, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QDoubleSpinBox,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLineEdit,
    QMainWindow,
    QPushButton,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

FILE = Path.home() / "expenses.csv"


class ExpensesWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.expenses: list[tuple[str, Decimal]] = []
        self.setWindowTitle("Expenses")
        self.resize(520, 360)

        # A field has no text to be known by. Its accessible name serves screen readers and tests alike.
        self.description = QLineEdit(placeholderText="What did you buy?")
        self.description.setAccessibleName("Description")
        self.amount = QDoubleSpinBox(maximum=99_999)
        self.amount.setAccessibleName("Amount")
        self.add_button = QPushButton("Add")
        self.add_button.setEnabled(False)

        self.table = QTableWidget(0, 2)
        self.table.setAccessibleName("Expenses")
        self.table.setHorizontalHeaderLabels(["Description", "Amount"])
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)

        self.total = QLabel("Total: 0.00")
        self.save_button = QPushButton("Save")
        self.save_button.setShortcut(QKeySequence.StandardKey.Save)
        self.status = QLabel("Ready")
        self.statusBar().addWidget(self.status)

        self.description.textChanged.connect(lambda text: self.add_button.setEnabled(bool(text.strip())))
        self.description.returnPressed.connect(self.add_button.click)
        self.add_button.clicked.connect(self.add_entry)
        self.save_button.clicked.connect(self.save)
        self.lay_out()
        self.load()

    def lay_out(self) -> None:
        entry = QHBoxLayout()
        entry.addWidget(self.description, stretch=1)
        entry.addWidget(self.amount)
        entry.addWidget(self.add_button)
        footer = QHBoxLayout()
        footer.addWidget(self.total, stretch=1)
        footer.addWidget(self.save_button)
        content = QWidget()
        self.setCentralWidget(content)
        page = QVBoxLayout(content)
        page.addLayout(entry)
        page.addWidget(self.table)
        page.addLayout(footer)

    def append(self, description: str, amount: Decimal) -> None:
        self.expenses.append((description, amount))
        row = self.table.rowCount()
        amount_cell = QTableWidgetItem(str(amount))
        amount_cell.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.table.insertRow(row)
        self.table.setItem(row, 0, QTableWidgetItem(description))
        self.table.setItem(row, 1, amount_cell)
        self.total.setText(f"Total: {sum(amount for _, amount in self.expenses)}")

    def add_entry(self) -> None:
        self.append(self.description.text().strip(), Decimal(f"{self.amount.value():.2f}"))
        self.description.clear()
        self.amount.setValue(0)
        self.description.setFocus()
        self.status.setText("Not saved yet")

    def load(self) -> None:
        if FILE.exists():
            with FILE.open(encoding="utf-8", newline="") as file:
                for description, amount in csv.reader(file):
                    self.append(description, Decimal(amount))

    def save(self) -> None:
        try:
            with FILE.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(self.expenses)
        except OSError as error:
            self.status.setText(f"Could not save: {error.strerror}")
        else:
            self.status.setText(f"Saved to {FILE.name}")


def main() -> int:
    app = QApplication(sys.argv)
    # With a fixed style, font and locale, the window looks the same on every machine, as a picture check needs.
    app.setStyle("Fusion")
    app.setFont(QFont("DejaVu Sans", 10))
    QLocale.setDefault(QLocale.c())
    window = ExpensesWindow()
    window.show()
    return app.exec()


if __name__ == "__main__":
    sys.exit(main())
