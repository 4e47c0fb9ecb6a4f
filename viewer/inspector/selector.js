// Copying the arguments that name the selected node in a tool call.

import { byId } from "../parts/dom.js";
import { notify } from "../parts/messages.js";
import { chosen, outline } from "./nodes.js";
import { chosenWindow, tree, view } from "./source.js";

/** @import { TreeNode } from "./tree.js" */

/**
 * The plainest selector that finds nothing else, or failing that the one that finds least.
 * @param {TreeNode} node
 */
function selectorOf({ automation_id, control_type, name }) {
  const named = name ? { control_type, control_name: name } : { control_type };
  /** @type {{ automation_id?: string, control_type?: string, control_name?: string }[]} */
  const candidates = automation_id ? [{ automation_id }, named, { ...named, automation_id }] : [named];
  const counted = candidates.map((selector) => {
    /** @param {TreeNode} other */
    const matches = (other) =>
      [
        [selector.automation_id, other.automation_id],
        [selector.control_type, other.control_type],
        [selector.control_name, other.name],
      ].every(([wanted, own]) => wanted === undefined || wanted === own);
    return { selector, count: [...tree.nodes.values()].filter(matches).length };
  });
  return counted.sort((one, other) => one.count - other.count)[0];
}

async function copy() {
  if (!chosen.value) return;
  const isVisual = view.value === "visual";
  const { selector, count } = isVisual ? { selector: { key: chosen.value.key }, count: 1 } : selectorOf(chosen.value);
  const needsPixels = !isVisual && chosen.value.source === "pixels";
  const text = JSON.stringify({ handle: chosenWindow().handle, ...selector, ...(needsPixels && { ocr: true }) });
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    return notify(`The browser refused to copy ${text}`, true);
  }
  if (isVisual) notify(`Copied ${text}, for the property tools. Actions take a selector of the accessibility view.`);
  else notify(count > 1 ? `Copied ${text}, but it matches ${count} controls.` : `Copied ${text}`, count > 1);
}

byId("copy-selector").onclick = copy;
outline.element.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key !== "c") return;
  event.preventDefault();
  void copy();
});
