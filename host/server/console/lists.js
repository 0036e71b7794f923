// The views that are tables: runs, workflows, components and usage.

import { all, api } from "./api.js";
import { badge, bytes, duration, el, link, table, time } from "./dom.js";

/** @param {URLSearchParams} query */
export async function runs(query) {
  const page = await api(`runs?${query}`);
  /** The same list with a parameter changed. @param {string} key @param {string} value */
  const changed = (key, value) => {
    const kept = [...query].filter(([other]) => other !== key && other !== "after");
    return `#/runs?${new URLSearchParams(value ? [...kept, [key, value]] : kept)}`;
  };
  const filters = ["", "running", "failed", "stopped", "done"].map((status) =>
    el(
      "a",
      { href: changed("status", status), "aria-current": String(status === (query.get("status") ?? "")) },
      status || "all",
    ),
  );
  const rows = page.items.map((/** @type {any} */ run) => [
    link(`#/runs/${run.id}`, el("code", {}, run.id)),
    link(changed("workflow", run.workflow), run.workflow),
    badge(run.status),
    time(run.started),
    duration(Math.max(0, (run.ended ? Date.parse(run.ended) : Date.now()) - Date.parse(run.started))),
    run.error && el("div.brief", {}, el("code", {}, run.error.code), " ", run.error.message),
  ]);
  return [
    el(
      "div.title",
      {},
      el("h1", {}, "Runs", query.has("workflow") && ` of ${query.get("workflow")}`),
      el("nav", {}, filters),
    ),
    table(
      ["Run", "Workflow", "Status", "Started", "Took", "Root cause"],
      rows,
      "There are no runs here. Calls are listed only if they fail.",
    ),
    page.next && el("p", {}, link(changed("after", page.next), "Older runs")),
  ];
}

export async function workflows() {
  const [stored, schedules] = await Promise.all([all("workflows"), all("schedules")]);
  const rows = stored.map(({ name, uses, updated }) => [
    link(`#/runs?workflow=${encodeURIComponent(name)}`, name),
    Object.keys(uses).join(", "),
    time(updated),
  ]);
  const times = schedules.map(({ name, schedule, next, last_run, last_error }) => [
    name,
    schedule.workflow,
    [el("code", {}, schedule.cron), ` ${schedule.time_zone}`],
    time(next),
    [last_run && link(`#/runs/${last_run}`, "Last run"), last_error && el("div.soft", {}, last_error.message)],
  ]);
  return [
    el("h1", {}, "Workflows"),
    table(["Name", "Uses", "Stored"], rows, "There are none yet. sluicegate deploy stores one."),
    el("h2", {}, "Schedules"),
    table(["Name", "Workflow", "When", "Next", "Last time"], times, "There are none."),
  ];
}

export async function components() {
  const ports = (/** @type {any[]} */ list) => list.map((port) => `${port.name} (${port.content})`).join(", ");
  const rows = (await all("components")).map(({ name, digest, bytes: size, uploaded, description }) => [
    [el("strong", {}, name), ` ${description.version}`, el("div.soft", {}, description.summary)],
    description.agent
      ? "an agent"
      : [el("div", {}, "in: ", ports(description.inputs)), "out: ", ports(description.outputs)],
    el("code", { title: digest }, digest.slice(0, 19)),
    bytes(size),
    time(uploaded),
  ]);
  return [
    el("h1", {}, "Components"),
    table(["Name", "Ports", "Digest", "Size", "Uploaded"], rows, "None has been uploaded."),
  ];
}

export async function usage() {
  const { tenant, quotas, grants, ...used } = await api("usage");
  /** @param {string} what @param {number} value @param {number} max @param {(value: number) => string} write */
  const held = (what, value, max, write) => [
    what,
    el("meter", { value, max, high: max * 0.9 }),
    `${write(value)} of ${write(max)}`,
  ];
  const now = [
    held("Runs under way", used.running, quotas.concurrent_runs, String),
    held("Recorded runs that have not ended", used.unfinished, quotas.concurrent_runs + quotas.queued_runs, String),
    held("Memory", used.memory_bytes, quotas.memory, bytes),
    held("Storage", used.storage_bytes, quotas.storage, bytes),
  ];
  const total = [
    ["Processor time", duration(used.cpu_seconds * 1000)],
    ["Memory", `${bytes(used.memory_byte_seconds)} × seconds`],
    ["Read from pipes", bytes(used.bytes_in)],
    ["Written to pipes", bytes(used.bytes_out)],
    ["Pipelines run", `${used.runs}, of which ${used.failures} failed`],
  ];
  const terms = [
    ["Longest run", quotas.run_time],
    ["Largest upload", bytes(quotas.upload)],
    ["Requests a second", quotas.requests_per_second],
    ["Origins", grants.net.join(", ") || "none"],
  ];
  return [
    el("h1", {}, `Usage of ${tenant}`),
    table(["Now", "", ""], now, ""),
    table(["In all", ""], total, ""),
    table(["Terms", ""], terms, ""),
  ];
}
