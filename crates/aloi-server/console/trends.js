// How the account's runs went, day by day.

import { el } from "./dom.js";
import { count, percent } from "./format.js";

const DAYS = 14;
const ended = (totals) => totals.succeeded + totals.failed;
const plain = (title, value) => [title, value, (totals) => count(value(totals))];
const MEASURES = [
  plain("Runs", (totals) => ended(totals) + totals.cancelled),
  ["Success rate", (totals) => totals.succeeded / (ended(totals) || 1), (totals) => percent(totals.succeeded, ended(totals)), 1],
  plain("Corrections", (totals) => totals.corrections),
  plain("Credits", (totals) => totals.credits),
];

export async function trends(api) {
  const dates = Array.from({ length: DAYS }, (_, index) => new Date(Date.now() - (DAYS - 1 - index) * 86_400_000).toISOString().slice(0, 10));
  const known = await api.get(`stats?from=${dates[0]}`);
  const zero = { succeeded: 0, failed: 0, cancelled: 0, corrections: 0, credits: 0 };
  const days = dates.map((day) => known.find((totals) => totals.day === day) ?? { ...zero, day });
  const sum = Object.fromEntries(Object.keys(zero).map((name) => [name, days.reduce((sum, day) => sum + day[name], 0)]));
  const tile = ([title, value, words, scale]) => {
    const most = scale ?? (Math.max(...days.map(value)) || 1);
    const told = (day) => `${day.day}: ${words(day)}`;
    const bar = (day) => el(value(day) ? "div" : "div.none", { title: told(day), style: { height: `${(100 * value(day)) / most}%` } });
    return el("section.card.trend",
      el("h2", title),
      el("strong", words(sum)),
      el("div.bars", { role: "img", "aria-label": `By day. ${days.filter(value).map(told).join("; ")}` }, days.map(bar)),
      el("div.row.soft", el("span", `Last ${DAYS} days`), el("span", "Today")),
    );
  };
  return el("div.trends", MEASURES.map(tile));
}
