// Builds the page from nodes. A string only ever becomes a text node or an attribute's value.

export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(node, children);
}

/** Replaces a node's children. What is false, null or empty is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Appends where it can, so that a selection survives in text that is still growing. */
export function setText(node, text) {
  const shown = node.firstChild;
  if (!shown || !text.startsWith(shown.data)) node.textContent = text;
  else if (text.length > shown.length) shown.appendData(text.slice(shown.length));
}

/** Whether a node is scrolled to within a line or two of its end. */
export const isAtEnd = (node) => node.scrollHeight - node.scrollTop - node.clientHeight < 40;

/**
 * Gives a function that makes `parent` hold a list of `{key, build, update?}`.
 * A node is built once per key and then left in place, so what was typed in it, and its focus, stay.
 */
export function keyedChildren(parent) {
  let nodes = new Map();
  return (items) => {
    const wanted = new Map(items.map(({ key, build }) => [key, nodes.get(key) ?? build()]));
    for (const [key, node] of nodes) if (!wanted.has(key)) node.remove();
    let next = parent.firstChild;
    for (const node of wanted.values()) {
      if (node === next) next = node.nextSibling;
      else parent.insertBefore(node, next);
    }
    nodes = wanted;
    for (const { key, update } of items) update?.(nodes.get(key));
  };
}
