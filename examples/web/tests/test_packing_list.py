from deskglove.testing import Window, expect


def add(page: Window, *things: str) -> None:
    for thing in things:
        page.control("Thing to pack").type(thing)
        page.button("Add").click()


def test_packed_things_are_counted(page: Window) -> None:
    add(page, "Passport", "Toothbrush")
    page.control("Passport", type="CheckBox").check()
    expect(page.css("li")).to_have_text(["Passport", "Toothbrush"])
    expect(page.css("[role=status]")).to_have_text("1 of 2 packed")


def test_the_list_looks_right(page: Window) -> None:
    add(page, "Passport")
    expect(page.control("Your trip")).to_look_like("../screenshots/list.png", tolerance=0.001)
