import { badge, el, empty, field, link, select, table } from "./dom.js";
import { count, elapsed, moment, shortId } from "./format.js";
import { PAGE_SIZE, changed, pager, tryIt } from "./lists.js";
import { trends } from "./trends.js";

const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
const CODES = `output_invalid output_truncated output_schema_rejected output_schema_unsupported provider_error input_unreadable
  input_unsupported input_too_long tool_unavailable max_turns_exceeded run_timeout insufficient_credits budget_exceeded
  internal_error`.split(/\s+/);
/** Filters that only links set. */
const LINKED = { batch: "Batch", error_reason: "Reason", error_path: "Path", error_keyword: "Keyword" };
const FILTERS = ["status", "error_code", "agent", ...Object.keys(LINKED)];
const PREVIEW_CHARACTERS = 200;

function preview({ error, output }) {
  const text = error?.message.replace(/^the JSON does not conform to the schema: /, "") ?? (output.json ? JSON.stringify(output.json) : output.text);
  return [error && el("code", `${error.code} `), el(error ? "span.soft" : "code.soft", text.slice(0, PREVIEW_CHARACTERS))];
}

const COLUMNS = [
  ["Run", "", (run) => link(`runs/${run.id}`, el("code", shortId(run.id)))],
  ["Status", "", (run) => badge(run.status)],
  ["Result", ".wide", preview],
  ["Model", ".minor", (run) => run.model],
  ["Credits", ".number.minor", (run) => count(run.usage.credits)],
  ["Time", ".number.minor", (run) => elapsed(run.started_at, run.finished_at)],
  ["Created", ".minor.soft", (run) => moment(run.created_at)],
];

export async function runs({ api, show, go, query }) {
  const asked = new URLSearchParams([...query].filter(([name]) => name === "cursor" || FILTERS.includes(name)));
  const [page, agents, tiles] = await Promise.all([api.list(`runs?limit=${PAGE_SIZE}&${asked}`), api.get("agents?limit=100"), trends(api)]);
  const isFiltered = FILTERS.some((name) => asked.has(name));
  const choice = (label, name, choices) => {
    const [chosen, onchange] = [asked.get(name), (event) => go(`/console/runs?${changed(asked, { [name]: event.target.value, cursor: null })}`)];
    const unlisted = chosen && !choices.some(([value]) => value === chosen) ? [[chosen]] : [];
    return field(label, select({ name, onchange }, [["", "Any"], ...choices, ...unlisted], chosen));
  };
  const linked = Object.entries(LINKED).filter(([name]) => asked.has(name));
  show("Runs",
    el("div.row", el("h1", "Runs"), el("a.button.primary.end", { href: "/console/playground" }, "New run")),
    tiles,
    el("div.filters",
      choice("Status", "status", STATUSES.map((status) => [status])),
      choice("Error", "error_code", CODES.map((code) => [code])),
      choice("Agent", "agent", agents.map((agent) => [agent.id, agent.name || agent.id])),
    ),
    el("div.row",
      linked.map(([name, label]) => el("p.soft", `${label} `, el("code", asked.get(name) || "(root)"), " ·")),
      isFiltered && link("runs", "Clear filters"),
    ),
    page.data.length ? el("div.card", table(COLUMNS, page.data))
      : isFiltered ? empty("No run matches", "Loosen a filter, or clear them all.")
      : empty("No runs yet", "Every run of this account appears here, with its steps, its cost and, if it failed, why.", tryIt()),
    pager("runs", asked, page.next_cursor),
  );
}
