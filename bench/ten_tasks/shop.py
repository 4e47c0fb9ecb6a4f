"""A small web shop on the loopback interface, which logs the forms that it is sent."""

import contextlib
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

FRAME = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<link rel="icon" href="data:,"><style>body {{ font: 15px sans-serif }} label {{ display: block; margin: 4px 0 }}</style>
<header><nav><a href="/">Home</a> <a href="/products">Products</a> <a href="/orders">Orders</a>
<a href="/register">Register</a></nav></header><main><h1>{title}</h1>{body}</main>
<footer><p>Prices include tax. Orders placed before noon leave on the same day.</p></footer>"""
PRODUCTS = ["Desk lamp", "Floor lamp", "Wall clock", "Bookend", "Picture frame", "Plant pot", "Doormat", "Coat hook"]
ORDERS = range(1001, 1031)

Post = tuple[str, dict[str, str]]
"""The path and the fields."""


def field(label: str, name: str, kind: str = "text") -> str:
    return f'<label>{label} <input type="{kind}" name="{name}"></label>'


def choice(label: str, name: str, *options: str) -> str:
    return f'<label>{label} <select name="{name}">{"".join(f"<option>{o}</option>" for o in options)}</select></label>'


def radios(legend: str, name: str, *options: str) -> str:
    return group(legend, *(f'<label><input type="radio" name="{name}" value="{o}"> {o}</label>' for o in options))


def tick(label: str, name: str) -> str:
    return f'<label><input type="checkbox" name="{name}"> {label}</label>'


def group(legend: str, *parts: str) -> str:
    return f"<fieldset><legend>{legend}</legend>{''.join(parts)}</fieldset>"


def form(action: str, button: str, *parts: str) -> str:
    return f'<form method="post" action="{action}">{"".join(parts)}<button>{button}</button></form>'


def order_row(number: int) -> str:
    cells = [f"Order {number}", PRODUCTS[number * 3 % len(PRODUCTS)], f"{number * 37 % 90 + 10}.00"]
    cells += [form(f"/orders/{number}/{verb.lower()}", verb) for verb in ["Ship", "Cancel"]]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


REGISTRATION = form(
    "/register",
    "Create account",
    group(
        "Contact",
        field("Full name", "name"),
        field("Email address", "email", "email"),
        field("Phone", "phone", "tel"),
        field("Company", "company"),
    ),
    group(
        "Address",
        field("Street", "street"),
        field("Postcode", "postcode"),
        field("City", "city"),
        choice("Country", "country", "Austria", "Denmark", "Finland", "Ireland", "Norway", "Portugal"),
    ),
    radios("Account type", "type", "Personal", "Business"),
    tick("Send me the newsletter", "newsletter"),
    tick("I accept the terms", "terms"),
)
HEADERS = "".join(f"<th>{header}</th>" for header in ["Number", "Item", "Total", "Shipping", "Cancellation"])
CATALOGUE = "".join(f'<li><a href="/products/{n}">{name}</a></li>' for n, name in enumerate(PRODUCTS))
OPTIONS = [choice("Colour", "colour", "Black", "Green", "White"), field("Quantity", "quantity", "number")]
DELIVERY = [field("Recipient", "name"), field("Address", "address"), radios("Delivery", "by", "Standard", "Express")]
PAGES = {
    "/": ("Shop", ""),
    "/register": ("New account", REGISTRATION),
    "/orders": ("Open orders", f"<table><tr>{HEADERS}</tr>{''.join(map(order_row, ORDERS))}</table>"),
    "/products": ("Products", f"<ul>{CATALOGUE}</ul>"),
    **{f"/products/{n}": (name, form(f"/basket/{n}", "Add to basket", *OPTIONS)) for n, name in enumerate(PRODUCTS)},
    "/checkout": ("Checkout", form("/checkout", "Place order", *DELIVERY)),
    "/done": ("Thank you", "<p>That is done.</p>"),
}


class Shop(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log: list[Post] = []


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        if self.path not in PAGES:
            return self.send_error(404)
        title, body = PAGES[self.path]
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(FRAME.format(title=title, body=body).encode())

    def do_POST(self) -> None:
        fields = parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.log.append((self.path, dict(fields)))
        self.send_response(303)
        self.send_header("Location", "/checkout" if self.path.startswith("/basket/") else "/done")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextlib.contextmanager
def open_shop() -> Iterator[Shop]:
    with Shop() as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        try:
            yield shop
        finally:
            shop.shutdown()
