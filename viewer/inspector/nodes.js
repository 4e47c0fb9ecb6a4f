// The tree as it is shown, with the selected node's place on the screen.

import { byId, make, setText } from "../parts/dom.js";
import { counted, readable } from "../parts/format.js";
import { Observed, derive, watch } from "../parts/observed.js";
import { Outline } from "../parts/outline.js";
import { layOver, screen } from "../screen/stage.js";
import { isShown } from "../layout.js";
import { place } from "../state.js";
import { colourOf, showLegend } from "./frameworks.js";
import { revision, tree } from "./source.js";

/** @import { TreeNode } from "./tree.js" */

const MAX_ROW_CHARS = 80;

/** @param {string} text */
const shortened = (text) => readable(text.length > MAX_ROW_CHARS ? `${text.slice(0, MAX_ROW_CHARS)}…` : text);

/** @param {TreeNode} node */
export const labelOf = ({ control_type, name }) => `${readable(control_type)} ${shortened(name ?? "")}`.trim();

/** @param {TreeNode} node */
function describe({ control_type, name, framework, automation_id, value, disabled, state, omitted, source }) {
  const parts = [
    [`type ${colourOf(framework)}`, control_type],
    ["name", name],
    ["muted", automation_id && `#${automation_id}`],
    ["muted", value && value !== name && `= ${value}`],
    ["tag", disabled && "disabled"],
    ["tag", state?.offscreen && "off screen"],
    ["tag", source],
    ["tag", omitted && "incomplete"],
  ];
  const spans = parts.flatMap(([kind, text]) =>
    text ? [make("span", { className: `${kind}` }, shortened(`${text}`))] : [],
  );
  if (spans.length) spans[0].title = framework;
  return spans;
}

export const outline = new Outline(byId("tree"), tree, { height: 24, indent: 14, describe });
export const chosen = derive([place.node, revision], () => tree.item(place.node.value));
const hovered = new Observed(/** @type {string | null} */ (null));

watch([place.node], () => outline.selected.set(place.node.value));
watch([outline.selected], () => place.node.set(outline.selected.value));
watch([place.vm, place.window], () => outline.closed.clear());

watch([revision], () => {
  const wasEmpty = !outline.items.length;
  showLegend(tree);
  outline.element.hidden = !tree.nodes.size;
  outline.refresh();
  if (wasEmpty && chosen.value) outline.select(chosen.value.key);
  setText(byId("node-count"), tree.nodes.size ? counted(tree.nodes.size, "node") : "");
});

outline.element.addEventListener("pointermove", (event) => hovered.set(outline.keyAt(event) ?? null));
outline.element.addEventListener("pointerleave", () => hovered.set(null));

/** @param {TreeNode | undefined} node */
const placeOf = (node) => (isShown.inspector.value && !node?.state?.offscreen ? node?.rect : null);

watch([chosen, screen, isShown.inspector], () => layOver(byId("highlight"), placeOf(chosen.value)));
watch([hovered, revision], () => layOver(byId("preview"), placeOf(tree.item(hovered.value))));
