"""The web tasks, done with playwright-mcp.

An action's own snapshot goes to a file, which an agent would need a call to read. `browser_snapshot` is one call too,
and can be narrowed, so those snapshots are switched off. So is the code that the replies would quote.
"""

from pathlib import Path

from contestants import playwright_mcp

from ten_tasks.conversation import only
from ten_tasks.scripts import Scripts
from ten_tasks.statements import ACCOUNT
from ten_tasks.workplace import Workplace


def ref(page: str, role: str, name: str) -> str:
    return only(rf'{role} "{name}" \[ref=(\w+)\]', page)


class PlaywrightMcp(Scripts):
    name = "playwright-mcp"
    has_batches = False

    @staticmethod
    def command(binary: str, peers: Path, place: Workplace) -> list[str]:
        return playwright_mcp(peers, "--isolated", "--executable-path", str(place.chromium))

    def flush(self) -> None:
        pass

    def call(self, tool: str, /, **arguments: object) -> str:
        return self.talk.send(tool, arguments).text

    def look(self) -> str:
        # Most pages have this element, and it leaves out their header and footer.
        return self.call("browser_snapshot", target="main")

    def fill(self, page: str, *fields: tuple[str, str, str]) -> None:
        """Each field is a role, a name and a value."""
        kinds = {"spinbutton": "textbox"}
        self.call(
            "browser_fill_form",
            fields=[
                {"target": ref(page, role, name), "name": name, "type": kinds.get(role, role), "value": value}
                for role, name, value in fields
            ],
        )

    def type_and_submit(self, page: str, role: str, name: str, text: str) -> None:
        self.call("browser_type", target=ref(page, role, name), text=text, submit=True)

    def web_form(self) -> None:
        self.call("browser_navigate", url=self.shop_url + "/register")
        page = self.look()
        self.fill(
            page,
            ("textbox", "Full name", ACCOUNT["name"]),
            ("textbox", "Email address", ACCOUNT["email"]),
            ("textbox", "Phone", ACCOUNT["phone"]),
            ("textbox", "Company", ACCOUNT["company"]),
            ("textbox", "Street", ACCOUNT["street"]),
            ("textbox", "Postcode", ACCOUNT["postcode"]),
            ("combobox", "Country", ACCOUNT["country"]),
            ("radio", "Business", "true"),
            ("checkbox", "I accept the terms", "true"),
        )
        self.type_and_submit(page, "textbox", "City", ACCOUNT["city"])

    def web_table(self) -> None:
        self.call("browser_navigate", url=self.shop_url + "/orders")
        self.talk.check_known("Order 1017")
        row = self.call("browser_snapshot", target='tr:has-text("Order 1017")')
        self.call("browser_click", target=ref(row, "button", "Ship"))

    def web_flow(self) -> None:
        self.call("browser_navigate", url=self.shop_url + "/products")
        self.talk.check_known("Wall clock")
        self.call("browser_click", target="text=Wall clock")
        page = self.look()
        self.call("browser_select_option", target=ref(page, "combobox", "Colour"), values=["Green"])
        self.type_and_submit(page, "spinbutton", "Quantity", "2")
        page = self.look()
        self.fill(page, ("textbox", "Recipient", "Sam Sample"), ("radio", "Express", "true"))
        self.type_and_submit(page, "textbox", "Address", "1 Harbour Road")
