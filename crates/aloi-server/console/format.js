const numbers = new Intl.NumberFormat("en");
const moments = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export const count = (number) => numbers.format(number.rawJSON ?? number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const moment = (time) => moments.format(new Date(time));
export const shortId = (id) => `…${id.slice(-8)}`;
/** Rounded down, so that only a perfect score reads 100%. */
export const percent = (part, whole) => (whole ? `${Math.floor((1000 * part) / whole) / 10}%` : "–");

export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${count(Math.round(ms / 60_000))} min`;
}

export const elapsed = (from, to) => (from && to ? duration(Math.max(0, new Date(to) - new Date(from))) : null);
