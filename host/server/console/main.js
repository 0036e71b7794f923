// Signing in, choosing the view for the address, and keeping it fresh.

import { agent, agents } from "./agent.js";
import { api, token } from "./api.js";
import { el, show } from "./dom.js";
import { components, runs, usage, workflows } from "./lists.js";
import { run } from "./run.js";

const REFRESH_MS = 750;

/** @typedef {() => Promise<import("./dom.js").Content>} View */
/** @type {Record<string, (name: string, query: URLSearchParams) => View>} */
const VIEWS = {
  runs: (id, query) => (id ? run(id) : () => runs(query)),
  workflows: () => workflows,
  components: () => components,
  agents: (name) => (name ? () => agent(name) : agents),
  usage: () => usage,
};

const [header, notice, main] = /** @type {Element[]} */ (
  ["header", "#notice", "main"].map((part) => document.querySelector(part))
);
/** Counts the views that have been opened, so that one which was left stops. */
let opened = 0;

/** @param {unknown} error */
function report(error) {
  show(notice, error instanceof Error && error.message);
  if (Object(error).status === 401) signIn(null);
}

/** @param {string | null} given */
function signIn(given) {
  token.set(given);
  open();
}

function signInForm() {
  const input = el("input", {
    id: "token",
    type: "password",
    required: "",
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const form = el(
    "form",
    {},
    el("h1", {}, "Sign in"),
    el("label", { for: "token" }, "Your tenant's token"),
    input,
    el("button", {}, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    show(notice, null);
    signIn(/** @type {HTMLInputElement} */ (input).value.trim());
  });
  return form;
}

async function open() {
  const own = ++opened;
  const [path, query] = location.hash.slice(2).split("?");
  const [first, name = ""] = path.split("/");
  const section = Object.hasOwn(VIEWS, first) ? first : "runs";
  const tab = (/** @type {string} */ to) =>
    el("a", { href: `#/${to}`, "aria-current": to === section ? "page" : "false" }, to);
  const signOut = el("button", { type: "button", id: "sign-out" }, "Sign out");
  show(header, [el("strong", {}, "Sluicegate"), token.get() && [el("nav", {}, Object.keys(VIEWS).map(tab)), signOut]]);
  main.replaceChildren(token.get() ? "" : signInForm());

  const view = VIEWS[section](encodeURIComponent(decodeURIComponent(name)), new URLSearchParams(query));
  for (let hasFailed = false; own === opened && token.get(); ) {
    try {
      const content = document.hidden ? null : await view();
      if (own === opened && content) show(main, content);
      if (hasFailed) show(notice, null);
      hasFailed = false;
    } catch (error) {
      if (own === opened) report(error);
      hasFailed = true;
    }
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { post, body = "{}" } = target.dataset;
  if (target.id === "sign-out") signIn(null);
  if (post) api(post, "POST", JSON.parse(body)).then(report, report);
});
addEventListener("hashchange", () => {
  show(notice, null);
  open();
});
open();
