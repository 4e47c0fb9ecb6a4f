// Follows the desktop's windows, and the tree of the chosen one.

import { isShown } from "../layout.js";
import { sentence } from "../parts/format.js";
import { explain } from "../parts/messages.js";
import { Observed, derive, watch } from "../parts/observed.js";
import { repeat, sleep, sparingly } from "../parts/repeat.js";
import { call, isRefusal } from "../server.js";
import { isActive, isRunning, place } from "../state.js";
import { Tree } from "./tree.js";

/** @import { Rect } from "../parts/rect.js" */
/** @import { TreeEvent } from "./tree.js" */

/** @typedef {{ handle: number, title: string, process: string, kind: string, rect: Rect, minimized: boolean }} AppWindow */

const WAIT_MS = 20_000;
const MAX_CHARS = 4_000_000;
const [PAUSE_MS, RETRY_MS] = [50, 2000];

/** Topmost first. */
export const windows = new Observed(/** @type {AppWindow[] | null} */ (null));
export const windowsProblem = new Observed("");
export const tree = new Tree();
/** Rises with each change of `tree`. */
export const revision = new Observed(0);
export const phase = new Observed(/** @type {"loading" | "live" | "failed" | "closed"} */ ("loading"));
/** What is wrong with the tree, one sentence to a line. */
export const warnings = new Observed("");
export const options = { raw: new Observed(false), offscreen: new Observed(false), attributes: new Observed(false), ocr: new Observed(false) };
export const view = derive([place.view], () => (place.view.value === "visual" ? "visual" : "accessibility"));
export const isWanted = derive(
  [isActive, isRunning, isShown.inspector],
  () => isActive.value && isRunning.value && isShown.inspector.value,
);

/** The arguments that name the chosen window. */
export const chosenWindow = () => ({ vm: place.vm.value ?? "", handle: Number(place.window.value) });

/** @param {number} handle */
export function chooseWindow(handle) {
  // A menu that opens again has the handle that it had.
  if (String(handle) === place.window.value && phase.value === "live") return;
  place.node.set(null);
  place.window.set(null);
  place.window.set(String(handle));
}

/**
 * A VM without an agent still has its console, whose text can be inspected.
 * @param {AbortSignal} signal
 */
async function listConsole(signal) {
  const seen = await call("vm_observe", { vm: place.vm.value, screenshot: false }, signal).catch(() => null);
  signal.throwIfAborted();
  if (!seen?.console) return false;
  windowsProblem.set("");
  windows.set([seen.window]);
  return true;
}

/** @param {AbortSignal} signal */
export async function listWindows(signal) {
  try {
    const listed = await call("vm_windows", { vm: place.vm.value, max_chars: MAX_CHARS }, signal);
    windowsProblem.set("");
    windows.set(listed.windows.filter((/** @type {AppWindow} */ { kind }) => kind !== "tooltip"));
  } catch (error) {
    signal.throwIfAborted();
    if (isRefusal(error, "agent_required") && (await listConsole(signal))) return;
    if (!isRefusal(error, "disconnected")) windowsProblem.set(explain(error));
  }
}

watch([place.vm, isRunning], () => windows.set(null));
export const refreshWindows = repeat([place.vm, isWanted], () => isWanted.value, listWindows, sparingly(1500));

/** @type {string | undefined} */
let cursor;

/**
 * Gathers all parts of one answer, so that half a tree is never shown.
 * @param {AbortSignal} signal
 */
async function readChanges(signal) {
  const { raw, offscreen, attributes, ocr } = options;
  const lens = view.value === "visual" ? { fast: !attributes.value } : { raw: raw.value };
  const given = { ...chosenWindow(), ...lens, ...(ocr.value && { ocr: true }), view: view.value, offscreen: offscreen.value, max_chars: MAX_CHARS };
  let answer = await call(
    "vm_tree_changes",
    { ...given, cursor, wait_ms: phase.value === "live" ? WAIT_MS : 0 },
    signal,
  );
  /** @type {{ snapshot: boolean, events: TreeEvent[] }} */
  let { snapshot, events } = answer;
  while (answer.truncated) {
    answer = await call("vm_tree_changes", { ...given, cursor: answer.cursor }, signal);
    events = answer.snapshot ? answer.events : events.concat(answer.events);
    snapshot ||= answer.snapshot;
  }
  return { ...answer, snapshot, events };
}

/** @param {AbortSignal} signal */
async function follow(signal) {
  let answer;
  try {
    answer = await readChanges(signal);
  } catch (error) {
    signal.throwIfAborted();
    if (isRefusal(error, "no_window")) forget("closed");
    else if (!isRefusal(error, "disconnected")) {
      warnings.set(explain(error));
      phase.set("failed");
    }
    return sleep(RETRY_MS, signal);
  }
  cursor = answer.cursor;
  if (answer.snapshot) tree.clear();
  for (const event of answer.events) tree.apply(event);
  if (answer.snapshot || answer.events.length) revision.set(revision.value + 1);
  /** @type {{ provider: string, reason: string }[]} */
  const failures = answer.provider_errors ?? [];
  const gaps = answer.incomplete_because ? [`The tree is incomplete: ${answer.incomplete_because}`] : [];
  warnings.set(
    [...failures.map(({ provider, reason }) => `The provider ${provider} failed: ${reason}`), ...gaps]
      .map(sentence)
      .join("\n"),
  );
  phase.set("live");
}

/** @param {typeof phase.value} because */
function forget(because) {
  cursor = undefined;
  tree.clear();
  warnings.set("");
  phase.set(because);
  revision.set(revision.value + 1);
}

const subject = [place.vm, place.window, view, isRunning];
watch(subject, () => forget("loading"));
watch(Object.values(options), () => (cursor = undefined));
repeat(
  [...subject, ...Object.values(options), isWanted],
  () => isWanted.value && place.window.value,
  follow,
  () => PAUSE_MS,
);
