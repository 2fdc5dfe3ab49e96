// Views describe elements with `h`, and `render` changes only what differs, so that focus, selections and
// typed text outlive an update. A string only ever becomes a text node.

const SVG = new Set(["svg", "path"]);
const described = new WeakMap();

/** `name` is a tag with its classes, as in "div.card". */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const first = children[0];
  const props = first?.constructor === Object && !first.tag ? children.shift() : {};
  return { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null }, children };
}

/** A view that is described again only once its object is replaced, or its other arguments differ. */
export function memo(view) {
  const known = new WeakMap();
  return (object, ...rest) => {
    const key = rest.join();
    if (known.get(object)?.key !== key) known.set(object, { key, node: view(object, ...rest) });
    return known.get(object).node;
  };
}

export function render(parent, children) {
  const keyed = new Map([...parent.children].map((child) => [described.get(child).props.key, child]));
  let next = parent.firstChild;
  for (const child of children.flat(Infinity)) {
    // What is left out keeps its place, so that its siblings keep theirs.
    const wanted = child?.tag ? child : child === 0 || child ? String(child) : "";
    const key = wanted.props?.key;
    const old = key === undefined ? next : keyed.get(key);
    const before = old && described.get(old);
    const fits = old && before?.tag === wanted.tag && before?.props.key === key;
    const node = fits ? old : create(wanted);
    if (fits && old !== next) while (next !== old && next) next = drop(next, keyed);
    if (node === next) next = next.nextSibling;
    else {
      parent.insertBefore(node, next);
      if (next && described.get(next)?.props.key === undefined && key === undefined) next = drop(next, keyed);
    }
    update(node, wanted);
  }
  while (next) next = drop(next, keyed);
}

function drop(node, keyed) {
  const next = node.nextSibling;
  keyed.delete(described.get(node)?.props.key);
  node.remove();
  return next;
}

function create({ tag }) {
  if (!tag) return document.createTextNode("");
  return SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** Setting the same text again would move the caret. */
function setValue(node, value) {
  if (node.value !== value || node.tagName === "OPTION") node.value = value;
}

function update(node, wanted) {
  if (!wanted.tag) {
    if (node.textContent !== wanted) node.textContent = wanted;
    return;
  }
  const old = described.get(node);
  if (old === wanted) return;
  described.set(node, wanted);
  for (const name in { ...old?.props, ...wanted.props }) {
    const value = wanted.props[name];
    if (value === old?.props[name] || name === "key" || name === "drawn") continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "value") setValue(node, value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  // An element with `drawn` and no children fills itself.
  if (wanted.children.length || !wanted.props.drawn) render(node, wanted.children);
  if (wanted.props.drawn) queueMicrotask(() => wanted.props.drawn(node));
}
