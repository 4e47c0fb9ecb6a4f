const STORAGE_KEY = "packing-list";
const form = document.querySelector("form");
const list = document.querySelector("ul");
const things = JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]");

function showProgress() {
  const packed = things.filter((thing) => thing.packed).length;
  document.querySelector("progress").value = packed / Math.max(things.length, 1);
  document.querySelector("[role=status]").textContent =
    things.length > 0 ? `${packed} of ${things.length} packed` : "Nothing to pack yet";
}

function save() {
  localStorage.setItem(STORAGE_KEY, JSON.stringify(things));
  showProgress();
}

function showThing(thing) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: thing.packed });
  box.addEventListener("change", () => {
    thing.packed = box.checked;
    save();
  });
  const label = document.createElement("label");
  label.append(box, thing.name);
  list.appendChild(document.createElement("li")).append(label);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const thing = { name: form.elements.thing.value.trim(), packed: false };
  things.push(thing);
  showThing(thing);
  form.reset();
  save();
});

things.forEach(showThing);
showProgress();
// Until the handler above is there, the button would send the form to the server.
form.querySelector("button").disabled = false;
