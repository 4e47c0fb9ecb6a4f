/* exported select */
/**
 * Reads the elements that a CSS selector matches, also in open shadow trees. Hidden ones count only for an attribute.
 * @param {string} css
 * @param {string | null} attribute
 * @param {number} limit
 */
function select(css, attribute, limit) {
  if (location.protocol === "chrome-error:") return { has_failed: true };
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
    const isTicked = element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type);
    if (isTicked) return element.checked ? "checked" : "unchecked";
    const isField = [HTMLInputElement, HTMLTextAreaElement, HTMLSelectElement].some((kind) => element instanceof kind);
    if (isField) return /** @type {HTMLInputElement} */ (element).value;
    const text = element instanceof HTMLElement ? element.innerText : (element.textContent ?? "");
    return text.replaceAll("\u00a0", " ").trim();
  };
  /**
   * An option, or an element with `display: contents`, has no box of its own.
   * @param {Element} element
   * @returns {boolean}
   */
  const isShown = (element) =>
    element.parentElement && (element.matches("option, optgroup") || getComputedStyle(element).display === "contents")
      ? isShown(element.parentElement)
      : element.checkVisibility({ visibilityProperty: true });
  const counted = attribute === null ? matches.filter(isShown) : matches;
  if ([null, "value"].includes(attribute?.toLowerCase() ?? null) && counted.some(isSecret)) return { is_secret: true };
  const texts = counted.map(textOf).filter((text) => text !== null);
  const text = texts.length > 0 ? texts.join("\n").slice(0, limit).toWellFormed() : null;
  // A new window shows an empty page until its own has begun to arrive.
  const isEmpty = location.href === "about:blank" && !document.body?.hasChildNodes();
  return { text, has_hidden: counted.length < matches.length, is_loading: isEmpty || document.readyState === "loading" };
}
