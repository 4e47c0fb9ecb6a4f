/* exported select */
/**
 * Reads the elements that a CSS selector matches, also in open shadow trees.
 * @param {string} css
 * @param {string | null} attribute
 * @param {number} limit
 */
function select(css, attribute, limit) {
  /** @type {Element[]} */
  const matches = [];
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document];
  for (const root of roots) {
    try {
      for (const element of root.querySelectorAll(css)) matches.push(element);
    } catch {
      return { is_invalid: true };
    }
    for (const element of root.querySelectorAll("*")) if (element.shadowRoot) roots.push(element.shadowRoot);
  }
  /** @param {Element} element */
  const isSecret = (element) =>
    (element instanceof HTMLInputElement && element.type === "password") ||
    !["", "none"].includes(getComputedStyle(element).getPropertyValue("-webkit-text-security"));
  /** @param {Element} element */
  const textOf = (element) => {
    if (attribute !== null) return element.getAttribute(attribute);
    const isField = [HTMLInputElement, HTMLTextAreaElement, HTMLSelectElement].some((kind) => element instanceof kind);
    if (isField) return /** @type {HTMLInputElement} */ (element).value;
    return (element instanceof HTMLElement ? element.innerText : (element.textContent ?? "")).trim();
  };
  if ([null, "value"].includes(attribute?.toLowerCase() ?? null) && matches.some(isSecret)) return { is_secret: true };
  const texts = matches.map(textOf).filter((text) => text !== null);
  const text = texts.length > 0 ? texts.join("\n").slice(0, limit).toWellFormed() : null;
  return { text, is_loading: document.readyState === "loading" };
}
