// What the panes share. The part that says where the person is looking lives in the address, so a reload keeps it.

import { Observed, derive, watch } from "./parts/observed.js";

/**
 * @typedef {object} Desktop
 * @property {string} name
 * @property {string} kind
 * @property {string} state
 * @property {string} [cause]
 * @property {boolean} input_allowed
 * @property {boolean} [held_by_user]
 * @property {{ task_id: string, idle_ms: number, in_flight: number } | null} [owner]
 */

/** @returns {Observed<string | null>} */
const maybeText = () => new Observed(/** @type {string | null} */ (null));

export const connection = new Observed(/** @type {"connecting" | "up" | "down" | "denied"} */ ("connecting"));
export const isReadOnly = new Observed(false);
export const desktops = new Observed(/** @type {Desktop[] | null} */ (null));
/** Which changes of power each kind of desktop allows: "none", "on_off" or "full". */
export const powerByKind = new Observed(/** @type {Record<string, string> | null} */ (null));
export const place = { vm: maybeText(), window: maybeText(), view: maybeText(), node: maybeText() };

export const isSeen = new Observed(!document.hidden);
document.addEventListener("visibilitychange", () => isSeen.set(!document.hidden));

/** Whether it is worth asking the server anything. */
export const isActive = derive([connection, isSeen], () => connection.value === "up" && isSeen.value);
export const desktop = derive([desktops, place.vm], () => desktops.value?.find(({ name }) => name === place.vm.value));
export const isRunning = derive([desktop], () => desktop.value?.state === "running");

/** Why the person cannot change what runs on the desktop, if they cannot. */
export const cannotOperate = derive([desktop, isReadOnly], () => {
  if (isReadOnly.value) return "This server is read-only.";
  return desktop.value?.input_allowed === false ? "The server was started without --allow-input." : null;
});

/** The window and node that were last chosen on each desktop. */
const visited = /** @type {Map<string | null, (string | null)[]>} */ (new Map());

/** @param {string} name */
export function goTo(name) {
  if (name === place.vm.value) return;
  visited.set(place.vm.value, [place.window.value, place.node.value]);
  const [handle, key] = visited.get(name) ?? [null, null];
  place.node.set(null);
  place.vm.set(name);
  place.window.set(handle);
  place.node.set(key);
}

/** @param {(token: string) => void} useToken Given the one in the address, which then leaves the address. */
export function followAddress(useToken) {
  function write() {
    const parts = Object.entries(place).flatMap(([name, { value }]) => (value === null ? [] : [[name, value]]));
    history.replaceState(null, "", `#${new URLSearchParams(parts)}`);
  }
  function read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const token = given.get("token");
    if (token) useToken(token);
    if (given.has("vm")) for (const [name, part] of Object.entries(place)) part.set(given.get(name));
    write();
  }
  read();
  window.addEventListener("hashchange", read);
  // Browsers refuse a flood of changes to the address, such as a held arrow key would make.
  let timer = 0;
  watch(Object.values(place), () => {
    clearTimeout(timer);
    timer = setTimeout(write, 100);
  });
}
