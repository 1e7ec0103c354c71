// What a run read, with its evidence marked.

import { el, fill, scroller } from "./dom.js";

/** How much of a long text is shown at a time. */
const WINDOW = 12_000;

const isIn = (passage, entry) => entry?.part === passage.part && entry.page === passage.page;

/** Evidence counts characters, and JavaScript counts halves of some. */
function characters(text) {
  const units = /[\ud800-\udbff]/.test(text) ? Array.from(text) : text;
  return { length: units.length, cut: (from, to) => [units.slice(from, to)].flat().join("") };
}

function marked(passage, evidence, chosen, from) {
  const { length, cut } = (passage.characters ??= characters(passage.text));
  const to = Math.min(length, from + WINDOW);
  const isClear = (entry) => entry === chosen || !isIn(passage, chosen) || entry.end <= chosen.start || entry.start >= chosen.end;
  const marks = evidence.filter((entry) => isIn(passage, entry) && entry.start < to && isClear(entry)).sort((a, b) => a.start - b.start);
  const block = el("pre");
  const turn = (label, start) => el("button", { type: "button", onclick: () => block.replaceWith(marked(passage, evidence, chosen, start)) }, label);
  let at = from;
  if (from > 0) block.append(turn("Earlier text", Math.max(0, from - WINDOW)), "\n");
  for (const entry of marks) {
    if (entry.start >= at) block.append(cut(at, entry.start), el(entry === chosen ? "mark.chosen" : "mark", cut(entry.start, (at = entry.end))));
  }
  block.append(cut(at, to));
  if (to < length) block.append("\n", turn("Later text", to));
  return block;
}

/** Gives the view, and a function that shows one entry of the evidence. */
export function sourceView(passages, evidence) {
  const title = ({ name, page }) => [name ?? "Input", page && `, page ${page}`];
  const blocks = passages.map((passage) => el("div.passage"));
  const draw = (index, chosen) => {
    const [passage, from] = [passages[index], chosen ? Math.max(0, chosen.start - WINDOW / 2) : 0];
    fill(blocks[index], (passages.length > 1 || passage.name) && el("h3.soft", title(passage)), marked(passage, evidence, chosen, from));
  };
  passages.forEach((_, index) => draw(index));
  const view = scroller("div.scroller.stack", "Source", passages.length ? blocks : el("p.soft", "This input has no text to show."));
  const reveal = (entry) => {
    view.querySelector(".chosen")?.classList.remove("chosen");
    const index = passages.findIndex((passage) => isIn(passage, entry));
    if (index < 0) return;
    draw(index, entry);
    view.querySelector(".chosen").scrollIntoView({ block: "nearest" });
  };
  return [view, reveal];
}
