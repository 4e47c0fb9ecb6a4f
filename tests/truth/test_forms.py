"""vm_fill finds all fields before it changes any, and tells how each stands at the end."""

import json

import pytest
from truth_harness import becomes

ORDER = {"Name": "Ada", "Size": "Large", "Copies": 3, "Urgent": True, "Delivery": "Courier"}


def test_every_kind_of_field_is_filled_and_a_second_call_changes_nothing(desk, office):
    wanted = office("state()") | {"Nickname": "ada", "Courier": True} | ORDER
    del wanted["Delivery"]
    for submit in [None, "Save"]:
        result = desk("vm_fill", handle=office.handle, fields=ORDER, submit=submit)
        assert office("state()") == wanted
        assert result["fields"] == [{"name": name, "verified": True} for name in ORDER] and result["verified"]
    becomes(lambda: office.log, ["saved"])


def test_one_bad_entry_keeps_all_fields_as_they_were(desk, office):
    before = office("state()")
    for code, more in [
        ("no_control", {"Colour": "red"}),
        ("invalid_argument", {"Size": "Huge"}),
        ("invalid_argument", {"Copies": 99}),
        ("invalid_argument", {"Urgent": "maybe"}),
        ("invalid_argument", {"Delivery": "Drone"}),
        ("invalid_argument", {"Post": False}),
        ("target_disabled", {"Serial": "7"}),
        ("ambiguous_target", {"City": "Oslo"}),
    ]:
        result = desk.refused(code, "vm_fill", handle=office.handle, fields={"Name": "Ada", **more}, timeout_ms=0)
        assert next(iter(more)) in result["reason"] and result["dispatched"] is False
    desk.refused("no_control", "vm_fill", handle=office.handle, fields=ORDER, submit="Send", timeout_ms=0)
    assert office("state()") == before


def test_a_field_that_a_later_one_overwrites_is_not_verified_and_stops_the_submit(desk, office):
    result = desk("vm_fill", handle=office.handle, fields={"Nickname": "Countess", "Name": "Ada"}, submit="Save")
    assert office("[state()['Nickname'], log]") == ["ada", []]
    assert result["fields"][0] == {"name": "Nickname", "verified": False, "value": "ada"}
    assert (result["verified"], result["submitted"]) == (False, False)


def test_within_chooses_one_of_two_groups(desk, office):
    desk("vm_fill", handle=office.handle, fields={"City": "Oslo"}, within={"control_name": "Shipping"}, submit="Check")
    becomes(lambda: office("[state()['Billing'], state()['Shipping'], log]"), ["", "Oslo", ["check Shipping"]])


@pytest.mark.parametrize("office", ["gtk3"], indirect=True)
def test_a_password_is_entered_and_kept_out_of_results_and_records(desk, office):
    result = desk("vm_fill", handle=office.handle, fields={"Password": "zq1", "Name": "Grace"}, submit="Save")
    becomes(lambda: office("[state()['Password'], log]"), ["zq1", ["saved"]])
    assert result["verified"] is None and "zq1" not in json.dumps(result)
    path = desk.work / "form.toml"
    desk("vm_evidence", host_path=str(path))
    assert 'Password = "${env.SECRET_PASSWORD}", Name = "Grace"' in path.read_text()


def test_a_brief_result_keeps_what_went_wrong_and_a_batch_still_sees_the_rest(desk, office):
    brief = desk("vm_fill", handle=office.handle, fields={"Nickname": "kit", "Name": "Ada"}, brief=True)
    assert brief["verified"] is False and "window" not in brief
    assert brief["fields"] == [{"name": "Nickname", "verified": False, "value": office("state()['Nickname']")}]
    tick = {"tool": "vm_invoke", "args": {**office.control("Urgent"), "brief": True}}
    name = {"tool": "vm_set_value", "args": {**office.control("Name:"), "value": "${0.control.name}"}}
    first, _ = desk("vm_batch", steps=[tick, name])["results"]
    assert "control" not in first["result"] and first["result"]["state"] == {"toggle": "on"}
    assert office("[state()['Urgent'], state()['Name']]") == [True, "Urgent"]
