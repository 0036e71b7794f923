// The views of agents, and of the entries that failed.

import { all, api } from "./api.js";
import { action, badge, duration, el, failure, link, logLine, table, time } from "./dom.js";

export async function agents() {
  const rows = (await all("agents")).map(({ name, state, status }) => [
    link(`#/agents/${name}`, name),
    badge(state),
    ...(status
      ? [status.feed, status.delivered, duration(status.lag_seconds * 1000), status.parked_count, status.failed_count]
      : []),
  ]);
  return [
    el("h1", {}, "Agents"),
    table(["Name", "State", "Feed", "Delivered", "Lag", "Parked", "Failed"], rows, "There are none."),
  ];
}

/** @param {string} name */
export async function agent(name) {
  const path = `agents/${name}`;
  const { state, error, status, logs } = await api(path);
  const entries = (/** @type {any[]} */ list) =>
    table(
      ["Entry", "Changed", "Attempts", "Error", ""],
      list.map((entry) => [
        el("details", {}, el("summary", {}, entry.id), el("pre", {}, entry.xml)),
        time(entry.time),
        entry.attempts,
        [el("code", {}, entry.error.code), " ", entry.error.message],
        action("Retry", `${path}/retry`, { ids: [entry.id] }),
      ]),
      "There are none.",
    );
  const toggle = state === "running" ? action("Stop", `${path}/stop`) : action("Start", `${path}/start`);
  const blocked =
    status?.blocked && el("p", {}, `It stopped at ${status.blocked.id}. `, action("Skip that entry", `${path}/skip`));
  return [
    el("div.title", {}, el("h1", {}, name), badge(state), toggle),
    error && failure("Why it failed", error, blocked),
    status?.feed_error && failure("The feed does not answer", status.feed_error),
    status && [
      el(
        "p.soft",
        {},
        `${status.feed}: ${status.delivered} delivered, ${status.waiting} waiting`,
        status.polled && `, last read ${time(status.polled)}`,
      ),
      el(
        "div.title",
        {},
        el("h2", {}, `Failed entries (${status.failed_count})`),
        status.failed_count > 0 && action("Retry all", `${path}/retry`),
      ),
      entries(status.failed),
      el("h2", {}, `Parked entries (${status.parked_count})`),
      entries(status.parked),
    ],
    el("h2", {}, "Log"),
    el(
      "div.log",
      {},
      logs.map((/** @type {any} */ line) => logLine(line)),
    ),
  ];
}
