"""The ten tasks: what the user asks for, what is there at the start, and the state that shows that it was done."""

import csv
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ten_tasks.workplace import Workplace, write

HERE = Path(__file__).resolve().parent
OFFICE_SETTINGS = HERE.parent.parent / "scenarios/linux/files/office.xcu"


@dataclass
class Task:
    name: str
    statement: str
    done: Callable[[Workplace], bool]
    prepare: Callable[[Workplace], object] = lambda _: None


def text_of(file: Path) -> str:
    return file.read_bytes().decode() if file.exists() else ""


MENUS = Task(
    "menus",
    'Open list.txt in mousepad. Choose "Edit > Convert > Tabs to Spaces" and '
    '"Document > Line Ending > DOS / Windows (CR LF)", and save the file.',
    prepare=lambda place: (place.home / "list.txt").write_text("Fruit\n\tPears\n\tPlums\n"),
    done=lambda place: (
        text_of(place.home / "list.txt") == "Fruit\n\tPears\n\tPlums\n".expandtabs().replace("\n", "\r\n")
    ),
)

LETTER = "The {0} is on Monday.\nBring the slides to the {0}.\nMeeting room 4 is booked.\n"
REPLACE = Task(
    "replace",
    'Open letter.txt in mousepad. With "Search > Find and Replace...", replace every meeting by workshop, but only '
    'where it is in lower case. Then choose "File > Save".',
    prepare=lambda place: (place.home / "letter.txt").write_text(LETTER.format("meeting")),
    done=lambda place: text_of(place.home / "letter.txt") == LETTER.format("workshop"),
)

PREFERENCES = Task(
    "preferences",
    'Start featherpad. In "Options > Preferences", on the tab "Text", turn on line numbers, turn off automatic '
    "indentation, and highlight the syntax of files of up to 5 MiB. Then quit, so that the settings are stored.",
    done=lambda place: (
        {"lineNumbers=true", "noIndent=true", "maxSHSize=5"}
        <= set(text_of(place.settings / "featherpad/fp.conf").splitlines())
    ),
)

PASSPHRASE = "quince-pear-42"
LOGIN = {"Title": "Library", "Username": "reader7", "Password": "shelf-9-lamp", "URL": "https://library.example"}


def keepassxc_cli(place: Workplace, *args: str) -> str:
    command, answers = ["keepassxc-cli", *args, "--quiet", "home.kdbx"], f"{PASSPHRASE}\n" * 2
    return subprocess.check_output(
        command, input=answers, text=True, cwd=place.home, env=place.env, stderr=subprocess.DEVNULL
    )


def has_login(place: Workplace) -> bool:
    entries = csv.DictReader(keepassxc_cli(place, "export", "--format=csv").splitlines())
    return [{field: entry[field] for field in LOGIN} for entry in entries] == [LOGIN]


ENTRY = Task(
    "entry",
    f"Open home.kdbx in keepassxc, which asks for the passphrase {PASSPHRASE}. With "
    '"Entries > New Entry…", store a login called {Title} for the user {Username}, with the password {Password}, '
    "at {URL}.".format(**LOGIN),
    prepare=lambda place: keepassxc_cli(place, "db-create", "--set-password", "--decryption-time=100"),
    done=has_login,
)

FOLDERS = {f"Trip {number}" for number in range(1, 13)}
THUNAR_SETTINGS = """<channel name="thunar" version="1.0">
<property name="last-view" type="string" value="ThunarDetailsView"/></channel>"""


def prepare_photos(place: Workplace) -> None:
    # Only its list view names the files, to any server.
    write(place.settings / "xfce4/xfconf/xfce-perchannel-xml/thunar.xml", THUNAR_SETTINGS)
    for name in FOLDERS:
        (place.home / "photos" / name).mkdir(parents=True)


RENAME = Task(
    "rename",
    'Open photos in thunar. With "Rename..." in its context menu, rename the folder "Trip 7" to Lisbon.',
    prepare=prepare_photos,
    done=lambda place: {f.name for f in (place.home / "photos").iterdir()} == FOLDERS - {"Trip 7"} | {"Lisbon"},
)

STOCK = [
    ["Fruit", "Origin", "Stock", "Price"],
    ["Apple", "Poland", "120", "2"],
    ["Cherry", "Turkey", "35", "9"],
    ["Fig", "Greece", "18", "7"],
    ["Lemon", "Spain", "64", "3"],
    ["Pear", "Belgium", "80", "3"],
    ["Plum", "France", "52", "4"],
    ["Quince", "Portugal", "12", "5"],
    ["Walnut", "Chile", "40", "11"],
]
ODF = "urn:oasis:names:tc:opendocument:xmlns"
SHEET = f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document xmlns:office="{ODF}:office:1.0" xmlns:table="{ODF}:table:1.0" xmlns:text="{ODF}:text:1.0"
 office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.spreadsheet"><office:body>
<office:spreadsheet><table:table table:name="Fruit">{{}}</table:table></office:spreadsheet>
</office:body></office:document>"""


def prepare_sheet(place: Workplace) -> None:
    def cell(text: str) -> str:
        kind = f'"float" office:value="{text}"' if text.isdigit() else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{text}</text:p></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in STOCK)
    (place.home / "stock.fods").write_text(SHEET.format(rows))
    write(place.settings / "libreoffice/4/user/registrymodifications.xcu", OFFICE_SETTINGS.read_text())


def sheet_is_changed(place: Workplace) -> bool:
    wanted = [row.copy() for row in STOCK]
    wanted[5][3], wanted[7][2] = "6", "30"
    try:
        rows = ElementTree.parse(place.home / "stock.fods").iterfind(".//{*}table-row")
    except ElementTree.ParseError:
        # The app is still writing it.
        return False
    return [[text.text for text in row.iterfind(".//{*}p")] for row in rows] == wanted


TABLE = Task(
    "sheet",
    'Open stock.fods in localc. Set the "Price" of "Pear" to 6 and the "Stock" of "Quince" to 30, and save the file.',
    prepare=prepare_sheet,
    done=sheet_is_changed,
)


def picture(place: Workplace, job: str) -> bool:
    # The system's Python has the bindings that read a PNG.
    command = ["/usr/bin/python3", str(HERE / "triangle.py"), job, str(place.home / "sketch.png")]
    return subprocess.check_output(command, text=True).strip() == "True"


def prepare_sketch(place: Workplace) -> None:
    picture(place, "blank")
    # Its first start would offer the release notes.
    version = subprocess.check_output(["drawing", "--version"], env=place.env, text=True).split()[1]
    subprocess.check_call(
        ["gsettings", "set", "com.github.maoschanz.drawing", "last-version", repr(version)], env=place.env
    )


DRAWING = Task(
    "drawing",
    "Open sketch.png in drawing. With the pencil, which is in hand at the start, draw a triangle that stands on its "
    "base and is at least 100 pixels wide and high. Save the picture.",
    prepare=prepare_sketch,
    done=lambda place: picture(place, "judge"),
)

ACCOUNT = {
    "name": "Sam Sample",
    "email": "sam@example.com",
    "phone": "555 0100",
    "company": "Example Ltd",
    "street": "1 Harbour Road",
    "postcode": "0150",
    "city": "Oslo",
    "country": "Norway",
    "type": "Business",
    "terms": "on",
}
FORM = Task(
    "web-form",
    "In chromium, at the shop's /register, open a business account for {name} of {company} ({email}, {phone}) at "
    "{street}, {postcode} {city}, {country}. Accept the terms, but take no newsletter.".format(**ACCOUNT),
    done=lambda place: place.shop.log == [("/register", ACCOUNT)],
)

ORDERS = Task(
    "web-table",
    'In chromium, at the shop\'s /orders, ship "Order 1017".',
    done=lambda place: place.shop.log == [("/orders/1017/ship", {})],
)

PURCHASE = [
    ("/basket/2", {"colour": "Green", "quantity": "2"}),
    ("/checkout", {"name": "Sam Sample", "address": "1 Harbour Road", "by": "Express"}),
]
FLOW = Task(
    "web-flow",
    'In chromium, at the shop\'s /products, buy 2 of the "Wall clock" in green. Have them sent by express to '
    "Sam Sample at 1 Harbour Road.",
    done=lambda place: place.shop.log == PURCHASE,
)

TASKS = [MENUS, REPLACE, PREFERENCES, ENTRY, RENAME, TABLE, DRAWING, FORM, ORDERS, FLOW]
