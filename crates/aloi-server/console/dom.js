// Every node of the console is made here, and a string only ever becomes a text node.

/** `name` may carry classes, as in `div.card.padded`. Attributes are optional, and those named `on…` are listeners. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(key, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return node;
}

export const link = (path, ...children) => el("a", { href: `/console/${path}` }, ...children);
export const badge = (status) => el(`span.badge.${status}`, status);
export const field = (label, control) => el("label.field", el("span", label), control);
export const empty = (title, advice, action) => el("div.card.empty", el("h2", title), el("p", advice), action);
export const card = (title, extras, ...body) => el("section.card", el("div.head.row", el("h2", title), extras), ...body);
export const scroller = (name, label, ...children) => el(name, { tabindex: 0, role: "group", "aria-label": label }, ...children);
export const notice = () => el("p.notice", { role: "alert" });

export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value != null);
  return el("dl.facts", known.map(([name, value]) => el("div", el("dt", name), el("dd", value))));
}

export function select(attributes, choices, chosen) {
  return el("select", attributes, choices.map(([value, label]) => el("option", { value, selected: value === chosen }, label ?? value)));
}

/** Each column is its title, its classes, and a function from an item to its cell. */
export function table(columns, items) {
  const head = el("tr", columns.map(([title, classes]) => el(`th${classes}`, { scope: "col" }, title)));
  const row = (item) => el("tr", columns.map(([, classes, cell]) => el(`td${classes}`, cell(item))));
  return el("table", el("thead", head), el("tbody", items.map(row)));
}

/** A handler that runs once at a time, and tells its failure in `where`. */
export function guarded(where, work) {
  return async (event) => {
    event.preventDefault();
    const button = event.submitter ?? event.currentTarget;
    if (button.ariaDisabled) return;
    [button.ariaDisabled, where.textContent] = ["true", ""];
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") where.textContent = error.message;
    }
    button.ariaDisabled = null;
  };
}

export const action = (label, where, work, classes = "") => el(`button${classes}`, { type: "button", onclick: guarded(where, work) }, label);

const CLIPPED_CHARACTERS = 4000;

export function clipped(label, text) {
  const block = scroller("pre.reply", label, text.slice(0, CLIPPED_CHARACTERS));
  const onclick = () => fill(block, text).focus();
  if (text.length > CLIPPED_CHARACTERS) block.append("…\n", el("button", { type: "button", onclick }, "Show all"));
  return block;
}
