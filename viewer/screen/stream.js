// The live picture.

import { byId, setNote, setText } from "../parts/dom.js";
import { sentence } from "../parts/format.js";
import { Observed, derive, watch } from "../parts/observed.js";
import { height, width } from "../parts/rect.js";
import { repeat } from "../parts/repeat.js";
import { Refusal, listen } from "../server.js";
import { refreshDesktops } from "../session.js";
import { connection, desktop, desktops, isActive, isReadOnly, place } from "../state.js";
import { outbox } from "./input.js";
import { screen } from "./stage.js";

/** @import { Rect } from "../parts/rect.js" */

const RETRY_MS = 1000;
const canvas = byId("picture", HTMLCanvasElement);
const problem = new Observed(/** @type {string | null} */ (null));

/**
 * @param {ArrayBuffer} message The length of a JSON head, the head, and a PNG for each of its pieces.
 * @param {AbortSignal} signal
 */
async function paint(message, signal) {
  let offset = 4 + new DataView(message).getUint32(0, true);
  /** @type {{ screen: Rect, pieces: { rect: Rect, bytes: number }[] }} */
  const { screen: whole, pieces } = JSON.parse(new TextDecoder().decode(message.slice(4, offset)));
  const pictures = await Promise.all(
    pieces.map(({ bytes }) => createImageBitmap(new Blob([message.slice(offset, (offset += bytes))]))),
  );
  if (signal.aborted) return;
  if (JSON.stringify(whole) !== JSON.stringify(screen.value)) {
    [canvas.width, canvas.height] = [width(whole), height(whole)];
    screen.set(whole);
  }
  pictures.forEach((picture, at) => {
    canvas.getContext("2d")?.drawImage(picture, pieces[at].rect.left - whole.left, pieces[at].rect.top - whole.top);
    picture.close();
  });
}

/** @param {AbortSignal} signal */
async function receive(signal) {
  const path = `/viewer/screen?${new URLSearchParams({ vm: place.vm.value ?? "" })}`;
  outbox.connect(null);
  await listen(path, signal, (message, socket) => {
    if (message instanceof ArrayBuffer) {
      paint(message, signal).then(
        () => signal.aborted || socket.send('"drawn"'),
        () => socket.close(),
      );
    } else if (message.type === "steered") {
      outbox.settle(message.error);
    } else {
      outbox.connect(socket);
      problem.set(message.error ? new Refusal(message.error).message : null);
      setNote(byId("console-note"), message.console && `Console. ${sentence(message.console)}`);
      refreshDesktops();
    }
  });
  if (signal.aborted) return;
  outbox.connect(null);
  refreshDesktops();
}

// A long text goes on being typed while the person looks at another tab.
const isWanted = derive(
  [desktop, isActive, outbox.isBusy],
  () => Boolean(desktop.value) && (isActive.value || outbox.isBusy.value),
);
watch([place.vm], () => {
  screen.set(null);
  problem.set(null);
  setNote(byId("console-note"), null);
});
repeat(
  [place.vm, isWanted],
  () => isWanted.value,
  receive,
  () => RETRY_MS,
);

/** @returns {string[]} A heading and an explanation, if the picture is not live. */
function obstacle() {
  if (!desktops.value) return [connection.value === "down" ? "The server does not answer" : "Connecting…"];
  if (!desktop.value) {
    return place.vm.value ? [`There is no desktop “${place.vm.value}”`, "Choose one from the list."] : ["No desktop"];
  }
  const { name, state } = desktop.value;
  if (problem.value && ["off", "saved", "paused"].includes(state)) {
    return [`${name} is ${state}`, isReadOnly.value ? "" : "Its screen shows here once you or an agent start it."];
  }
  if (problem.value) return ["No picture", problem.value];
  return screen.value ? [] : ["Loading the screen…"];
}

watch([desktops, desktop, problem, screen, connection], () => {
  const [heading, explanation] = obstacle();
  byId("screen-cover").hidden = !heading;
  setText(byId("screen-cover-heading"), heading ?? "");
  setText(byId("screen-cover-text"), explanation ?? "");
  byId("screen-size").hidden = Boolean(heading);
});
