// The handlers of the gallery's native widgets, and the content of its long ones.

import * as aria from "./aria.js";
import { applied, byName, serve, watch } from "./recorder.js";

const CITIES = ["Oslo Harbour", "Bergen", "Tromsø"];
const numbered = (count, text) => Array.from({ length: count }, (_, number) => text(number));
const on = (name, type, handler) => byName(name).addEventListener(type, handler);

byName("Manuscript").value = numbered(600, (number) => `Line ${number} of a long story.`).join("\n");
byName("Terms").insertAdjacentHTML("afterbegin", numbered(30, (number) => `<p>Clause ${number}</p>`).join(""));
watch("Terms");
watch("Status", () => byName("Status").textContent);

for (const name of ["Greet", "Discard draft", "Publish", "Purchase", "Dismiss offer", "Accept terms", "Handbook"]) {
  on(name, "click", watch(name));
}
on("Handbook", "click", (event) => event.preventDefault());
document.forms[0].addEventListener("submit", watch("Submit"));
document.forms[0].addEventListener("submit", (event) => event.preventDefault());

for (const name of ["Subscribe", "Autosave", "Telemetry", "Verbose", "Paint done", "Sweep done"]) {
  on(name, "change", watch(name, () => byName(name).checked));
}
on("Size", "change", watch("Size", () => byName("Size").querySelector(":checked").value));
on("Details", "toggle", watch("Details open", () => byName("Details").open));

on("Shout", "input", ({ target }) => {
  const caret = target.selectionEnd;
  target.value = target.value.toUpperCase();
  target.setSelectionRange(caret, caret);
});
on("City", "input", ({ target, inputType }) => {
  const typed = target.value;
  const city = CITIES.find((name) => name.startsWith(typed));
  if (!city || inputType !== "insertText" || target.selectionEnd < typed.length) return;
  target.value = city;
  target.setSelectionRange(typed.length, city.length);
});
const ENTRIES = ["Customer", "Code", "Shout", "City", "Serial", "Passphrase", "Email", "Account", "Proxy"];
for (const name of [...ENTRIES, "Notes", "Manuscript", "Volume", "Paint owner", "Sweep owner"]) {
  on(name, "input", watch(name, () => byName(name).value));
}
on("Remarks", "input", watch("Remarks", () => byName("Remarks").textContent));

on("Nickname", "change", applied("Nickname"));
on("Typeface", "change", applied("Typeface"));
on("Deadline", "change", applied("Deadline"));
const applyCopies = applied("Copies");
on("Copies", "input", (event) => event.target.value && event.target.validity.valid && applyCopies(event));
for (const [name, apply] of [["Copies", applyCopies], ["Margin", applied("Margin")]]) {
  on(name, "change", (event) => {
    const field = event.target;
    field.value = Math.min(Math.max(Math.round(field.value), field.min), field.max);
    apply(event);
  });
}

for (const name of ["Fruit", "Colours"]) on(name, "change", watch(name, () => byName(name).value || null));
watch("Fruit open", () => byName("Fruit").matches(":open"));

aria.toggle("Bold", "ariaPressed");
aria.toggle("Wireless", "ariaChecked");
aria.range("Quantity");
aria.range("Level");
aria.combobox("Country", ["Chile", "Ghana", "Nepal", "Spain"]);
aria.listbox("Metals", ["Iron", "Gold", "Zinc"]);
aria.listbox("Rows", numbered(3000, (number) => `Row ${number}`));
aria.tabs("Pages");
aria.tree("Species", { Animals: { Birds: { Owl: {}, Wren: {} }, Cat: {} }, Plants: { Fern: {} } });
aria.menubar(document.querySelector("[role=menubar]"));

// A page cannot see the suggestions of a datalist, so they count as open from any use of the field until Escape.
let maySuggest = false;
for (const type of ["input", "click", "keyup", "blur"]) {
  on("Typeface", type, (event) => (maySuggest = type !== "blur" && event.key !== "Escape"));
}
serve(() => maySuggest || document.querySelector(".popup:not([hidden]), select:open") !== null);
