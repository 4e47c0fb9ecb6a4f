// Widgets that follow the ARIA Authoring Practices, with their keys.

import { byName, watch } from "./recorder.js";

const clamp = (number, least, greatest) => Math.min(Math.max(number, least), greatest);

/** Runs the handler that is listed for the pressed key, if there is one. */
function onKeys(element, handlersFor) {
  element.addEventListener("keydown", (event) => {
    const handler = handlersFor(event)[event.key];
    if (!handler) return;
    event.preventDefault();
    event.stopPropagation();
    handler();
  });
}

/** The keys that move along a list. `go` gets the item that they lead to. */
function movesIn(items, current, go, [back, forward] = ["ArrowUp", "ArrowDown"]) {
  const to = (place) => () => go(items[clamp(place, 0, items.length - 1)]);
  const place = items.indexOf(current);
  return { [back]: to(place - 1), [forward]: to(place + 1), Home: to(0), End: to(Infinity) };
}

export function toggle(name, attribute) {
  const element = byName(name);
  const log = watch(name, () => element[attribute] === "true");
  element.addEventListener("click", (event) => {
    element[attribute] = element[attribute] !== "true";
    log(event);
  });
  if (element.tagName !== "BUTTON") onKeys(element, () => ({ " ": () => element.click(), Enter: () => element.click() }));
}

export function range(name) {
  const element = byName(name);
  const [least, greatest] = [Number(element.ariaValueMin), Number(element.ariaValueMax)];
  const log = watch(name, () => element.ariaValueNow);
  function set(number, event) {
    const value = clamp(number, least, greatest);
    if (`${value}` === element.ariaValueNow) return;
    element.ariaValueNow = value;
    if (element.role === "spinbutton") element.textContent = value;
    element.style.setProperty("--filled", `${(100 * (value - least)) / (greatest - least)}%`);
    log(event);
  }
  onKeys(element, (event) => {
    const by = (steps) => () => set(Number(element.ariaValueNow) + steps, event);
    const sideways = element.role === "slider" ? { ArrowRight: by(1), ArrowLeft: by(-1) } : {};
    return { ...sideways, ArrowUp: by(1), ArrowDown: by(-1), PageUp: by(5), PageDown: by(-5), Home: by(-Infinity), End: by(Infinity) };
  });
  if (element.role !== "slider") return;
  element.addEventListener("pointerdown", (event) => {
    set(least + Math.round((event.offsetX / element.clientWidth) * (greatest - least)), event);
  });
}

function addOptions(list, names) {
  return names.map((name, place) => {
    const option = Object.assign(document.createElement("li"), { id: `${list.id}-${place}`, textContent: name });
    return list.appendChild(Object.assign(option, { role: "option", ariaSelected: false }));
  });
}

export function listbox(name, names) {
  const list = byName(name);
  const options = addOptions(list, names);
  let selected = null;
  const log = watch(name, () => selected?.textContent ?? null);
  function select(option, event) {
    if (!option || option === selected) return;
    if (selected) selected.ariaSelected = false;
    selected = Object.assign(option, { ariaSelected: true });
    list.setAttribute("aria-activedescendant", option.id);
    option.scrollIntoView({ block: "nearest" });
    log(event);
  }
  list.addEventListener("click", (event) => select(event.target.closest("[role=option]"), event));
  onKeys(list, (event) => movesIn(options, selected, (option) => select(option, event)));
}

export function combobox(name, names) {
  const box = byName(name);
  const list = document.getElementById(box.getAttribute("aria-controls"));
  const options = addOptions(list, names);
  const log = watch(name, () => box.textContent);
  watch(`${name} open`, () => !list.hidden);
  let active = Object.assign(options[0], { ariaSelected: true });
  function highlight(option) {
    active = option;
    box.setAttribute("aria-activedescendant", option.id);
  }
  function show(isOpen) {
    list.hidden = !isOpen;
    box.ariaExpanded = isOpen;
    if (isOpen) highlight(options.find((option) => option.ariaSelected === "true"));
    else box.removeAttribute("aria-activedescendant");
  }
  function choose(chosen, event) {
    for (const option of options) option.ariaSelected = option === chosen;
    box.textContent = chosen.textContent;
    show(false);
    log(event);
  }
  box.addEventListener("click", () => show(list.hidden));
  box.addEventListener("blur", () => show(false));
  list.addEventListener("mousedown", (event) => event.preventDefault());
  for (const option of options) option.addEventListener("click", (event) => choose(option, event));
  onKeys(box, (event) => {
    const [open, accept] = [() => show(true), () => choose(active, event)];
    if (list.hidden) return { ArrowDown: open, ArrowUp: open, Enter: open, " ": open };
    return { ...movesIn(options, active, highlight), Enter: accept, " ": accept, Escape: () => show(false) };
  });
}

export function tabs(name) {
  const all = [...byName(name).children];
  const current = () => all.find((tab) => tab.ariaSelected === "true");
  const log = watch(name, () => current().textContent);
  function select(chosen, event) {
    for (const tab of all) {
      Object.assign(tab, { ariaSelected: tab === chosen, tabIndex: tab === chosen ? 0 : -1 });
      document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
    chosen.focus();
    log(event);
  }
  for (const tab of all) tab.addEventListener("click", (event) => select(tab, event));
  onKeys(byName(name), (event) => movesIn(all, current(), (tab) => select(tab, event), ["ArrowLeft", "ArrowRight"]));
}

export function tree(name, nodes) {
  const root = byName(name);
  const items = () => [...root.querySelectorAll("[role=treeitem]")];
  const logSelection = watch(name, () => items().find((item) => item.ariaSelected === "true")?.ariaLabel ?? null);
  function select(chosen, event) {
    for (const item of items()) Object.assign(item, { ariaSelected: item === chosen, tabIndex: item === chosen ? 0 : -1 });
    chosen.focus();
    logSelection(event);
  }
  function add(parent, [label, children]) {
    const item = parent.appendChild(document.createElement("li"));
    Object.assign(item, { role: "treeitem", ariaLabel: label, ariaSelected: false, tabIndex: items().length ? -1 : 0 });
    item.innerHTML = `<span><i></i>${label}</span>`;
    const group = Object.assign(document.createElement("ul"), { role: "group", hidden: true });
    const isParent = Object.keys(children).length > 0;
    const logExpansion = isParent && watch(`${label} open`, () => !group.hidden);
    function expand(isOpen, event) {
      group.hidden = !isOpen;
      item.ariaExpanded = isOpen;
      logExpansion(event);
    }
    item.addEventListener("click", (event) => {
      event.stopPropagation();
      if (event.target.tagName === "I") expand(group.hidden, event);
      else select(item, event);
    });
    onKeys(item, (event) => {
      const focus = (other) => other?.focus();
      return {
        ...movesIn(items().filter((other) => other.checkVisibility()), item, focus),
        ArrowRight: () => (isParent && group.hidden ? expand(true, event) : focus(group.firstChild)),
        ArrowLeft: () => (group.hidden ? focus(parent.closest("[role=treeitem]")) : expand(false, event)),
        Enter: () => select(item, event),
        " ": () => select(item, event),
      };
    });
    if (!isParent) return;
    item.ariaExpanded = false;
    item.append(group);
    for (const child of Object.entries(children)) add(group, child);
  }
  for (const node of Object.entries(nodes)) add(root, node);
}

export function menubar(bar) {
  const all = [...bar.querySelectorAll("[role^=menuitem]")];
  const openers = all.filter((item) => item.ariaHasPopup);
  const radios = all.filter((item) => item.role === "menuitemradio");
  const menuOf = (item) => item.closest("ul");
  const itemsOf = (menu) => all.filter((item) => menuOf(item) === menu);
  const logTheme = watch("Theme", () => radios.find((radio) => radio.ariaChecked === "true").textContent);
  /** Opens the menus that lead to this one, and closes all others. */
  function show(menu) {
    for (const opener of openers) {
      opener.nextElementSibling.hidden = !opener.nextElementSibling.contains(menu);
      opener.ariaExpanded = !opener.nextElementSibling.hidden;
    }
  }
  function clickHandlerOf(item) {
    const name = item.textContent;
    if (item.ariaHasPopup) {
      watch(`${name} open`, () => item.ariaExpanded === "true");
      return () => show(item.ariaExpanded === "true" ? menuOf(item) : item.nextElementSibling);
    }
    const isRadio = radios.includes(item);
    const log = isRadio ? logTheme : watch(name, () => item.ariaChecked && item.ariaChecked === "true");
    return (event) => {
      if (isRadio) for (const radio of radios) radio.ariaChecked = radio === item;
      else if (item.ariaChecked) item.ariaChecked = item.ariaChecked !== "true";
      show(null);
      log(event);
    };
  }
  for (const item of all) {
    const menu = menuOf(item);
    function enter() {
      show(item.nextElementSibling);
      itemsOf(item.nextElementSibling)[0].focus();
    }
    function leave() {
      const opener = item.ariaExpanded === "true" || menu === bar ? item : menu.previousElementSibling;
      opener.focus();
      show(menuOf(opener));
    }
    const choose = item.ariaHasPopup ? enter : () => item.click();
    const common = { Enter: choose, " ": choose, Escape: leave };
    const moves = (keys) => movesIn(itemsOf(menu), item, (other) => other.focus(), keys);
    item.addEventListener("click", clickHandlerOf(item));
    onKeys(item, () =>
      menu === bar
        ? { ...common, ...moves(["ArrowLeft", "ArrowRight"]), ArrowDown: enter }
        : { ...common, ...moves(), ArrowLeft: leave, ArrowRight: item.ariaHasPopup && enter },
    );
  }
  document.addEventListener("pointerdown", (event) => bar.contains(event.target) || show(null));
  document.addEventListener("keydown", (event) => event.key === "Escape" && show(null));
}
