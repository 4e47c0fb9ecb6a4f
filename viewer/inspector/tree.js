import { contains, height, width } from "../parts/rect.js";

/** @import { Point, Rect } from "../parts/rect.js" */

/**
 * A change makes a new one, so that a row can tell whether it is out of date.
 * @typedef {object} TreeNode
 * @property {string} key
 * @property {string | null} parent
 * @property {string} control_type
 * @property {string} name
 * @property {string} framework
 * @property {Rect | null} rect
 * @property {string} [class_name]
 * @property {string} [automation_id]
 * @property {string} [value]
 * @property {string} [omitted]
 * @property {"pixels"} [source]
 * @property {boolean} [disabled]
 * @property {boolean} [focused]
 * @property {boolean} [password]
 * @property {Record<string, unknown>} [state]
 * @property {Record<string, string>} [attributes]
 */

/** @typedef {{ parent: string | null, after: string | null }} Place */

/**
 * @typedef {({ event: "added" } & TreeNode & Place)
 *   | { event: "changed", key: string, changes: Record<string, { new: unknown }>, moved?: { to: Place } }
 *   | { event: "removed", key: string }} TreeEvent
 */

const POPS_UP = /^(Menu|MenuItem|ComboBox)$/;
const NATIVE = ["x11", "win32"];

/** @param {TreeNode} node */
const area = ({ rect }) => (rect ? width(rect) * height(rect) : 0);

/** A copy of a window's tree, kept up to date by its events. */
export class Tree {
  /** @type {Map<string, TreeNode>} */
  nodes = new Map();
  /** @type {Map<string | null, string[]>} */
  #children = new Map();

  /** @param {string | null} key */
  children = (key) => this.#children.get(key) ?? [];
  /** @param {string} key */
  parent = (key) => this.nodes.get(key)?.parent ?? null;
  /** @param {string | null} key */
  item = (key) => (key === null ? undefined : this.nodes.get(key));

  clear() {
    this.nodes.clear();
    this.#children.clear();
  }

  /** @param {TreeEvent} change */
  apply(change) {
    const node = this.nodes.get(change.key);
    if (change.event === "added") {
      this.#put(change, change);
    } else if (change.event === "removed" && node) {
      this.#takeOut(node);
      this.nodes.delete(node.key);
      this.#children.delete(node.key);
    } else if (change.event === "changed" && node) {
      const fields = Object.entries(change.changes).map(([name, values]) => [name, values.new]);
      const changed = { ...node, ...Object.fromEntries(fields) };
      this.nodes.set(node.key, changed);
      if (!change.moved) return;
      this.#takeOut(node);
      this.#put(changed, change.moved.to);
    }
  }

  /**
   * @param {TreeNode} node
   * @param {Place} place
   */
  #put(node, { parent, after }) {
    const siblings = this.children(parent);
    siblings.splice(after === null ? 0 : siblings.lastIndexOf(after) + 1, 0, node.key);
    this.#children.set(parent, siblings);
    this.nodes.set(node.key, { ...node, parent });
  }

  /** @param {TreeNode} node */
  #takeOut({ key, parent }) {
    const siblings = this.children(parent);
    siblings.splice(siblings.indexOf(key), 1);
  }

  /** Each node before its children. */
  inOrder() {
    /** @type {TreeNode[]} */
    const all = [];
    const waiting = this.children(null).toReversed();
    for (let node; (node = this.item(waiting.pop() ?? null));) {
      all.push(node);
      for (const key of this.children(node.key).toReversed()) waiting.push(key);
    }
    return all;
  }

  /**
   * The innermost nodes at a point, the likeliest to be in sight first. A tree does not say what is drawn on top.
   * @param {Point} point
   * @param {boolean} isInPopup Some toolkits give a popup the tree of its whole window.
   */
  at(point, isInPopup) {
    const all = this.inOrder();
    const there = all.filter(({ rect, state }) => rect && !state?.offscreen && contains(rect, point));
    const outer = new Set(there.flatMap((node) => this.#above(node)));
    /** @param {TreeNode} node */
    const likelihood = (node) =>
      4 * Number(isInPopup && [node, ...this.#above(node)].some(({ control_type }) => POPS_UP.test(control_type))) +
      2 * Number(!NATIVE.includes(node.framework)) +
      // One that spans much of the window is most often a clear layer.
      Number(area(node) < area(all[0]) / 4);
    const innermost = there.filter((node) => !outer.has(node));
    return innermost.reverse().sort((one, other) => likelihood(other) - likelihood(one));
  }

  /** @param {TreeNode} node */
  #above(node) {
    const found = [];
    for (let next = this.item(node.parent); next; next = this.item(next.parent)) found.push(next);
    return found;
  }
}
