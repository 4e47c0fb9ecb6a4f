"""What the same deed by a person brings along. Every other effect that was not asked for is stray.

Moves of the focus and scrolling are no effects at all. A radio group has one state, so its siblings have none to lose.
"""

from .contract import MENU_PATHS, Action, Goal, clamped, is_pending
from .snapshot import POPUP, Event, Snapshot, Value
from .widgets import BY_NAME, TABLE, TRISTATE_CYCLE, WIDGETS, Role


def is_allowed(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    if _commits_an_earlier_edit(effect, before) or _walks_own_menus(effect, action):
        return True
    rules = (
        _passes_third_state,
        _is_typed_so_far,
        _is_step_of_a_walk,
        _selects_own_row,
        _follows_own_node,
        _opens_own_popup,
        _closes_own_popup,
        _is_invoked,
    )
    return goal.is_possible and any(rule(effect, action, goal, before) for rule in rules)


def is_allowed_to_stay(key: str, value: Value, goal: Goal, before: Snapshot) -> bool:
    """A value that may be passed on the way is still stray if the widget is left with it."""
    is_earlier_edit = _commits_an_earlier_edit(Event(key, "state", value), before)
    return is_earlier_edit or value in (before.state[key], goal.state[key], *goal.limited)


def _commits_an_earlier_edit(effect: Event, before: Snapshot) -> bool:
    """A field that loses the focus applies what was typed into it, within its limits, or goes back."""
    for field in WIDGETS:
        if effect.key in (field.key, field.applied_key) and is_pending(field, before):
            typed = before.text(field.key)
            return effect.value in (typed, clamped(field, typed), before.state[field.applied_key])
    return False


def _walks_own_menus(effect: Event, action: Action) -> bool:
    """A path opens and closes the menus that it names, also where its last item is missing."""
    return action.verb in MENU_PATHS and effect.key in [BY_NAME[name].open_key for name in action.widget.behind]


def _passes_third_state(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """A box with three states may take two clicks to be checked or cleared."""
    key = action.widget.key
    is_on_its_way = before.state[key] != goal.state.get(key) and action.verb == "fill" and effect.key == key
    return is_on_its_way and effect.value == TRISTATE_CYCLE.get(before.text(key))


def _is_typed_so_far(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """Text arrives key by key, and the app may cut, upper-case, complete or clamp each prefix."""
    widget = action.widget
    # A spin box or date may apply each prefix. A text field that applies later does so only on request.
    applies_prefixes = widget.role in (Role.SPIN, Role.DATE)
    if not goal.typed or not (effect.key == widget.key or (effect.key == widget.applied_key and applies_prefixes)):
        return False
    if widget.role == Role.DATE:
        # A date is typed part by part, and each digit makes another date.
        return True
    head, text, tail = goal.typed
    values = {head + text[:length] + tail for length in range(len(text) + 1)}
    if widget.kind == "upper-case entry":
        return str(effect.value).upper() in {value.upper() for value in values}
    values |= {whole for whole in widget.choices for value in values if value and whole.startswith(value)}
    if widget.limits:
        values |= {clamped(widget, value) for value in values if value}
    return effect.value in values | goal.limited


def _is_step_of_a_walk(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """Arrow keys pass every number or item between the old and the new one."""
    widget = action.widget
    is_own = effect.key in (widget.key, widget.applied_key) and widget.key in goal.state
    if not is_own or action.verb not in ("SetValue", "key"):
        return False
    old, new, passed = before.text(widget.key), str(goal.state[widget.key]), str(effect.value)
    if widget.limits and passed.isdigit():
        ends = sorted(int(clamped(widget, end)) for end in (old, new))
        return ends[0] <= int(passed) <= ends[1]
    if {old, new, passed} <= set(widget.choices):
        ends = sorted(map(widget.choices.index, (old, new)))
        return ends[0] <= widget.choices.index(passed) <= ends[1]
    return False


def _selects_own_row(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """A click on a cell or on a node's arrow selects its row. A list may drop the old selection first."""
    widget = action.widget
    if action.verb.startswith("Scroll"):
        return False
    if widget.cell:
        return effect.key == TABLE and effect.value in (widget.cell[0], None)
    return widget.role == Role.CHOICE and effect.key == widget.key and effect.value in (widget.name, None)


def _follows_own_node(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """Nodes and submenus close with their parent, and some trees open them again with it."""
    inner = BY_NAME.get(effect.key.removesuffix(" open"))
    if inner is None or effect.key != inner.open_key or action.widget.name not in inner.behind:
        return False
    return effect.value == goal.state.get(action.widget.open_key)


def _opens_own_popup(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """A menu or list may open if that was asked for, and a field may offer its completions."""
    widget = action.widget
    suggests = widget.role == Role.TEXT and bool(widget.choices or widget.opens) and action.verb != "SetValue"
    return effect.key == POPUP and (suggests or goal.state.get(widget.open_key) is True)


def _closes_own_popup(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """Choosing an item closes the list or the menu that it is in, with all submenus."""
    widget, popup = action.widget, BY_NAME.get(effect.key.removesuffix(" open"))
    if popup is None or effect.key != popup.open_key or popup.role not in (Role.MENU, Role.COMBO):
        return False
    is_choosing = widget.role != Role.MENU and not action.verb.startswith("Scroll")
    return is_choosing and effect.value is False and widget.behind[:1] == (*popup.behind, popup.name)[:1]


def _is_invoked(effect: Event, action: Action, goal: Goal, before: Snapshot) -> bool:
    """Invoke on a row stands for a double click, which activates it."""
    widget = action.widget
    return action.verb == "Invoke" and (effect.key, effect.value) == (f"{widget.key} activated", widget.name)
