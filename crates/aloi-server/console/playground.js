import { pause } from "./api.js";
import { action, badge, clipped, el, empty, field, fill, guarded, link, notice, select } from "./dom.js";
import { copyOf, example, requestBody } from "./draft.js";
import { counted, elapsed } from "./format.js";
import { failure, result } from "./result.js";
import { SNIPPETS } from "./snippets.js";
import { liveText, stepsCard } from "./steps.js";

const TYPING_MS = 250;
const MODES = [["format", "Answer, then format"], ["direct", "Direct: one call"]];
/** Outlives the page, so that a look at a run loses nothing. It is one account's alone. */
let kept = {};

/** Gives the editor and its verdict, which follows the typing. */
function schemaEditor(api, draft) {
  const verdict = el("p.notice", { id: "schema-verdict", role: "status" });
  const editor = el("textarea.mono", { name: "schema", rows: 14, wrap: "off", spellcheck: "false", "aria-describedby": verdict.id }, draft.schema);
  const judge = async (typed) => {
    await pause(TYPING_MS, api.signal);
    if (!typed.trim() || typed !== editor.value) return;
    JSON.parse(typed);
    await api.post("validate", `{"text": "", "schema": ${typed}}`);
  };
  editor.addEventListener("input", async ({ target: { value } }) => {
    const problem = await judge(value).then(() => "", (error) => error.message);
    if (value === editor.value) [verdict.textContent, editor.ariaInvalid] = [problem, String(problem !== "")];
  });
  return [field("JSON Schema", editor), verdict];
}

function filePicker(api, draft, problem) {
  const chips = el("div.row");
  const remove = (file) => action(`${file.name} ×`, problem, () => draw(draft.files.filter((other) => other !== file)));
  const draw = (files) => fill(chips, (draft.files = files).map((file) => Object.assign(remove(file), { ariaLabel: `Remove ${file.name}` })));
  const onchange = guarded(problem, async () => {
    const [file] = picker.files;
    picker.value = "";
    if (file?.size === 0) throw new Error(`${file.name} is empty.`);
    if (file) draw([...draft.files, await api.post(`files?${new URLSearchParams({ name: file.name })}`, file)]);
  });
  const picker = el("input", { type: "file", onchange });
  draw(draft.files);
  return [field("Or add a text file, a PDF or an image", picker), chips];
}

async function follow(api, id, outcome) {
  const [[live, showText], problem] = [liveText(), notice()];
  fill(outcome, el("div.row", link(`runs/${id}`, "Open the run"), action("Cancel", problem, () => api.post(`runs/${id}/cancel`), ".end")), problem, live);
  const run = await api.follow(id, showText);
  const [steps, passages] = await Promise.all([api.get(`runs/${id}/steps`), api.get(`runs/${id}/source`)]);
  const costs = [counted(run.usage.credits, "credit"), elapsed(run.started_at, run.finished_at)].filter(Boolean).join(" · ");
  fill(outcome,
    el("div.row", { role: "status" }, badge(run.status), el("span.soft", costs), el("a.button.end", { href: `/console/runs/${id}` }, "Open the run")),
    failure(run),
    !run.error && result(api, run, passages),
    stepsCard(steps, run),
  );
}

export async function playground({ api, show, query }) {
  const from = query.get("from");
  const isNew = kept.secret !== api.secret || (from && from !== kept.from);
  const [models, draft] = await Promise.all([api.get("models"), !isNew ? kept.draft : from ? copyOf(api, encodeURIComponent(from)) : example()]);
  if (isNew) kept = { secret: api.secret, from, draft };
  if (!models.some(({ id }) => id === draft.model)) draft.model = models[0].id;

  const [problem, snippet] = [notice(), el("div.stack")];
  const outcome = el("div.stack", empty("Nothing run yet", "Run the example as it is, or change its schema and text. A run here is billed like any other."));
  const onsubmit = guarded(problem, async () => {
    const refused = document.querySelector("textarea[aria-invalid=true]");
    if (refused) return refused.focus();
    fill(outcome);
    kept.run = (await api.post("runs", requestBody(draft))).id;
    outcome.scrollIntoView({ block: "nearest" });
    await follow(api, kept.run, outcome);
  });
  const copy = ([language, write]) => action(`Copy as ${language}`, problem, async () => {
    const code = write(requestBody(draft));
    const isCopied = await navigator.clipboard?.writeText(code).then(() => true, () => false);
    fill(snippet, el("p.soft", { role: "status" }, isCopied ? "Copied." : "Copy this:"), clipped(language, code));
  });
  const oninput = ({ target: { name, value } }) => name && (draft[name] = value);
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit(submit);
  const submit = el("button.primary", { title: "Ctrl+Enter" }, "Run");
  show("Playground",
    el("div.row", el("h1", "Playground"), kept.from && el("p.soft", "with the fields of ", link(`runs/${encodeURIComponent(kept.from)}`, "an earlier run"))),
    el("div.pair",
      el("div.stack", el("form.card.padded.stack", { onsubmit, oninput, onkeydown },
        el("div.columns",
          field("Model", select({ name: "model" }, models.map(({ id }) => [id]), draft.model)),
          field("Mode", select({ name: "output_mode" }, MODES, draft.output_mode)),
        ),
        field("Instructions", el("textarea", { name: "instructions", rows: 2 }, draft.instructions)),
        schemaEditor(api, draft),
        field("Text", el("textarea", { name: "text", rows: 3 }, draft.text)),
        filePicker(api, draft, problem),
        problem,
        el("div.row", submit, el("div.row.end", Object.entries(SNIPPETS).map(copy))),
        snippet,
      )),
      outcome,
    ),
  );
  if (kept.run) await follow(api, kept.run, outcome).catch(() => (kept.run = null));
}
