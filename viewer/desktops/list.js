// The desktops, each with its state and who has it.

import { arrange, byId, make, setText } from "../parts/dom.js";
import { duration } from "../parts/format.js";
import { watch } from "../parts/observed.js";
import { desktops, goTo, place } from "../state.js";

/** @import { Desktop } from "../state.js" */

/** @param {string} name */
function entry(name) {
  const [state, standing] = [make("span", { className: "muted" }), make("span", { className: "standing" })];
  const title = make("span", { className: "title" }, make("span", { className: "dot" }), make("strong", {}, name));
  const button = make("button", { className: "desktop", onclick: () => goTo(name) }, title, state, standing);
  return { item: make("li", {}, button), button, state, standing };
}

/** @param {Desktop} desktop */
function standingOf({ held_by_user, owner, cause }) {
  if (held_by_user) return "Taken over";
  if (!owner) return cause ?? "";
  const idle = duration(Math.max(1000, owner.idle_ms)).replace(/\.\d/, "");
  return `${owner.in_flight ? "Working" : `Idle ${idle}`} · task ${owner.task_id}`;
}

/** @type {Map<string, ReturnType<typeof entry>>} */
let entries = new Map();

watch([desktops, place.vm], () => {
  const earlier = entries;
  entries = new Map();
  const items = (desktops.value ?? []).map((desktop) => {
    const shown = earlier.get(desktop.name) ?? entry(desktop.name);
    entries.set(desktop.name, shown);
    shown.button.ariaCurrent = desktop.name === place.vm.value ? "true" : null;
    Object.assign(shown.button.dataset, { state: desktop.state, held: desktop.held_by_user });
    setText(shown.state, `${desktop.kind} · ${desktop.state}`);
    setText(shown.standing, standingOf(desktop));
    shown.standing.title = shown.standing.textContent ?? "";
    return shown.item;
  });
  arrange(byId("desktops"), items);
});
