// The list of calls.

import { byId, make, setNote } from "../parts/dom.js";
import { clock, duration, readable } from "../parts/format.js";
import { List } from "../parts/list.js";
import { watch } from "../parts/observed.js";
import { TASK } from "../server.js";
import { place } from "../state.js";
import { showDetails, verdictTag } from "./details.js";
import { offerEvidence } from "./evidence.js";
import { calls, run } from "./feed.js";

/** @import { Call } from "./feed.js" */

const [everywhere, changesOnly] = ["all-desktops", "changes-only"].map((id) => byId(id, HTMLInputElement));

/**
 * A call that ran keeps its arguments beside its trouble, such as its app's crash.
 * @param {Call} call
 */
function summaryOf({ verdict, trouble, gist }) {
  if (!trouble) return gist;
  return verdict === "error" ? trouble : `${trouble} · ${gist}`;
}

/**
 * @param {Call} call
 * @param {HTMLElement} row
 */
function draw(call, row) {
  row.classList.toggle("step", call.is_step);
  row.replaceChildren(
    make("span", { className: "time muted" }, clock(call.started_at)),
    verdictTag(call),
    make("span", { className: "where muted" }, call.vm ?? ""),
    make("span", { className: "tool" }, call.tool),
    ...(call.task_id === TASK ? [make("span", { className: "tag" }, "you")] : []),
    make("span", { className: "gist muted" }, readable(summaryOf(call))),
    make(
      "span",
      { className: "took muted" },
      ["running", "unknown"].includes(call.verdict) ? "" : duration(call.elapsed_ms),
    ),
  );
}

/** @type {List<Call>} */
const list = new List(byId("calls"), { height: 26, role: "option", draw, followsEnd: true });

/** @param {Call} call */
const isListed = ({ vm, read_only }) =>
  (everywhere.checked || vm === null || vm === place.vm.value) && !(changesOnly.checked && read_only);

function show() {
  const listed = calls.value?.filter(isListed) ?? [];
  const emptiness = calls.value?.length ? "No calls match." : "No calls yet. Each one that an agent makes shows here.";
  setNote(byId("calls-note"), listed.length ? null : calls.value ? emptiness : "Loading…");
  list.element.hidden = !listed.length;
  list.element.classList.toggle("everywhere", everywhere.checked);
  list.show(listed);
  showDetails(list.current);
}

everywhere.onchange = changesOnly.onchange = show;
watch([calls, place.vm], show);
watch([list.selected], () => showDetails(list.current));

function closeDetails() {
  list.selected.set(null);
  list.element.focus();
}
byId("latest").onclick = () => {
  list.element.scrollTop = list.element.scrollHeight;
  list.element.focus();
};
watch([list.isAtEnd], () => (byId("latest").hidden = list.isAtEnd.value));
byId("call-close").onclick = closeDetails;
byId("activity").addEventListener("keydown", ({ key }) => key === "Escape" && closeDetails());

/** @param {Call | undefined} call */
const hasEvidence = (call) => Boolean(call?.vm && call.task_id && call.run === run.value);

watch([calls, place.vm, list.selected], () => {
  const ofAnAgent = list.items.findLast((call) => hasEvidence(call) && call.task_id !== TASK);
  offerEvidence(hasEvidence(list.current) ? list.current : (ofAnAgent ?? list.items.findLast(hasEvidence)));
});
