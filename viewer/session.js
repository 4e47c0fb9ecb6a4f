// Whether the server is there and takes the token, and which desktops it has.

import { byId, setNote, setText } from "./parts/dom.js";
import { explain } from "./parts/messages.js";
import { watch } from "./parts/observed.js";
import { repeat, sparingly } from "./parts/repeat.js";
import { call, isRefusal, request, token } from "./server.js";
import { connection, desktops, followAddress, goTo, isSeen, place, powerByKind } from "./state.js";

/** @import { Desktop } from "./state.js" */

const RETRY_MS = 500;
/** What a header can carry. */
const TOKEN_FORM = /^[ -~]+$/;
const field = byId("token", HTMLInputElement);

/** @param {string} given A token, or an address that holds one. */
function useToken(given) {
  const bare = new URLSearchParams(given.split("#")[1]).get("token") ?? given;
  token.set(TOKEN_FORM.test(bare) ? bare : "?");
}

/** @param {Desktop[]} all */
function mostInteresting(all) {
  const others = all.filter(({ kind }) => kind !== "local");
  const busy = all.find(({ owner, held_by_user }) => owner || held_by_user);
  return busy ?? others.find(({ state }) => state === "running") ?? others[0] ?? all[0];
}

/** @param {AbortSignal} signal */
async function listDesktops(signal) {
  if (!token.value) return connection.set("denied");
  try {
    if (!powerByKind.value) powerByKind.set(JSON.parse(await (await request("/viewer/power", { signal })).text()));
    const { vms } = await call("vm_list", {}, signal);
    desktops.set(vms);
    if (place.vm.value === null && vms.length) goTo(mostInteresting(vms).name);
    setNote(byId("desktops-note"), vms.length ? null : "This server has no desktops.");
  } catch (error) {
    signal.throwIfAborted();
    if (!isRefusal(error, "disconnected")) setNote(byId("desktops-note"), explain(error));
  }
}

followAddress(useToken);
export const refreshDesktops = repeat(
  [token, isSeen],
  () => isSeen.value,
  listDesktops,
  (tookMs) => (connection.value === "down" ? RETRY_MS : sparingly(2000)(tookMs)),
);

byId("sign-in-form").onsubmit = (event) => {
  event.preventDefault();
  useToken(field.value.trim());
};

watch([connection, token], () => {
  const now = connection.value;
  const [wasDenied, isDenied] = [!byId("sign-in").hidden, now === "denied"];
  document.body.dataset.connection = now;
  byId("sign-in").hidden = !isDenied;
  byId("app").hidden = isDenied;
  setNote(byId("sign-in-note"), token.value && "The server does not take that token.");
  setText(
    byId("offline"),
    now === "down" ? "Disconnected. This is the last view; it goes on when the server is back." : "",
  );
  if (isDenied && !wasDenied) field.focus();
  if (!isDenied) field.value = "";
});
