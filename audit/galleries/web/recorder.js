// The page's log and state, which it posts to the server on request.

const events = [];
const readers = new Map();
const elements = new Map();

/** The element whose id is the name in lower case, with hyphens. */
export const byName = (name) => document.getElementById(name.toLowerCase().replace(" ", "-"));

/** Adds a key to the state, and returns a handler that logs its event with the key's value. */
export function watch(key, read = () => null) {
  readers.set(key, read);
  if (byName(key)) elements.set(key, byName(key));
  return (event) => events.push([key, event.type, read()]);
}

/** Like `watch`, for a field whose value the app takes over only when the handler runs. */
export function applied(name) {
  const field = byName(name);
  let taken = field.value;
  watch(name, () => field.value);
  const log = watch(`${name} applied`, () => taken);
  return (event) => {
    if (field.value === taken) return;
    taken = field.value;
    log(event);
  };
}

const codePoints = (text) => [...text].length;

function selectionOf(field) {
  if (field?.isContentEditable && getSelection().rangeCount) {
    const selected = getSelection().getRangeAt(0);
    const head = new Range();
    head.setStart(field, 0);
    head.setEnd(selected.startContainer, selected.startOffset);
    return [codePoints(`${head}`), codePoints(`${head}${selected}`)];
  }
  if (typeof field?.selectionStart !== "number") return null;
  return [field.selectionStart, field.selectionEnd].map((end) => codePoints(field.value.slice(0, end)));
}

function viewportOf(pane) {
  return [pane.scrollTop, pane.scrollTop + pane.clientHeight].map((end) => end / pane.scrollHeight);
}

function report(hasPopup) {
  const [focus, field] = [...elements].findLast(([, element]) => element.contains(document.activeElement)) ?? [null];
  return JSON.stringify({
    events: events.splice(0),
    state: Object.fromEntries([...readers].map(([key, read]) => [key, read()])),
    focus,
    selection: selectionOf(field),
    viewports: Object.fromEntries(["Rows", "Terms"].map((name) => [name, viewportOf(byName(name))])),
    has_popup: hasPopup(),
  });
}

/** A browser hands queued input to the page before it draws a frame. The timer stands in while it draws none. */
function inputHandled() {
  return new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 200);
  });
}

export async function serve(hasPopup) {
  let body = "";
  for (;;) {
    const { status } = await fetch("report", { method: "POST", body });
    await inputHandled();
    body = status === 200 ? report(hasPopup) : "";
  }
}
