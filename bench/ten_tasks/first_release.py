"""The tasks, done with deskglove 0.1.0."""

from pathlib import Path
from typing import Any

from ten_tasks.deskglove_calls import DeskgloveScripts, Later, index
from ten_tasks.statements import ACCOUNT, LOGIN, PASSPHRASE
from ten_tasks.workplace import Workplace


class FirstRelease(DeskgloveScripts):
    name = "d924fc8"

    @staticmethod
    def command(binary: str, peers: Path, place: Workplace) -> list[str]:
        return [str(peers / "first-release/deskglove"), "mcp", "--allow-input"]

    def click(self, pid: Later, *names: str) -> None:
        for name in names:
            self.do("vm_click", pid=pid, control_name=name, observe_after="none")

    def click_and_look(self, pid: Later, name: str, **options: object) -> Any:
        return self.look("vm_click", pid=pid, control_name=name, observe_after="controls", **options)["after"]

    def on(self, seen: Any, line: str, tool: str = "vm_click", /, **arguments: object) -> None:
        """Acts on a control by its index."""
        control = {"observation_id": seen["observation_id"], "index": index(seen["controls"], line)}
        self.do(tool, **control, **arguments, **({} if tool == "vm_type" else {"observe_after": "none"}))

    def type(self, pid: Later, name: str, text: str) -> None:
        self.do("vm_type", pid=pid, control_name=name, text=text)

    def choose(self, pid: Later, name: str, value: str) -> None:
        self.do("vm_set_value", pid=pid, control_name=name, value=value, observe_after="none")

    def open_page(self, path: str) -> Later:
        pid = self.launch("chromium", self.shop_url + path)
        self.wait_in_batch("control_exists", pid=pid, control_type="Document")
        return pid

    def menus(self) -> None:
        pid = self.launch("mousepad", "list.txt")
        self.click(pid, "Edit", "Convert", "Tabs to Spaces", "Document", "Line Ending", "DOS / Windows (CR LF)")
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def replace(self) -> None:
        pid = self.launch("mousepad", "letter.txt")
        self.click(pid, "Search")
        dialog = self.click_and_look(pid, "Find and Replace...")
        self.do("vm_type", pid=pid, text="meeting")
        self.choose(pid, "Replace with:", "workshop")
        self.click(pid, "Match case", "Replace all in:")
        self.on(dialog, 'Button "Replace"')
        self.click(pid, "Close")
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def preferences(self) -> None:
        pid = self.launch("featherpad")
        self.click(pid, "Options", "Preferences")
        tab = self.click_and_look(pid, "Text")
        self.click(pid, "Always show line numbers", "Auto-indent by default")
        self.on(tab, 'Spinner .* value="2 MiB"', "vm_set_value", value="5")
        self.click(pid, "Close")
        self.do("vm_key", pid=pid, keys="ctrl+q")

    def entry(self) -> None:
        pid = self.launch("keepassxc", "home.kdbx")
        self.do("vm_type", pid=pid, text=PASSPHRASE + "\n")
        # The toolbar has this command too.
        form = self.click_and_look(pid, "New Entry…")
        self.type(pid, "Title field", LOGIN["Title"])
        self.choose(pid, "Username field", LOGIN["Username"])
        self.on(form, "Edit .* password", "vm_type", text=LOGIN["Password"])
        self.type(pid, "Url field", LOGIN["URL"] + "\n")

    def rename(self) -> None:
        pid = self.launch("thunar", "photos")
        self.do("vm_click", pid=pid, control_name="Trip 7", button="right", observe_after="none")
        self.click(pid, "Rename...")
        self.do("vm_type", pid=pid, control_type="Edit", text="Lisbon\n")

    def sheet(self) -> None:
        pid = self.launch("localc", "stock.fods")
        rows = self.look("vm_read", pid=pid, range="A1:F12")["rows"]
        for fruit, header, value in [("Pear", "Price", "6"), ("Quince", "Stock", "30")]:
            cell = f"{'ABCDEF'[rows[0].index(header)]}{[row[0] for row in rows].index(fruit) + 1}"
            self.talk.learn(cell)
            self.choose(pid, cell, value)
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def drawing(self) -> None:
        pid = self.launch("drawing", "sketch.png")
        shot = self.look("vm_observe", pid=pid)["screenshot"]
        # Pixels of the screen go unchecked. Those of an image would need a new one after each stroke.
        x, y = shot["origin_x"], shot["origin_y"]
        corners = [[x + 300, y + 400], [x + 500, y + 400], [x + 400, y + 200]]
        for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
            self.do("vm_drag", **{"from": start, "to": end}, observe_after="none")
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def web_form(self) -> None:
        pid = self.open_page("/register")
        self.look("vm_observe", pid=pid, controls=True, screenshot=False)
        self.choose(pid, "Country", ACCOUNT["country"])
        self.click(pid, "Business", "I accept the terms")
        self.type(pid, "Full name", ACCOUNT["name"])
        self.type(pid, "Email address", ACCOUNT["email"])
        self.type(pid, "Phone", ACCOUNT["phone"])
        self.type(pid, "Company", ACCOUNT["company"])
        self.type(pid, "Street", ACCOUNT["street"])
        self.type(pid, "Postcode", ACCOUNT["postcode"])
        self.type(pid, "City", ACCOUNT["city"] + "\n")

    def web_table(self) -> None:
        pid = self.open_page("/orders")
        # Two searches take under half the bytes of the tree. The rectangles say which button is in the order's row.
        order = self.do("vm_find_controls", pid=pid, control_name="Order 1017")
        found = self.look("vm_find_controls", pid=pid, name_contains="ship")
        (row,) = (match["rect"] for match in order.result["matches"])
        (button,) = (match for match in found["matches"] if row["top"] <= match["rect"]["top"] < row["bottom"])
        self.do("vm_click", observation_id=found["observation_id"], index=button["index"], observe_after="none")

    def web_flow(self) -> None:
        pid = self.launch("chromium", self.shop_url + "/products")
        # Without a condition, the tree would be read before the next page is there.
        self.click_and_look(pid, "Wall clock", expect={"kind": "control_exists", "control_type": "ComboBox"})
        self.choose(pid, "Colour", "Green")
        checkout = {"kind": "control_gone", "control_name": "Quantity"}
        self.look("vm_type", pid=pid, control_name="Quantity", text="2\n", expect=checkout, observe_after="controls")
        self.click(pid, "Express")
        self.type(pid, "Recipient", "Sam Sample")
        self.type(pid, "Address", "1 Harbour Road\n")
