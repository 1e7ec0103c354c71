import { pause } from "./api.js";
import { action, badge, clipped, el, facts, fill, link, notice } from "./dom.js";
import { count, elapsed, moment, shortId } from "./format.js";
import { failure, result } from "./result.js";
import { liveText, stepsCard } from "./steps.js";

/** Formatting calls send no event, so steps are asked for again. */
const POLL_MS = 1000;

function summary(run) {
  return facts({
    Model: run.model,
    Calls: count(run.usage.calls),
    Tokens: `${count(run.usage.input_tokens)} in, ${count(run.usage.output_tokens)} out`,
    Credits: count(run.usage.credits),
    Time: elapsed(run.started_at, run.finished_at),
    Created: moment(run.created_at),
    Agent: run.agent && link(`runs?agent=${run.agent}`, shortId(run.agent)),
    Batch: run.batch && link(`batches/${run.batch}`, shortId(run.batch)),
    "Input id": run.input_id === null ? null : JSON.stringify(run.input_id),
  });
}

function request({ input, ...fields }, metadata) {
  const [body, text] = [el("div.stack"), () => JSON.stringify({ ...fields, metadata }, null, 2)];
  return el("details.card.padded", { ontoggle: () => fill(body, el("span"), clipped("Request", text())) }, el("summary", "Request"), body);
}

export async function run(page) {
  const { api, show, id, fail } = page;
  const [own, steps, given, passages] = await Promise.all(["", "/steps", "/input", "/source"].map((part) => api.get(`runs/${id}${part}`)));
  const [problem, status, totals, calls] = [notice(), el("span", badge(own.status)), el("div.card.padded", summary(own)), el("div", stepsCard(steps, own))];
  const [isLive, [live, showText]] = [!own.finished_at, liveText()];
  const files = Array.isArray(given.input) ? given.input.filter((part) => part.type === "file") : [];
  show(`Run ${shortId(id)}`,
    el("div.row", el("h1", "Run"), el("code.soft", id), status, el("div.row.end",
      isLive && action("Cancel", problem, () => api.post(`runs/${id}/cancel`)),
      el("a.button", { href: `/console/playground?from=${id}` }, "Open in the playground"),
    )),
    problem,
    totals,
    isLive && live,
    // What went wrong comes first.
    failure(own),
    own.error && calls,
    result(api, own, passages, files),
    !own.error && calls,
    request(given, own.metadata),
  );
  if (!isLive) return;
  let hasEnded = false;
  api.follow(id, showText).finally(() => (hasEnded = true)).then(() => run(page)).catch(fail);
  for (let shown = steps.length; !hasEnded; ) {
    await pause(POLL_MS, api.signal);
    const [now, done] = await Promise.all([api.get(`runs/${id}`), api.get(`runs/${id}/steps`)]);
    fill(status, badge(now.status));
    if (done.length === shown) continue;
    shown = done.length;
    fill(totals, summary(now));
    fill(calls, stepsCard(done, now));
  }
}
