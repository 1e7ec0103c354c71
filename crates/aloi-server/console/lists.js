// What the lists of runs and of batches share.

import { el, link } from "./dom.js";

export const PAGE_SIZE = 25;

/** The query with these changes; an empty value removes its name. */
export function changed(query, changes) {
  return new URLSearchParams(Object.entries({ ...Object.fromEntries(query), ...changes }).filter(([, value]) => value));
}

export function pager(path, query, next) {
  const to = (cursor, label) => el("a.button", { href: `/console/${path}?${changed(query, { cursor })}` }, label);
  return el("div.row", query.has("cursor") && to(null, "Newest"), next && to(next, "Older"));
}

export const tryIt = () => link("playground", "Try a schema in the playground");
