// From a URL to its page.

import { Api, key } from "./api.js";
import { batch, batches } from "./batches.js";
import { el, empty, fill, link } from "./dom.js";
import { counted } from "./format.js";
import { playground } from "./playground.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { signIn } from "./sign-in.js";

const PAGES = [
  [/^(?:runs)?$/, runs],
  [/^runs\/(\w+)$/, run],
  [/^batches$/, batches],
  [/^batches\/(\w+)$/, batch],
  [/^playground$/, playground],
];
const [main, nav, account, signOut] = ["main", "nav", "#account", "#sign-out"].map((name) => document.querySelector(name));
let visit;

function go(path) {
  history.pushState(null, "", path);
  scrollTo(0, 0);
  open();
}

async function open(complaint) {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const [api, path] = [new Api(signal), location.pathname.replace(/^\/console\/?|\/$/g, "")];
  const show = (title, ...content) => {
    signal.throwIfAborted();
    // The focus stays on its control if the new page has it too.
    const focused = document.activeElement.name;
    document.title = `${title} · aloi`;
    fill(main, ...content);
    (main.querySelector("[autofocus]") || (focused && document.getElementsByName(focused)[0]) || main).focus({ preventScroll: true });
  };
  const fail = (error) => {
    if (signal.aborted) return;
    const title = error.status === 404 ? "Not found" : "This page cannot be shown";
    show(title, el("h1.unseen", title), empty(title, error.message, link("runs", "See all runs")));
  };
  nav.hidden = signOut.hidden = !api.secret;
  if (!api.secret) {
    fill(account);
    return signIn(show, () => open(), complaint);
  }
  for (const anchor of nav.children) anchor.ariaCurrent = `/console/${path || "runs"}`.startsWith(anchor.pathname) ? "page" : null;
  api.get("account").then(({ name, balance }) => fill(account, name, balance !== null && ` · ${counted(balance, "credit")}`), fail);
  const [pattern, page] = PAGES.find(([pattern]) => pattern.test(path)) ?? [];
  if (!page) return fail({ status: 404, message: "The console has no such page." });
  page({ api, show, go, fail, id: path.match(pattern)[1], query: new URLSearchParams(location.search) }).catch(fail);
}

function leave(complaint) {
  key.forget();
  open(complaint);
}

addEventListener("click", (event) => {
  const anchor = event.target.closest("a[href^='/console']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(anchor.href);
});
addEventListener("popstate", () => open());
addEventListener("revoked", () => leave("Your key has been revoked. Sign in with another."));
signOut.addEventListener("click", () => leave());
open();
