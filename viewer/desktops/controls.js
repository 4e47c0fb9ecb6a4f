// The chosen desktop's name, power buttons and take-over switch.

import { byId, make, setText } from "../parts/dom.js";
import { ask, complain, notify } from "../parts/messages.js";
import { Observed, watch } from "../parts/observed.js";
import { connection, desktop, isReadOnly, place, powerByKind } from "../state.js";
import { change, setHeld } from "./hold.js";

const DOUBLE_PRESS_MS = 600;
const POWER = [
  { tool: "vm_start", label: "Start", needs: ["on_off", "full"], from: ["off", "saved", "paused", "unknown"] },
  { tool: "vm_pause", label: "Pause", needs: ["full"], from: ["running"] },
  { tool: "vm_save", label: "Save", needs: ["full"], from: ["running", "paused"] },
  { tool: "vm_shutdown", label: "Shut down", needs: ["full"], from: ["running"] },
  {
    tool: "vm_turn_off",
    label: "Turn off",
    needs: ["on_off", "full"],
    from: ["running", "paused", "saved", "unknown"],
    warning: "Its apps end at once, and what they have not saved is lost.",
  },
];

/** Each a tool's name and a desktop's. */
const underWay = new Observed(/** @type {string[]} */ ([]));

/**
 * @param {(typeof POWER)[number]} action
 * @param {string} vm
 */
async function press({ tool, label, warning }, vm) {
  const mark = `${tool} ${vm}`;
  if (underWay.value.includes(mark)) return;
  const content = [make("p", {}, warning ?? "")];
  if (warning && !(await ask({ title: `${label} ${vm}?`, content, confirm: label, isDestructive: true }))) return;
  underWay.set([...underWay.value, mark]);
  await change(tool, { vm }).then(({ warning }) => warning && notify(warning, true), complain);
  underWay.set(underWay.value.filter((other) => other !== mark));
}

for (const action of POWER) {
  const button = byId("power").appendChild(make("button", {}, action.label));
  button.onclick = () => desktop.value && button.ariaDisabled !== "true" && press(action, desktop.value.name);
  watch([desktop, underWay, connection, isReadOnly], () => {
    const { name = "", kind = "", state = "" } = desktop.value ?? {};
    button.hidden = isReadOnly.value || !action.needs.includes(powerByKind.value?.[kind] ?? "none");
    // Not `disabled`, which would drop the focus as soon as the press has worked.
    button.ariaDisabled = String(!action.from.includes(state) || connection.value !== "up");
    button.ariaBusy = underWay.value.includes(`${action.tool} ${name}`) ? "true" : null;
  });
}

const hold = byId("hold", HTMLButtonElement);
let takenAt = -Infinity;
hold.addEventListener("click", ({ timeStamp, detail }) => {
  const takes = !desktop.value?.held_by_user;
  if (takes) takenAt = timeStamp;
  // Neither a second hit in a hurry nor a space that is typed next means to hand the desktop back.
  const handsBack = !takes && detail < 2 && timeStamp - takenAt > DOUBLE_PRESS_MS;
  if (!handsBack) byId("stage").focus();
  if (desktop.value && (takes || handsBack)) setHeld(desktop.value.name, takes).catch(complain);
});

watch([desktop, place.vm], () => {
  const isHeld = Boolean(desktop.value?.held_by_user);
  document.title = [isHeld && "Taken over", place.vm.value, "deskglove"].filter(Boolean).join(" · ");
  document.body.dataset.held = String(isHeld);
  setText(byId("desktop-name"), place.vm.value ?? "");
  setText(byId("hold-label"), isHeld ? "Hand back" : "Take over");
  hold.title = isHeld
    ? "Let agents change this desktop again"
    : "Stop the agent, and use the mouse and keyboard yourself";
  hold.disabled = !desktop.value;
});
