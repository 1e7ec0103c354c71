import { pause } from "./api.js";
import { action, badge, card, el, empty, facts, fill, link, notice, table } from "./dom.js";
import { count, counted, elapsed, moment, percent, shortId } from "./format.js";
import { PAGE_SIZE, changed, pager } from "./lists.js";
import { failure } from "./result.js";

const POLL_MS = 1000;
const size = ({ counts }) => Object.values(counts).reduce((sum, runs) => sum + runs);
const unsucceeded = ({ counts }) => counts.failed + counts.cancelled;
const ended = (batch) => batch.counts.succeeded + unsucceeded(batch);

function meter(label, parts, whole) {
  const part = ([name, value]) => el(`div.${name}`, { style: { width: `${(100 * value) / whole}%` } });
  return el("div.meter", { role: "img", "aria-label": label }, Object.entries(parts).map(part));
}

function progress(batch) {
  const { succeeded, failed, cancelled, running } = batch.counts;
  return meter(`${ended(batch)} of ${size(batch)} ended`, { succeeded, failed, cancelled, running }, size(batch));
}

const COLUMNS = [
  ["Batch", "", (batch) => link(`batches/${batch.id}`, el("code", shortId(batch.id)))],
  ["Status", "", (batch) => badge(batch.status)],
  ["Progress", ".wide", progress],
  ["Inputs", ".number.minor", (batch) => count(size(batch))],
  ["Failed", ".number", (batch) => count(batch.counts.failed)],
  ["Credits", ".number.minor", (batch) => count(batch.usage.credits)],
  ["Model", ".minor", (batch) => batch.model],
  ["Created", ".minor.soft", (batch) => moment(batch.created_at)],
];

export async function batches({ api, show, query }) {
  const page = await api.list(`batches?${changed([], { limit: PAGE_SIZE, cursor: query.get("cursor") })}`);
  const advice = ["Send up to 50,000 inputs with one schema to ", el("code", "POST /v1/batches"), ", and follow their progress, spending and failures here."];
  show("Batches",
    el("h1", "Batches"),
    page.data.length ? el("div.card", table(COLUMNS, page.data)) : empty("No batches yet", advice),
    pager("batches", query, page.next_cursor),
  );
}

function overview(batch) {
  const { usage, max_credits: budget } = batch;
  const tally = ([status, runs]) => [status[0].toUpperCase() + status.slice(1), runs ? link(`runs?batch=${batch.id}&status=${status}`, count(runs)) : null];
  const spent = budget === null ? `${counted(usage.credits, "credit")}, with no budget` : `${count(usage.credits)} of ${counted(budget, "credit")}`;
  return [
    card("Progress", el("p.soft.end", `${count(ended(batch))} of ${count(size(batch))}`), el("div.padded.stack",
      progress(batch),
      facts({ ...Object.fromEntries(Object.entries(batch.counts).map(tally)), Time: elapsed(batch.created_at, batch.finished_at) }),
    )),
    card("Spending", el("p.soft.end", spent), el("div.padded.stack",
      budget !== null && meter(spent, { spent: usage.credits }, budget),
      facts({ Model: batch.model, Calls: count(usage.calls), Tokens: count(usage.input_tokens + usage.output_tokens), Created: moment(batch.created_at) }),
    )),
  ];
}

function failures(batch) {
  const filter = ({ code, reason, path, keyword }) => {
    const cause = { batch: batch.id, error_code: code, error_reason: reason, error_path: path, error_keyword: keyword };
    return new URLSearchParams(Object.entries(cause).filter(([, value]) => value !== null));
  };
  const columns = [
    ["Code", ".minor", (group) => el("code", group.code)],
    ["Cause", ".wrapping", ({ code, reason, path, keyword }) => (path === null ? (reason ?? code).replaceAll("_", " ") : [el("code", path || "(root)"), " ", el("span.badge", keyword)])],
    ["Share", ".number", (group) => percent(group.count, size(batch))],
    ["Runs", ".number", (group) => link(`runs?${filter(group)}`, counted(group.count, "run"))],
  ];
  const none = el("p.padded.soft", batch.finished_at ? "No run failed." : "No run has failed so far.");
  return card("Failures", null, batch.failures.length ? table(columns, batch.failures) : none);
}

export async function batch({ api, show, go, id }) {
  const [problem, status, controls, body] = [notice(), el("span"), el("div.row"), el("div.stack")];
  const download = (format, label) => action(label, problem, () => api.download(`batches/${id}/results?format=${format}`, `${id}.${format}`));
  const cancel = action("Cancel", problem, () => api.post(`batches/${id}/cancel`));
  const retry = async () => go(`/console/batches/${(await api.post(`batches/${id}/retry`)).id}`);
  for (let shown; ; await pause(POLL_MS, api.signal)) {
    const own = await api.get(`batches/${id}`);
    const state = JSON.stringify(own);
    if (state === shown) continue;
    fill(status, badge(own.status));
    fill(body, failure(own), el("div.pair", overview(own)), failures(own));
    if (own.finished_at) fill(controls, unsucceeded(own) > 0 && action(`Retry ${counted(unsucceeded(own), "input")}`, problem, retry, ".primary"));
    else if (!shown) fill(controls, cancel);
    if (!shown) {
      show(`Batch ${shortId(id)}`,
        el("div.row",
          el("h1", "Batch"), el("code.soft", id), status,
          own.retry_of && link(`batches/${own.retry_of}`, `retry of ${shortId(own.retry_of)}`),
          el("div.row.end", download("csv", "Download CSV"), download("jsonl", "JSON Lines"), controls),
        ),
        problem,
        body,
      );
    }
    if (own.finished_at) return;
    shown = state;
  }
}
