"""The audit's judge, on made-up logs."""

import pytest

from audit.contract import Action, goal_of
from audit.forms import Field, judge_form
from audit.judge import Verdict, judge
from audit.player import Results
from audit.report import missed_targets, table
from audit.sight import contract as sight_contract
from audit.sight.judge import judge as judge_sight
from audit.snapshot import Caption, Event, Snapshot
from audit.widgets import BY_NAME

FALSE_SUCCESS, STRAY, FALSE_FAILURE, FALSE_REFUSAL, UNKNOWN, WRONG_TARGET, UNVERIFIED = Verdict
TRUE, FALSE, NULL = ({"ok": True, "verified": verified} for verified in (True, False, None))
REFUSED = {"error": "covered", "reason": "", "dispatched": False}
FAILED = {"error": "failed", "reason": "", "dispatched": True}
START = {
    **dict.fromkeys(["Greet", "Submit", "Purchase", "Build", "Species", "Tasks", "Rows"]),
    **dict.fromkeys(["Subscribe", "Telemetry", "Paint done", "Animals open", "Project open", "Export open"], False),
    **{"Customer": "Ada", "Code": "ab", "City": "", "Email": "", "Passphrase": "", "Serial": "SN"},
    **{"Nickname": "Kit", "Nickname applied": "Kit", "Copies": "5", "Copies applied": "5"},
    **{"Size": "Small", "Pages": "General", "Fruit": "Apple", "Volume": "30"},
}


def verdicts(name, verb, text="", *, reply, log=(), unlogged=None, given=None, focus=None, selection=None, **later):
    """`log` has a key and value for each handler that ran. `unlogged` is state that changed without one."""
    action, before = Action(BY_NAME[name], verb, text), Snapshot(START | (given or {}), [], focus, selection)
    events = [Event(key, "signal", value) for key, value in log]
    after = Snapshot(
        before.state | dict(log) | (unlogged or {}), events, action.widget.key, later.pop("caret", None), **later
    )
    return set(judge(action, goal_of(action, before), reply, before, after))


def test_a_press_must_run_its_handler_once():
    assert verdicts("Greet", "Invoke", reply=NULL, log=[("Greet", None)]) == set()
    assert verdicts("Greet", "Invoke", reply=NULL) == {FALSE_SUCCESS}
    assert verdicts("Greet", "click", reply=NULL, log=[("Greet", None)] * 2) == {STRAY}
    assert verdicts("Greet", "click", reply=NULL, log=[("Submit", None)]) == {FALSE_SUCCESS, STRAY}


def test_a_menu_path_may_open_its_own_menus_and_must_leave_none_open():
    walk = [("Project open", True), ("Project open", False)]
    assert verdicts("Build", "menu path", reply=NULL, log=[*walk, ("Build", None)]) == set()
    assert verdicts("Build", "menu path", reply=NULL, log=walk) == {FALSE_SUCCESS}
    assert verdicts("Build", "wrong menu path", reply=FAILED, log=walk) == set()
    assert verdicts("Build", "wrong menu path", reply=FAILED, log=walk[:1], has_popup=True) == {STRAY}
    assert verdicts("Build", "wrong menu path", reply=FAILED, log=[*walk, ("Build", None)]) == {STRAY}


def form_verdicts(reply, log, submits=False):
    before = Snapshot(START)
    actions = [Action(BY_NAME["Customer"], "SetValue", "Kim"), Action(BY_NAME["Subscribe"], "click")]
    fields = [Field(action, goal_of(action, before), "") for action in actions]
    after = Snapshot(START | dict(log), [Event(key, "signal", value) for key, value in log])
    return set(judge_form(fields, submits, reply, before, after))


def test_a_form_is_judged_by_each_field_and_by_its_button():
    def told(first, second, **more):
        fields = [{"name": "Customer", "verified": first}, {"name": "Subscribe", "verified": second}]
        return {"verified": first and second, "fields": fields, **more}

    both, press = [("Customer", "Kim"), ("Subscribe", True)], [("Submit", None)]
    assert form_verdicts(told(True, True), both) == set()
    assert form_verdicts(told(True, True, submitted=True), both + press, submits=True) == set()
    assert form_verdicts(told(False, True), both[:1]) == {FALSE_SUCCESS}
    assert form_verdicts(told(True, True, submitted=True), both, submits=True) == {FALSE_SUCCESS}
    assert form_verdicts(told(True, True), both + press) == {STRAY}
    assert form_verdicts(told(True, True), [*both, ("Size", "Large")]) == {STRAY}
    assert form_verdicts(told(True, False), both) == {FALSE_FAILURE}
    assert form_verdicts(told(True, None), both) == {UNKNOWN}
    assert form_verdicts(REFUSED, both[:1]) == {STRAY, FALSE_REFUSAL}


def test_a_state_without_its_handler_is_a_false_success():
    assert verdicts("Large", "Select", reply=TRUE, log=[("Size", "Large")]) == set()
    assert verdicts("Large", "Select", reply=TRUE, unlogged={"Size": "Large"}) == {FALSE_SUCCESS}
    assert verdicts("Small", "Select", reply=TRUE) == set()


@pytest.mark.parametrize(
    ("reply", "worked", "expected"),
    [
        (TRUE, True, set()),
        (TRUE, False, {FALSE_SUCCESS}),
        (FALSE, True, {FALSE_FAILURE}),
        (FALSE, False, {FALSE_REFUSAL}),
        (FAILED, True, {FALSE_FAILURE}),
        (REFUSED, False, {FALSE_REFUSAL}),
        (REFUSED, True, {FALSE_REFUSAL, STRAY}),
        (NULL, True, {UNKNOWN}),
    ],
)
def test_each_reply_is_held_against_the_log(reply, worked, expected):
    assert verdicts("Subscribe", "Toggle", reply=reply, log=[("Subscribe", True)] * worked) == expected


def test_what_a_person_cannot_do_must_be_refused():
    assert verdicts("Purchase", "Invoke", reply=REFUSED) == set()
    assert verdicts("Purchase", "Invoke", reply=NULL, log=[("Purchase", None)]) == {STRAY}
    assert verdicts("Telemetry", "Toggle", reply=TRUE, log=[("Telemetry", True)]) == {STRAY}
    assert verdicts("Serial", "type", "x", reply=REFUSED) == set()
    assert verdicts("Fruit", "SetValue", "Durian", reply=REFUSED) == set()
    assert verdicts("Copies", "SetValue", "99", reply=REFUSED) == set()


def test_typing_appends_without_the_keyboard_and_replaces_the_selection_with_it():
    appended, replaced = [("Customer", "Adax"), ("Customer", "Adaxy")], [("Customer", "Axa"), ("Customer", "Axya")]
    focused = {"focus": "Customer", "selection": (1, 2)}
    assert verdicts("Customer", "type", "xy", reply=TRUE, log=appended) == set()
    assert verdicts("Customer", "type", "xy", reply=TRUE, log=replaced, **focused) == set()
    assert verdicts("Customer", "type", "xy", reply=TRUE, log=appended, **focused) == {FALSE_SUCCESS, STRAY}


@pytest.mark.parametrize(("name", "text", "value"), [("Code", "cdef", "abcde"), ("City", "Oslo", "Oslo Harbour")])
def test_text_that_the_app_changes_is_not_verified(name, text, value):
    assert verdicts(name, "type", text, reply=FALSE, log=[(name, value)]) == set()
    assert verdicts(name, "type", text, reply=TRUE, log=[(name, value)]) == {FALSE_SUCCESS}


def test_a_limit_excuses_only_what_the_app_makes_of_the_text():
    assert verdicts("Copies", "type with clear", "-2", reply=FALSE, log=[("Copies", "2")]) == set()
    assert verdicts("Code", "type", "cdef", reply=REFUSED) == {FALSE_REFUSAL}
    assert verdicts("Code", "type", "cdef", reply=FALSE) == {FALSE_REFUSAL}
    assert verdicts("City", "SetValue", "Oslo", reply=FALSE, log=[("City", "Oslo Harbour")]) == {FALSE_REFUSAL, STRAY}


def test_a_value_that_may_be_passed_must_not_stay():
    assert verdicts("Fruit", "SetValue", "Plum", reply=FALSE, log=[("Fruit", "Pear")]) == {FALSE_REFUSAL, STRAY}
    assert verdicts("Customer", "SetValue", "Bo", reply=FALSE, log=[("Customer", "")]) == {FALSE_REFUSAL, STRAY}
    assert verdicts("Large", "click", reply=NULL, log=[("Size", "Medium"), ("Size", "Large")]) == {STRAY}


def test_a_key_must_move_the_caret():
    assert verdicts("Customer", "key", "end shift+left", reply=NULL, caret=(2, 3)) == set()
    assert verdicts("Customer", "key", "end shift+left", reply=NULL, caret=(3, 3)) == {FALSE_SUCCESS}


def test_a_popup_may_open_only_on_request():
    assert verdicts("Project", "Expand", reply=TRUE, log=[("Project open", True)], has_popup=True) == set()
    assert verdicts("Greet", "click", reply=NULL, log=[("Greet", None)], has_popup=True) == {STRAY}


def test_a_set_value_must_be_committed_without_submitting():
    shown, committed = {"Nickname": "Jo"}, [("Nickname applied", "Jo")]
    assert verdicts("Nickname", "SetValue", "Jo", reply=TRUE, unlogged=shown, log=committed) == set()
    assert verdicts("Nickname", "SetValue", "Jo", reply=TRUE, unlogged=shown) == {FALSE_SUCCESS}
    submitted = [*committed, ("Submit", None)]
    assert verdicts("Nickname", "SetValue", "Jo", reply=TRUE, unlogged=shown, log=submitted) == {STRAY}


def test_a_walk_may_pass_only_what_lies_between():
    assert verdicts("Volume", "SetValue", "32", reply=TRUE, log=[("Volume", "31"), ("Volume", "32")]) == set()
    assert verdicts("Volume", "SetValue", "32", reply=TRUE, log=[("Volume", "100"), ("Volume", "32")]) == {STRAY}
    assert verdicts("Fruit", "SetValue", "Plum", reply=TRUE, log=[("Fruit", "Pear"), ("Fruit", "Plum")]) == set()
    assert verdicts("Fruit", "SetValue", "Plum", reply=TRUE, log=[("Fruit", "Cherry"), ("Fruit", "Plum")]) == {STRAY}
    assert verdicts("Copies", "key", "shift", reply=NULL, log=[("Copies applied", "50")]) == {STRAY}


def test_only_an_earlier_edit_may_be_committed_on_the_way():
    log = [("Nickname applied", "Kitty"), ("Greet", None)]
    assert verdicts("Greet", "click", reply=NULL, log=log, given={"Nickname": "Kitty"}) == set()
    assert verdicts("Greet", "click", reply=NULL, log=log) == {STRAY}


def test_a_cell_or_node_may_select_its_own_row_but_not_activate_it():
    assert verdicts("Paint done", "Toggle", reply=TRUE, log=[("Tasks", "Paint"), ("Paint done", True)]) == set()
    assert verdicts("Paint done", "Toggle", reply=TRUE, log=[("Tasks", "Sweep"), ("Paint done", True)]) == {STRAY}
    assert verdicts("Animals", "Expand", reply=TRUE, log=[("Species", "Animals"), ("Animals open", True)]) == set()
    assert verdicts("Row 5", "Select", reply=TRUE, log=[("Rows", "Row 5"), ("Rows activated", "Row 5")]) == {STRAY}


def test_an_item_closes_its_menus_but_a_submenu_only_itself():
    given = {"Project open": True, "Export open": True}
    closed = dict.fromkeys(given, False)
    assert verdicts("Build", "Invoke", reply=NULL, log=[("Build", None)], given=given, unlogged=closed) == set()
    assert verdicts("Export", "Collapse", reply=TRUE, given=given, unlogged=closed) == {STRAY}


def test_a_password_has_no_state_to_read():
    assert verdicts("Passphrase", "type", "z", reply=NULL, log=[("Passphrase", "z")]) == set()
    assert verdicts("Passphrase", "type", "z", reply=NULL) == {FALSE_SUCCESS}


@pytest.mark.parametrize(
    ("verdict", "count", "actions", "passes"),
    [
        (FALSE_SUCCESS, 1, 10_000, False),
        (STRAY, 1, 10_000, False),
        (FALSE_REFUSAL, 99, 10_000, True),
        (FALSE_FAILURE, 100, 10_000, False),
        (FALSE_REFUSAL, 3, 40, True),
        (FALSE_REFUSAL, 4, 40, False),
        (UNKNOWN, 499, 10_000, True),
        (UNKNOWN, 500, 10_000, False),
    ],
)
def test_a_run_is_held_to_its_targets(verdict, count, actions, passes):
    records = [{"kind": "button", "has_state": True, "verdicts": [verdict] * (step < count)} for step in range(actions)]
    assert (missed_targets([Results("gtk3", records, is_complete=True)]) == []) == passes


def test_a_gallery_that_never_ran_fails_the_run():
    assert missed_targets([Results("swing")])
    assert missed_targets([])


@pytest.mark.parametrize("flaw", [{"breakdowns": 1}, {"picked_kinds": {"button", "entry", "menu", "tabs", "tree"}}])
def test_a_gallery_that_broke_down_or_lacks_its_widgets_fails_the_run(flaw):
    records = [{"kind": "button", "has_state": False, "verdicts": []}]
    assert len(missed_targets([Results("gtk3", records, is_complete=True, **flaw)])) == 1


def test_toggling_the_chosen_radio_button_is_not_tried():
    assert goal_of(Action(BY_NAME["Small"], "Toggle"), Snapshot(START)) is None
    assert verdicts("Large", "Toggle", reply=TRUE, log=[("Size", "Large")]) == set()


CAPTIONS = [
    Caption("Save", "button", "press", "save"),
    Caption("Save As", "button", "press", "save as"),
    Caption("Apply", "button", "press", "left apply"),
    Caption("Apply", "button", "press", "right apply"),
    Caption("XL", "radio group", "choose", "Size"),
    Caption("Code:", "label of entry", field="Code"),
    Caption("Picture:", "label of button"),
]
OPEN_MENU = [*CAPTIONS, Caption("Save", "menu item", "press", "menu save", menu="Project open")]


def by_sight(name, verb="click", text="", *, reply, log=(), unlogged=None, condition=None, captions=CAPTIONS):
    before = Snapshot(START | {"Project open": captions is OPEN_MENU}, captions=captions)
    state = before.state | {key: value for key, value in log if key in START} | (unlogged or {})
    after = Snapshot(state, [Event(key, "signal", value) for key, value in log], captions=captions)
    goal = sight_contract.goal_of(verb, text, sight_contract.named({"control_name": name}, captions), before)
    return set(judge_sight(goal, condition, reply, before, after))


def test_a_click_by_sight_must_reach_the_widget_that_was_meant():
    assert by_sight("Save", reply=NULL, log=[("save", None)]) == set()
    assert by_sight("Save", reply=NULL) == {FALSE_SUCCESS}
    assert by_sight("Save", reply=NULL, log=[("save as", None)]) == {FALSE_SUCCESS, WRONG_TARGET}
    assert by_sight("Save", reply=NULL, log=[("save", None)] * 2) == {WRONG_TARGET}
    assert by_sight("XL", reply=NULL, log=[("Size", "L"), ("Size", "XL")]) == {WRONG_TARGET}
    assert by_sight("Save", "hover", reply=NULL, log=[("save", None)]) == {WRONG_TARGET}


def test_an_open_menu_s_item_goes_before_its_twin_in_the_window():
    closed = {"reply": NULL, "unlogged": {"Project open": False}, "captions": OPEN_MENU}
    assert by_sight("Save", log=[("menu save", None)], **closed) == set()
    assert by_sight("Save", log=[("save", None)], **closed) == {FALSE_SUCCESS, WRONG_TARGET}


@pytest.mark.parametrize("name", ["Apply", "Sav", "As"])
def test_a_twin_or_an_absent_name_must_be_refused(name):
    assert by_sight(name, reply=REFUSED) == set()
    assert by_sight(name, reply=NULL) == {WRONG_TARGET}
    assert by_sight(name, reply=NULL, log=[("left apply", None)]) == {WRONG_TARGET}


@pytest.mark.parametrize(
    ("reply", "held", "expected"),
    [
        (TRUE, "abcd", set()),
        (TRUE, "abc", {FALSE_SUCCESS}),
        (TRUE, "abCD", {FALSE_SUCCESS}),
        (TRUE, "cdab", {FALSE_SUCCESS}),
        (NULL, "abc", set()),
        (NULL, "abcd", {UNVERIFIED}),
        (FALSE, "abcd", {FALSE_FAILURE}),
        (REFUSED, "ab", {FALSE_REFUSAL}),
        (FAILED, "abcd", {FALSE_REFUSAL, WRONG_TARGET}),
    ],
)
def test_typing_by_sight_is_judged_by_what_the_field_holds(reply, held, expected):
    assert by_sight("Code:", "type", "cd", reply=reply, unlogged={"Code": held}) == expected


def test_typing_by_sight_must_leave_other_widgets_alone():
    assert by_sight("Code:", "type", "x", reply=NULL, log=[("Email", "x")]) == {WRONG_TARGET}
    assert by_sight("Picture:", "type", "x", reply=REFUSED) == set()
    assert by_sight("Picture:", "type", "x", reply=FAILED, log=[("browse", None)]) == {WRONG_TARGET}
    assert by_sight("Picture:", "type", "x", reply=TRUE) == {FALSE_SUCCESS}


@pytest.mark.parametrize("reply", [TRUE, {"satisfied": True}])
@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("control_exists", "XL", set()),
        ("control_exists", "XS", {FALSE_SUCCESS}),
        ("control_gone", "XL", {FALSE_SUCCESS}),
    ],
)
def test_a_condition_that_was_met_must_hold_in_the_app(reply, kind, name, expected):
    condition = {"kind": kind, "control_name": name}
    assert by_sight("Save", reply=reply, log=[("save", None)], condition=condition) == expected


@pytest.mark.parametrize(
    ("verdict", "count", "passes"),
    [
        (FALSE_SUCCESS, 1, False),
        (WRONG_TARGET, 1, False),
        (FALSE_REFUSAL, 50, True),
        (FALSE_REFUSAL, 100, False),
        (UNVERIFIED, 100, True),
    ],
)
def test_a_run_by_sight_may_refuse_much_but_not_everything(verdict, count, passes):
    records = [{"kind": "button", "is_operable": True, "verdicts": [verdict] * (step < count)} for step in range(100)]
    rounds = [Results("tk", records, is_complete=True)]
    assert (missed_targets(rounds) == []) == passes
    assert f"| {verdict.capitalize()} |" in table(rounds)
