// The chosen desktop's checkpoints.

import { onCall } from "../activity/feed.js";
import { isShown } from "../layout.js";
import { byId, make, setNote } from "../parts/dom.js";
import { dayAndTime, readable } from "../parts/format.js";
import { ask, complain, explain, labelled, notify } from "../parts/messages.js";
import { Observed, watch } from "../parts/observed.js";
import { Outline } from "../parts/outline.js";
import { repeat, sparingly } from "../parts/repeat.js";
import { call, isRefusal } from "../server.js";
import { isActive, isReadOnly, place } from "../state.js";
import { change } from "./hold.js";

/**
 * @typedef {object} Checkpoint
 * @property {string} key
 * @property {string} id
 * @property {string} name
 * @property {string | null} label
 * @property {string} type
 * @property {string | null} parent
 * @property {string[]} children
 * @property {boolean} current
 * @property {boolean} holds_memory
 * @property {string | null} created_at
 */

/** Null where the desktop has none to offer. */
const all = new Observed(/** @type {Map<string, Checkpoint> | null} */ (null));
const note = byId("checkpoints-note");

/** @param {Checkpoint} checkpoint */
const titleOf = ({ label, name }) => readable(label || name);

/** @param {Checkpoint} checkpoint */
function describe(checkpoint) {
  const { created_at, holds_memory, type, current } = checkpoint;
  const facts = [dayAndTime(created_at ?? ""), holds_memory && "memory", type === "temp" && "temporary"];
  const title = make("span", { className: "title", title: titleOf(checkpoint) }, make("span", {}, titleOf(checkpoint)));
  if (current) title.append(make("span", { className: "tag", title: "The desktop goes on from this one" }, "current"));
  return [
    make(
      "span",
      { className: "lines" },
      title,
      make("span", { className: "muted" }, facts.filter(Boolean).join(" · ")),
    ),
  ];
}

/** @param {string} key */
function parent(key) {
  const above = all.value?.get(key)?.parent;
  return above && all.value?.has(above) ? above : null;
}

/** @param {string | null} key */
const children = (key) => [...(all.value?.keys() ?? [])].filter((other) => parent(other) === key);

const outline = new Outline(
  byId("checkpoint-tree"),
  { children, parent, item: (key) => all.value?.get(key) },
  { height: 42, indent: 10, describe },
);

/** @param {AbortSignal} signal */
async function list(signal) {
  try {
    /** @type {{ checkpoints: Checkpoint[], kept_as?: string }} */
    const { checkpoints, kept_as } = await call("vm_checkpoints", { vm: place.vm.value }, signal);
    all.set(new Map(checkpoints.map((checkpoint) => [checkpoint.id, { ...checkpoint, key: checkpoint.id }])));
    const fate = kept_as ? `When its server ends, this sandbox stays as ${kept_as}.` : null;
    setNote(note, checkpoints.length ? fate : "None yet. A checkpoint is a state to come back to.");
  } catch (error) {
    signal.throwIfAborted();
    if (isRefusal(error, "disconnected")) return;
    all.set(null);
    setNote(note, explain(error));
  }
}

watch([place.vm], () => {
  all.set(null);
  outline.selected.set(null);
  setNote(note, place.vm.value && "Loading…");
});
const isWanted = () => isActive.value && isShown.sidebar.value && place.vm.value;
const refresh = repeat([place.vm, isActive, isShown.sidebar], isWanted, list, sparingly(10_000));
onCall(({ tool, read_only }) => !read_only && /checkpoint|restore|end_turn/.test(tool) && refresh());

/**
 * @param {string} vm
 * @param {string} tool
 * @param {object} given
 */
async function act(vm, tool, given) {
  const answer = await change(tool, { vm, ...given }).finally(refresh);
  if (answer.warning) notify(answer.warning, true);
  return answer;
}

/** @param {string} vm */
function create(vm) {
  const label = make("input", { maxLength: 64, placeholder: "The time, if left empty", autocomplete: "off" });
  async function work() {
    const { id } = await act(vm, "vm_checkpoint", { label: label.value.trim() || undefined, keep: true });
    if (vm === place.vm.value) outline.selected.set(id);
  }
  void ask({ title: `New checkpoint of ${vm}`, content: [labelled("Label", label)], confirm: "Create", work });
}

/** @type {Record<string, (vm: string, checkpoint: Checkpoint) => void>} */
const ACTIONS = {
  restore(vm, checkpoint) {
    const saves = make("input", { type: "checkbox" });
    const loss = `All that happened on ${vm} since then is lost${checkpoint.holds_memory ? "" : ", and its apps end"}.`;
    const content = [make("p", {}, loss), labelled("Keep the present state as a checkpoint first", saves)];
    async function work() {
      await act(vm, "vm_restore", { id: checkpoint.id, save_current: saves.checked });
      notify(`Restored “${titleOf(checkpoint)}”.`);
    }
    void ask({ title: `Restore “${titleOf(checkpoint)}”?`, content, confirm: "Restore", isDestructive: true, work });
  },
  keep(vm, { id }) {
    act(vm, "vm_checkpoint_keep", { id }).then(() => outline.element.focus(), complain);
  },
  delete(vm, checkpoint) {
    const content = [make("p", {}, "The desktop and its other checkpoints stay as they are.")];
    const work = () => act(vm, "vm_checkpoint_delete", { id: checkpoint.id });
    void ask({ title: `Delete “${titleOf(checkpoint)}”?`, content, confirm: "Delete", isDestructive: true, work });
  },
};

/** @param {string} name */
const button = (name) => byId(`checkpoint-${name}`, HTMLButtonElement);
button("new").onclick = () => place.vm.value && create(place.vm.value);
for (const [name, action] of Object.entries(ACTIONS)) {
  button(name).onclick = () => place.vm.value && outline.current && action(place.vm.value, outline.current);
}
outline.element.addEventListener("keydown", (event) => {
  const name = { Enter: "restore", Delete: "delete" }[event.key];
  if (!name) return;
  event.preventDefault();
  button(name).click();
});

watch([all], () => outline.refresh());
watch([all, outline.selected, isReadOnly], () => {
  const chosen = isReadOnly.value ? undefined : outline.current;
  outline.element.hidden = !all.value?.size;
  byId("checkpoint-actions").hidden = !all.value?.size || isReadOnly.value;
  button("new").disabled = !all.value || isReadOnly.value;
  button("restore").disabled = button("delete").disabled = !chosen;
  button("keep").disabled = chosen?.type !== "temp";
});
