// A run's calls in order, each reply beside what was held against it.

import { card, clipped, el } from "./dom.js";
import { count, counted, duration } from "./format.js";

const LISTED = 20;
const KINDS = { turn: "Turn", tool: "Tool", format: "Formatting call", correction: "Correction" };

function listed(classes, items, line) {
  const rest = items.length > LISTED && el("li.soft", `and ${count(items.length - LISTED)} more`);
  return items.length > 0 && el(`ul.stack${classes}`, items.slice(0, LISTED).map((item) => el("li", line(item))), rest);
}

function step(own, number, repairs) {
  const isTool = own.kind === "tool";
  const tokens = `${own.estimated ? "about " : ""}${count(own.input_tokens)} in, ${count(own.output_tokens)} out`;
  const costs = isTool ? [] : [own.model, `${tokens} tokens`, counted(own.credits, "credit")];
  const verdict = listed(".violations", own.violations, ({ path, keyword, message }) => [el("code", path || "(root)"), " ", el("span.badge", keyword), el("p", message)])
    || (own.error && !isTool && el("p.notice", own.error))
    || listed("", repairs, ({ kind, path }) => [el("span.badge.succeeded", "repaired"), ` ${kind.replaceAll("_", " ")} `, el("code", path)]);
  return el("li.stack",
    el("div.row",
      el("h3", `${number}. ${KINDS[own.kind]}`, isTool && [" ", el("code", own.name)]),
      own.error && el("span.badge.failed", own.reason?.replace("_", " ") ?? "failed"),
      el("p.soft.end", [...costs, duration(own.duration_ms)].join(" · ")),
    ),
    el("div.pair",
      isTool && clipped(`Arguments of step ${number}`, JSON.stringify(own.arguments, null, 2)),
      own.text ? clipped(`Reply of step ${number}`, own.text) : !own.error && el("p.soft", "No text."),
      verdict,
    ),
  );
}

export function stepsCard(steps, { status, output }) {
  // Only the reply that was accepted had its repairs made.
  const items = steps.map((own, index) => step(own, index + 1, index === steps.length - 1 ? output.repairs : []));
  const none = ["queued", "running"].includes(status) ? "No call has ended yet." : "No call was completed.";
  return card("Steps", null, steps.length ? el("ol.steps", items) : el("p.padded.soft", none));
}

/** Gives the view, and a function that shows the text so far. */
export function liveText() {
  const text = el("pre.padded", "Waiting for the model…");
  return [card("Live", el("span.badge.running", "running"), text), (written) => written && (text.textContent = written)];
}
