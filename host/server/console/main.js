// Signing in, choosing the view for the address, and keeping it fresh.
//
// A view is a function that asks the API and returns what to show. The open view is called again and
// again, and `show` changes only the nodes that differ. Buttons carry their request in `data-post`, so
// one listener serves them all, and they need no state that a refresh could lose.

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

const header = /** @type {Element} */ (document.querySelector("header"));
const notice = /** @type {Element} */ (document.querySelector("#notice"));
const main = /** @type {Element} */ (document.querySelector("main"));

/** Counts the views that have been opened, so that one which was left stops. */
let viewsOpened = 0;

/** Shows an error. Given anything else, it clears the notice. @param {unknown} error */
function showNotice(error) {
  show(notice, error instanceof Error && error.message);
  if (Object(error).status === 401) signIn(null);
}

/** @param {string | null} given */
function signIn(given) {
  token.set(given);
  openView();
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

async function openView() {
  viewsOpened += 1;
  const number = viewsOpened;
  const isOpen = () => number === viewsOpened;
  const [path, query] = location.hash.slice(2).split("?");
  const [first, name = ""] = path.split("/");
  const section = Object.hasOwn(VIEWS, first) ? first : "runs";
  const tab = (/** @type {string} */ to) =>
    el("a", { href: `#/${to}`, "aria-current": to === section ? "page" : "false" }, to);
  const signOut = el("button", { type: "button", id: "sign-out" }, "Sign out");
  show(header, [el("strong", {}, "Sluicegate"), token.get() && [el("nav", {}, Object.keys(VIEWS).map(tab)), signOut]]);
  main.replaceChildren(token.get() ? "" : signInForm());

  const view = VIEWS[section](encodeURIComponent(decodeURIComponent(name)), new URLSearchParams(query));
  let hasFailed = false;
  while (isOpen() && token.get()) {
    try {
      const content = document.hidden ? null : await view();
      if (isOpen() && content) show(main, content);
      if (hasFailed) show(notice, null);
      hasFailed = false;
    } catch (error) {
      if (isOpen()) showNotice(error);
      hasFailed = true;
    }
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
  }
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { post, body = "{}" } = target.dataset;
  if (target.id === "sign-out") signIn(null);
  if (post) api(post, "POST", JSON.parse(body)).then(showNotice, showNotice);
});
addEventListener("hashchange", () => {
  show(notice, null);
  openView();
});
openView();
