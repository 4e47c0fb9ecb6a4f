"""The tasks, done with cua-driver.

Pages are operated through their accessibility tree. Its browser tools take two more calls to attach, act on one field
in each call, and cannot be steps of a batch.
"""

from pathlib import Path

from contestants import cua_driver

from ten_tasks.conversation import only
from ten_tasks.cua_calls import FOREGROUND, UNHURRIED, CuaScripts, token
from ten_tasks.statements import ACCOUNT, LOGIN, PASSPHRASE
from ten_tasks.workplace import Workplace


class CuaDriver(CuaScripts):
    name = "cua-driver"

    @staticmethod
    def command(binary: str, peers: Path, place: Workplace) -> list[str]:
        return cua_driver(peers)

    def click(self, tree: str, line: str, **options: object) -> None:
        self.do("click", element_token=token(tree, line), **options)

    def set(self, tree: str, line: str, value: str, **options: object) -> None:
        self.do("set_value", element_token=token(tree, line), value=value, **options)

    def menus(self) -> None:
        self.launch("mousepad", "list.txt")
        self.menu("Edit", "Convert", "Tabs to Spaces")
        self.menu("Document", "Line Ending", "DOS / Windows (CR LF)")
        self.hotkey("ctrl", "s")

    def replace(self) -> None:
        self.launch("mousepad", "letter.txt")
        self.menu("Search", "Find and Replace...")
        self.wait_in_batch(window="Find and Replace", role="button")
        dialog = self.look()
        self.click(dialog, 'check box "Match case"')
        self.click(dialog, 'check box "Replace all in:"')
        self.set(dialog, "text .*1st of 2", "meeting")
        self.set(dialog, "text .*2nd of 2", "workshop")
        # The button was disabled, and so had no token. Its name has grown since.
        if self.batching:
            self.do("click", pid=self.pid, role="button", name="Replace")
        else:
            self.press("push button", "Replace")
        self.do("hotkey", pid=self.pid, window_id=self.window_id, keys=["ctrl", "s"], **FOREGROUND)

    def preferences(self) -> None:
        self.launch("featherpad")
        self.press("menu item", "Options", slow=True)
        self.press("menu item", "Preferences")
        self.wait_in_batch(name="Text", timeout_ms=10_000)
        self.press("page tab", "Text", slow=True)
        tab = self.look(**UNHURRIED)
        self.click(tab, 'check box "Always show line numbers"')
        self.click(tab, 'check box "Auto-indent by default"')
        self.set(tab, 'spin box "Text Editor" value="2.0"', "5")
        self.click(tab, 'push button "Close"')
        self.hotkey("ctrl", "q")

    def entry(self) -> None:
        self.launch("keepassxc", "home.kdbx")
        self.type(PASSPHRASE + "\n")
        # The toolbar has this command too. A batch cannot name it: its search ends too soon for so large a tree.
        self.click(self.look(query="New Entry…", **UNHURRIED), "push button")
        form = self.look(query="text", **UNHURRIED)
        self.set(form, 'text "Url field"', LOGIN["URL"])
        self.set(form, "text .*2nd of 6", LOGIN["Username"])
        self.set(form, "text .*5th of 6", LOGIN["Password"])
        self.type(LOGIN["Title"] + "\n")

    def rename(self) -> None:
        self.launch("thunar", "photos")
        # Its way of choosing the menu's item leaves the dialog deaf to keys, so it may use the shortcut.
        self.press("table cell", "Trip 7", "press_key", key="f2", **FOREGROUND)
        self.wait_in_batch(window="Rename", role="button")
        self.type("Lisbon\n")

    def sheet(self) -> None:
        self.launch("localc", "stock.fods")
        # The window is another process's than the launcher's, and this call names it beside the screenshot.
        self.pid = int(only(r"pid=(\d+)", self.talk.send("get_desktop_state", {}).text))
        # Its tree has no cells. These are the pixels at which the screenshot shows them.
        self.type("6\n", pid=self.pid, coordinate_frame="desktop", x=326, y=315)
        self.type("30\n", pid=self.pid, coordinate_frame="desktop", x=246, y=349)
        self.hotkey("ctrl", "s")

    def drawing(self) -> None:
        self.launch("drawing", "sketch.png")
        self.talk.send("get_window_state", {"pid": self.pid, "include_accessibility_tree": False})
        corners = [(300, 400), (500, 400), (400, 200)]
        for (x, y), (to_x, to_y) in zip(corners, corners[1:] + corners[:1], strict=True):
            window = {"pid": self.pid, "window_id": self.window_id}
            self.do("drag", **window, from_x=x, from_y=y, to_x=to_x, to_y=to_y, **FOREGROUND)
        self.hotkey("ctrl", "s")

    def web_form(self) -> None:
        self.launch("chromium", self.shop_url + "/register")
        page = self.look(**UNHURRIED)
        self.type(ACCOUNT["country"], element_token=token(page, 'combo box "Country"'))
        self.click(page, 'radio button "Business"', **FOREGROUND)
        self.click(page, 'check box "I accept the terms"', **FOREGROUND)
        self.set(page, 'entry "Full name"', ACCOUNT["name"], **FOREGROUND)
        self.set(page, 'entry "Email address"', ACCOUNT["email"], **FOREGROUND)
        self.set(page, 'entry "Phone"', ACCOUNT["phone"], **FOREGROUND)
        self.set(page, 'entry "Company"', ACCOUNT["company"], **FOREGROUND)
        self.set(page, 'entry "Street"', ACCOUNT["street"], **FOREGROUND)
        self.set(page, 'entry "Postcode"', ACCOUNT["postcode"], **FOREGROUND)
        self.type(ACCOUNT["city"] + "\n", element_token=token(page, 'entry "City"'))

    def web_table(self) -> None:
        self.launch("chromium", self.shop_url + "/orders")
        # Two queries take a third of the bytes of the whole tree. Neither shows both the order and its button.
        whole = {"max_elements": 999, **UNHURRIED}
        row = only(r"\[(\d+)\] table row", self.look(query="Order 1017", **whole))
        buttons = self.look(query="ship", **whole)
        button = only(rf'\[{row}\] table row.*\n.*\n.*\n.*\[(\d+)\] push button "Ship"', buttons)
        self.do("click", element_token=only(r"snapshot_id=(\w+)", buttons) + f":{button}")

    def web_flow(self) -> None:
        self.launch("chromium", self.shop_url + "/products")
        self.press("link", "Wall clock", slow=True)
        self.wait_in_batch(role="combobox")
        page = self.look(**UNHURRIED)
        self.type("Green", element_token=token(page, 'combo box "Colour"'))
        self.type("2\n", element_token=token(page, 'spin button "Quantity"'))
        self.wait_in_batch(name="Quantity", gone=True)
        page = self.look(**UNHURRIED, since="latest")
        self.click(page, 'radio button "Express"', **FOREGROUND)
        self.set(page, 'entry "Recipient"', "Sam Sample", **FOREGROUND)
        self.type("1 Harbour Road\n", element_token=token(page, 'entry "Address"'))
