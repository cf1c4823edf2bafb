// Describes elements, and brings the page into line with the description. Text only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
const made = new WeakMap();

class Described {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/** h("a.chip", {href}, "text"). `key` keeps an element among its siblings; `mount` hands it to other code. */
export function h(selector, ...rest) {
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  const [tag, ...classes] = selector.split(".");
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Described(tag, props, rest);
}

/** Elements that stay are kept, and with them the focus, what was typed and a clip that is playing. */
export function render(parent, children) {
  const wanted = [...keyed([children], "")];
  const keys = new Set(wanted.map(([key]) => key));
  const present = new Map();
  for (const node of [...parent.childNodes]) {
    const key = made.get(node)?.key;
    if (keys.has(key) && !present.has(key)) present.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = present.get(key) ?? create(parent, key, child);
    present.delete(key);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child instanceof Described) update(node, child);
    else if (node.data !== child) node.data = child;
  }
}

function* keyed(children, path) {
  for (const [n, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${path}${n}.`);
    else if (child instanceof Described) yield [`${child.tag} ${path}${child.props.key ?? n}`, child];
    else if (child != null && child !== false)
      yield [`${path}${n}`, typeof child === "object" ? JSON.stringify(child) : String(child)];
  }
}

function create(parent, key, child) {
  let node;
  if (!(child instanceof Described)) node = document.createTextNode(child);
  else if (child.tag === "svg" || parent.namespaceURI === SVG) node = document.createElementNS(SVG, child.tag);
  else node = document.createElement(child.tag);
  made.set(node, { key, props: {} });
  return node;
}

function update(node, { props, children }) {
  const before = made.get(node).props;
  made.get(node).props = props;
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (value === before[name] || name === "key" || name === "mount") continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (name === "style") Object.entries(value ?? {}).forEach((rule) => node.style.setProperty(...rule));
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  if ("checked" in props) node.checked = props.checked;
  if (!props.mount) render(node, children);
  else if (!before.mount) props.mount(node);
}
