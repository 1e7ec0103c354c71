import { Api, key } from "./api.js";
import { el, field, fill, guarded, notice } from "./dom.js";

export function signIn(show, enter, complaint) {
  const secret = el("input.mono", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  const [lasting, problem] = [el("input", { type: "checkbox" }), fill(notice(), complaint)];
  const onsubmit = guarded(problem, async () => {
    const [typed, wrong] = [secret.value.trim(), new Error("This key is wrong, or has been revoked.")];
    if (!/^[!-~]+$/.test(typed)) throw wrong;
    await new Api(undefined, typed).once("account").catch((error) => Promise.reject(error.status === 401 ? wrong : error));
    key.keep(typed, lasting.checked);
    enter();
  });
  show("Sign in", el("form.card.stack.sign-in", { onsubmit },
    el("h1", "Sign in"),
    el("p.soft", "The server printed a key when it first started. ", el("code", "aloi keys create --account default"), " makes another."),
    field("API key", secret),
    el("label.row", lasting, "Stay signed in on this device"),
    problem,
    el("button.primary", "Sign in"),
  ));
}
