"""The tasks, done with this version of deskglove."""

from pathlib import Path

from ten_tasks.deskglove_calls import DeskgloveScripts, Later, Step
from ten_tasks.statements import ACCOUNT, LOGIN, PASSPHRASE
from ten_tasks.workplace import Workplace


class Current(DeskgloveScripts):
    name = "deskglove"

    @staticmethod
    def command(binary: str, peers: Path, place: Workplace) -> list[str]:
        return [binary, "mcp", "--allow-input"]

    def do(self, tool: str, /, **arguments: object) -> Step:
        return super().do(tool, **arguments, brief=True)

    def menu(self, pid: Later, path: str, **control: object) -> None:
        self.do("vm_invoke", pid=pid, menu=path, **control, observe_after="none")

    def menus(self) -> None:
        pid = self.launch("mousepad", "list.txt")
        self.menu(pid, "Edit > Convert > Tabs to Spaces")
        self.menu(pid, "Document > Line Ending > DOS / Windows (CR LF)")
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def replace(self) -> None:
        pid = self.launch("mousepad", "letter.txt")
        self.look("vm_invoke", pid=pid, menu="Search > Find and Replace", observe_after="interactive")
        fields = {"Search for:": "meeting", "Replace with:": "workshop", "Match case": True, "Replace all in:": True}
        self.do("vm_fill", pid=pid, fields=fields, submit="Replace")
        self.menu(pid, "File > Save")

    def preferences(self) -> None:
        pid = self.launch("featherpad")
        self.menu(pid, "Options > Preferences")
        self.look("vm_click", pid=pid, control_name="Text", observe_after="interactive")
        fields = {
            "Always show line numbers": True,
            "Auto-indent by default": False,
            "Never highlight syntax for files >": "5",
        }
        self.do("vm_fill", pid=pid, fields=fields, submit="Close")
        self.do("vm_key", pid=pid, keys="ctrl+q")

    def entry(self) -> None:
        pid = self.launch("keepassxc", "home.kdbx")
        self.do("vm_type", pid=pid, text=PASSPHRASE + "\n")
        self.look("vm_click", pid=pid, control_name="New Entry…", observe_after="interactive")
        fields = {
            "Title field": LOGIN["Title"],
            "Username field": LOGIN["Username"],
            "Password field": LOGIN["Password"],
            "Url field": LOGIN["URL"],
        }
        self.do("vm_fill", pid=pid, fields=fields, submit="OK")

    def rename(self) -> None:
        pid = self.launch("thunar", "photos")
        self.menu(pid, "Rename", control_name="Trip 7")
        self.do("vm_type", pid=pid, control_type="Edit", text="Lisbon\n")

    def sheet(self) -> None:
        pid = self.launch("localc", "stock.fods")
        self.do("vm_set_value", pid=pid, row="Pear", column="Price", value="6", observe_after="none")
        self.do("vm_set_value", pid=pid, row="Quince", column="Stock", value="30", observe_after="none")
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def drawing(self) -> None:
        started = self.look("vm_launch", path="drawing", args=["sketch.png"], observe_after="screenshot")
        pid, shot = started["pid"], started["after"]["observation_id"]
        # The app takes a level line for a single step, and rounds it off towards the next corner.
        stroke = {"from": [300, 400], "via": [[500, 405], [400, 200]], "to": [300, 400]}
        self.do("vm_drag", observation_id=shot, **stroke, observe_after="none")
        self.do("vm_key", pid=pid, keys="ctrl+s")

    def web_form(self) -> None:
        pid = self.launch("chromium", self.shop_url + "/register", observe_after="interactive")
        self.flush()
        fields = {
            "Full name": ACCOUNT["name"],
            "Email address": ACCOUNT["email"],
            "Phone": ACCOUNT["phone"],
            "Company": ACCOUNT["company"],
            "Street": ACCOUNT["street"],
            "Postcode": ACCOUNT["postcode"],
            "City": ACCOUNT["city"],
            "Country": ACCOUNT["country"],
            "Business": True,
            "I accept the terms": True,
        }
        self.do("vm_fill", pid=pid, fields=fields, submit="Create account")

    def web_table(self) -> None:
        pid = self.launch("chromium", self.shop_url + "/orders")
        self.look("vm_observe", pid=pid, within={"row": "Order 1017"}, filter="interactive", screenshot=False)
        self.do("vm_click", pid=pid, row="Order 1017", control_name="Ship", observe_after="none")

    def web_flow(self) -> None:
        pid = self.launch("chromium", self.shop_url + "/products")
        next_page = {"expect": {"kind": "page_loaded"}, "observe_after": "interactive"}
        self.look("vm_click", pid=pid, control_name="Wall clock", **next_page)
        fields: dict[str, object] = {"Colour": "Green", "Quantity": "2"}
        self.look("vm_fill", pid=pid, fields=fields, submit="Add to basket", **next_page)
        fields = {"Recipient": "Sam Sample", "Address": "1 Harbour Road", "Express": True}
        self.do("vm_fill", pid=pid, fields=fields, submit="Place order")
