// All that is kept of one call.

import { byId, make, setNote, setText, showFacts } from "../parts/dom.js";
import { clock, duration } from "../parts/format.js";
import { ask, explain } from "../parts/messages.js";
import { drawMark } from "../screen/marks.js";
import { request } from "../server.js";
import { connection, place } from "../state.js";
import { run } from "./feed.js";

/** @import { Call } from "./feed.js" */

const MAX_SHOWN_CHARS = 100_000;
/** @type {Record<string, string>} */
const MEANINGS = {
  running: "It has not ended yet.",
  verified: "The result was read back, and is as asked.",
  done: "It ended without an error, and had nothing to verify.",
  unverified: "It was sent, and nothing could tell whether it worked.",
  failed: "It ran, and did not have the wanted result.",
  error: "It was refused, or broke off.",
  cancelled: "Its caller cancelled it.",
  unknown: "The server ended while it ran.",
};

const [image, enlarge] = [byId("call-image", HTMLImageElement), byId("call-screenshot")];
/** @type {Call | undefined} */
let shown;
let shownAs = "";
let loading = new AbortController();

/** @param {Call} call */
export function verdictTag({ verdict }) {
  const tag = make("span", { className: "verdict" }, verdict);
  tag.dataset.verdict = verdict;
  return tag;
}

/**
 * @param {string} id
 * @param {unknown} json
 */
function showJson(id, json) {
  const text = json ? JSON.stringify(json, null, 2) : "";
  byId(`${id}-part`).hidden = !text;
  setText(
    byId(id),
    text.length > MAX_SHOWN_CHARS ? `${text.slice(0, MAX_SHOWN_CHARS)}\n… The evidence has the rest.` : text,
  );
}

/**
 * Shows what the app itself has told: its crash, its output and the errors of its pages.
 * @param {{title: string, text: string}[]} statements
 */
function showStatements(statements) {
  const parts = statements.flatMap(({ title, text }) => [make("h4", {}, title), make("pre", {}, text.trim())]);
  byId("call-statements").replaceChildren(...parts);
}

/**
 * @param {Call} call
 * @param {AbortSignal} signal
 */
async function load({ id, has_screenshot }, signal) {
  const kept = JSON.parse(await (await request(`/viewer/calls/${id}`, { signal })).text());
  signal.throwIfAborted();
  showJson("call-arguments", kept.arguments);
  showJson("call-result", kept.result);
  showStatements(kept.statements);
  setNote(byId("call-note"), null);
  if (!has_screenshot) return;
  const png = await request(`/viewer/calls/${id}/screenshot`, { signal });
  signal.throwIfAborted();
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(png);
  enlarge.hidden = false;
}

/** @param {Call | undefined} call */
export function showDetails(call) {
  const now = JSON.stringify([call, place.vm.value, connection.value === "up" && run.value]);
  if (now === shownAs || (connection.value !== "up" && call && call === shown)) return;
  [shown, shownAs] = [call, now];
  loading.abort();
  loading = new AbortController();
  byId("call").hidden = !call;
  byId("chosen-mark").replaceChildren(...(call?.mark && call.vm === place.vm.value ? [drawMark(call)] : []));
  if (!call) return;
  byId("call-title").replaceChildren(call.tool, verdictTag(call));
  const took = ["running", "unknown"].includes(call.verdict) ? "" : `, for ${duration(call.elapsed_ms)}`;
  showFacts(byId("call-facts"), [
    ["Outcome", MEANINGS[call.verdict]],
    ["Cause", call.trouble],
    ["Task", call.task_id],
    ["Time", clock(call.started_at) + took],
  ]);
  enlarge.hidden = true;
  showStatements([]);
  for (const id of ["call-arguments", "call-result"]) showJson(id, null);
  const [note, { signal }] = [byId("call-note"), loading];
  if (call.run !== run.value) return setNote(note, "The rest was kept by a server that has ended.");
  setNote(note, "Loading…");
  load(call, signal).catch((error) => signal.aborted || setNote(note, explain(error)));
}

enlarge.onclick = () =>
  ask({ title: `Screenshot of ${shown?.tool}`, content: [make("img", { src: image.src, alt: image.alt })] });
