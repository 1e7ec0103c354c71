// How a run ended: its error, or its output beside its source, and what it made.

import { attachments } from "./attachments.js";
import { action, card, clipped, el, fill, notice } from "./dom.js";
import { counted } from "./format.js";
import { jsonView } from "./json.js";
import { sourceView } from "./source.js";

const VERDICTS = { found: "stands in the source", missing: "is not in the source", unchecked: "was not checked" };

export const failure = ({ error }) => error && el("p.notice", el("strong", error.code), `: ${error.message}`);

export function result(api, { error, output }, passages, inputFiles = []) {
  const [evidence, problem] = [output.evidence ?? [], notice()];
  const [source, reveal] = sourceView(passages, evidence);
  const verdict = el("p.soft.end", { role: "status" }, evidence.length > 0 && "Choose a value to see its evidence");
  const tell = (entry) => {
    fill(verdict, el("code", entry.path), ` ${VERDICTS[entry.status]}`, entry.page && `, on page ${entry.page}`);
    reveal(entry);
  };
  const outputCard = () => {
    const [json, choose] = jsonView(output.json, evidence, tell);
    const missing = evidence.filter((entry) => entry.status === "missing");
    let next = 0;
    return card("Output", el("div.row.end",
      missing.length > 0 && action(`${counted(missing.length, "value")} missing`, problem, () => choose(missing[next++ % missing.length].path)),
      navigator.clipboard && action("Copy", problem, () => navigator.clipboard.writeText(JSON.stringify(output.json))),
    ), json);
  };
  const answer = !error && output.text && card("Answer", null, el("div.padded", clipped("Answer", output.text)));
  return [
    problem,
    el("div.pair", output.json ? outputCard() : answer, card("Source", verdict, source)),
    attachments(api, [...inputFiles, ...output.files], output.charts),
  ];
}
