// An output, a line for each value. Lines are drawn as they are scrolled to.

import { badge, el, scroller } from "./dom.js";

const LINES_AT_ONCE = 200;

function flatten(value, lines = [], path = "", label = "", depth = 0, comma = "") {
  const entries = value && typeof value === "object" && !JSON.isRawJSON?.(value) ? Object.entries(value) : [];
  if (!entries.length) {
    lines.push({ depth, label, path, text: JSON.stringify(value), comma });
    return lines;
  }
  const isList = Array.isArray(value);
  lines.push({ depth, label, text: isList ? "[" : "{" });
  entries.forEach(([name, inner], index) => {
    const below = `${path}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    flatten(inner, lines, below, isList ? "" : `${JSON.stringify(name)}: `, depth + 1, index < entries.length - 1 ? "," : "");
  });
  lines.push({ depth, text: isList ? "]" : "}", comma });
  return lines;
}

/** Gives the view, and a function that chooses the value at a path. */
export function jsonView(value, evidence, onChoice) {
  const [lines, entries, buttons] = [flatten(value), new Map(evidence.map((entry) => [entry.path, entry])), new Map()];
  const end = el("div");
  const view = scroller("div.json.mono.scroller", "JSON", end);
  let [drawn, chosen] = [0, null];
  const line = ({ depth, label, path, text, comma }) => {
    const entry = entries.get(path);
    if (entry) buttons.set(path, el(`button.${entry.status}`, { type: "button", "aria-pressed": "false", onclick: () => choose(path) }, text));
    const style = { paddingLeft: `min(${2 * depth}ch, 50%)` };
    return el("div.line", { style }, el("span.soft", label), entry ? buttons.get(path) : text, comma, entry?.status === "missing" && badge("missing"));
  };
  const drawMore = () => end.before(...lines.slice(drawn, (drawn += LINES_AT_ONCE)).map(line));
  const choose = (path) => {
    while (!buttons.has(path) && drawn < lines.length) drawMore();
    if (chosen) chosen.ariaPressed = "false";
    chosen = Object.assign(buttons.get(path), { ariaPressed: "true" });
    chosen.focus();
    onChoice(entries.get(path));
  };
  drawMore();
  new IntersectionObserver((seen) => seen.at(-1).isIntersecting && drawMore(), { root: view, rootMargin: "600px" }).observe(end);
  return [view, choose];
}
