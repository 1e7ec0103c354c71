// The public API, with the account's key. The key travels in a header and never in a cookie, so no other site can use it.

const KEY = "aloi-key";
const RETRY_MS = 2000;

export const key = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  keep: (value, lasting) => (lasting ? localStorage : sessionStorage).setItem(KEY, value),
  forget: () => [sessionStorage, localStorage].forEach((storage) => storage.removeItem(KEY)),
};

/** A number that JavaScript would change is kept as its text. */
export function parse(text) {
  const exact = (_, value, context) =>
    typeof value === "number" && context && String(value) !== context.source ? JSON.rawJSON(context.source) : value;
  // A reviver is slow, so it is left out if nothing that looks like a number needs it.
  const numbers = text.match(/(?<![^:,[\s])-?\d[\d.eE+-]*(?=[,}\]\s]|$)/g) ?? [];
  return JSON.parse(text, numbers.some((spelling) => String(Number(spelling)) !== spelling) ? exact : undefined);
}

export function pause(ms, signal) {
  return new Promise((resolve) => setTimeout(resolve, ms)).then(() => signal?.throwIfAborted());
}

function tellConnection(isLost) {
  document.querySelector("#connection").textContent = isLost ? "The connection to the server is lost. Trying again…" : "";
}

export class Api {
  /** `signal` ends all that a page asked for when it is left. */
  constructor(signal, secret = key.get()) {
    Object.assign(this, { signal, secret });
  }

  async send(path, options) {
    const headers = { authorization: `Bearer ${this.secret}` };
    const response = await fetch(`/v1/${path}`, { ...options, headers, signal: this.signal, cache: "no-store" });
    if (response.ok) return response;
    if (response.status === 401 && this.secret === key.get()) dispatchEvent(new Event("revoked"));
    const { error } = await response.json().catch(() => ({ error: { message: `the server answered ${response.status}` } }));
    throw Object.assign(new Error(error.message), { status: response.status });
  }

  /** Only for what can safely be asked twice. */
  async patiently(work) {
    for (;;) {
      try {
        const result = await work(() => tellConnection(false));
        tellConnection(false);
        return result;
      } catch (error) {
        const isLost = error instanceof TypeError || error.status > 500;
        tellConnection(isLost);
        if (!isLost) throw error;
        await pause(RETRY_MS, this.signal);
      }
    }
  }

  async once(path, options) {
    try {
      return await this.send(path, options);
    } catch (error) {
      throw error instanceof TypeError ? new Error("The server cannot be reached. Check the connection and try again.") : error;
    }
  }

  list = async (path) => parse(await this.patiently(async () => (await this.send(path)).text()));
  get = async (path) => (await this.list(path)).data;
  post = async (path, body) => parse(await (await this.once(path, { method: "POST", body })).text()).data;

  async download(path, name) {
    // With its own type, an SVG or HTML file could be opened as a page of this origin.
    const content = new Blob([await (await this.once(path)).blob()], { type: "application/octet-stream" });
    const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
    anchor.click();
    setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
  }

  /** Tells a run's text as it grows, and gives the ended run. `EventSource` cannot send a header. */
  follow(id, onText) {
    return this.patiently(async (connected) => {
      const reader = (await this.send(`runs/${id}/events`)).body.pipeThrough(new TextDecoderStream()).getReader();
      connected();
      for (let unread = "", text = "", ended, read; ; ) {
        if ((read = await reader.read()).done) return ended ?? Promise.reject(new TypeError("the stream ended early"));
        const events = (unread + read.value).split("\n\n");
        unread = events.pop();
        for (const event of events) {
          const [name, data] = ["event", "data"].map((line) => event.split("\n").find((own) => own.startsWith(line))?.slice(line.length + 2));
          if (name === "text.reset") text = "";
          else if (name === "text.delta") text += parse(data).text;
          else if (["run.succeeded", "run.failed", "run.cancelled"].includes(name)) ended = parse(data);
        }
        onText(text);
      }
    });
  }
}
