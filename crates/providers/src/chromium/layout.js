/* exported layout */
/**
 * Lists a page's texts and its most common elements in document order, each with its place in screen pixels.
 * Returns null for a page of more than `most` nodes. The result is JSON text, which crosses the protocol sooner than
 * an array does.
 * @param {number} most
 */
function layout(most) {
  /** @type {Record<string, string>} */
  const byTag = { a: "link", button: "button", input: "field", td: "cell", li: "listitem" };
  for (const level of "123456") byTag["h" + level] = "heading";
  const kinds = new Set(Object.values(byTag));
  const leaves = new Set(["button", "input", "select", "textarea", "script", "style", "svg", "noscript"]);
  const fieldTypes = new Set(["text", "search", "email", "url", "tel"]);
  const buttonTypes = new Set(["button", "submit", "reset"]);
  const range = document.createRange();
  const scale = devicePixelRatio;
  /** @type {[string, string, boolean, number, number, number, number][]} */
  const nodes = [];

  /** @type {(kind: string, text: string, isPlain: boolean, box: DOMRect) => void} */
  const add = (kind, text, isPlain, { left, top, right, bottom }) => {
    const [start, end] = [Math.floor, Math.ceil];
    nodes.push([kind, text, isPlain, start(left * scale), start(top * scale), end(right * scale), end(bottom * scale)]);
  };
  /** @param {Element} element */
  const kindOf = (element) => {
    const role = element.getAttribute("role");
    if (role) return kinds.has(role) && role;
    if (element instanceof HTMLInputElement && !fieldTypes.has(element.type)) {
      return buttonTypes.has(element.type) && "button";
    }
    return (element.localName !== "a" || element.hasAttribute("href")) && byTag[element.localName];
  };

  /** @type {Node[]} */
  const pending = [document.documentElement];
  for (let node, count = 0; (node = pending.pop()); count++) {
    if (count > most) return null;
    if (node instanceof Text && node.data.trim()) {
      range.selectNodeContents(node);
      const box = range.getBoundingClientRect();
      if (box.height) add("text", node.data.slice(0, 200), true, box);
    }
    if (!(node instanceof Element) || node.ariaHidden === "true") continue;
    const kind = kindOf(node);
    const box = kind && node.getBoundingClientRect();
    if (box && (box.width || box.height)) {
      const isPlain = !node.getAttributeNames().some((name) => name === "id" || /^(role|aria-)/.test(name));
      add(kind, node.localName, isPlain, box);
    }
    if (leaves.has(node.localName)) continue;
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    if (assigned.length) pending.push(...assigned.reverse());
    else for (let child = (node.shadowRoot ?? node).lastChild; child; child = child.previousSibling) pending.push(child);
  }
  return JSON.stringify(nodes);
}
