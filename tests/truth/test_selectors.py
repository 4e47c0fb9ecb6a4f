"""A selector tells twins apart by their ancestor, their order, or their row and column."""

from truth_harness import becomes


def test_twins_are_told_apart_by_ancestor_and_by_their_order_on_the_screen(desk, office):
    desk("vm_click", **office.control("Check"), within={"control_name": "Shipping"})
    for nth in [0, 1]:
        desk("vm_click", **office.control("Check"), nth=nth)
    becomes(lambda: office.log, ["check Shipping", "check Billing", "check Shipping"])
    # The labels have the fields' name too, and are not counted.
    desk("vm_set_value", **office.control("City:"), nth=1, value="Oslo")
    assert office("[state()['Billing'], state()['Shipping']]") == ["", "Oslo"]
    refusal = desk.refused("no_control", "vm_click", **office.control("Check"), nth=2, timeout_ms=0)
    assert "2 matches" in refusal["near_misses"][0]


def test_the_indexes_of_an_ambiguous_selector_can_be_acted_on(desk, office):
    refusal = desk.refused("ambiguous_target", "vm_click", **office.control("Check"))
    for index, line in zip(refusal["indexes"], refusal["matches"], strict=True):
        assert line.startswith(f"[{index}] Button")
        desk("vm_click", observation_id=refusal["observation_id"], index=index)
    becomes(lambda: sorted(office.log), ["check Billing", "check Shipping"])


def test_rows_and_columns_count_as_they_show(desk, office):
    # The table shows no row for the fruit 1.
    desk("vm_set_value", handle=office.handle, row=1, column=2, value="5")
    desk("vm_set_value", handle=office.handle, row="Land 250", column="Count", value="7")
    assert office("[cell(fruit, 'Count') for fruit in [0, 2, 3, 250]]") == ["1", "5", "1", "7"]
    assert desk("vm_read", handle=office.handle, row="[298]", column="Origin")["text"] == "Land 299"


def test_a_row_or_column_that_is_missing_or_not_unique_is_refused(desk, office):
    cell = {"handle": office.handle, "timeout_ms": 0}
    assert 'column "Origin"' in desk.refused("no_control", "vm_click", **cell, row=0, column="Price")["near_misses"]
    desk.refused("no_control", "vm_click", **cell, row=299, column=0)
    desk.refused("ambiguous_target", "vm_click", **cell, row="1", column="Fruit")
    for wrong in [{"column": 0}, {"row": -1}, {"nth": 0}, {"control_name": "Check", "within": {"name": "Billing"}}]:
        desk.refused("invalid_argument", "vm_click", **cell, **wrong)


def test_the_short_tree_is_in_reading_order_and_names_each_field_once(desk, office):
    shown = desk("vm_observe", handle=office.handle, filter="interactive", screenshot=False)["controls"]
    places = [shown.index(f'"{name}') for name in ["Name", "Size", "Urgent", "Billing", "Shipping", "Save"]]
    assert places == sorted(places) and shown.count('"Name') == 1
    part = desk("vm_observe", handle=office.handle, within={"control_name": "Billing"}, screenshot=False)["controls"]
    assert "Check" in part and "Shipping" not in part
