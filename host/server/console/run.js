// The view of one run: its root cause, its plan, and its log.

import { api } from "./api.js";
import { action, badge, duration, el, failure, logLine } from "./dom.js";
import { pipeline } from "./picture.js";

const LOG_LINES = 1000;
/** A step with more children than this shows only those that need attention. */
const MAX_CHILDREN = 200;

/** @typedef {import("./dom.js").Content} Content */

/** @param {any} report */
function rootCause(report) {
  const stopped = Object.entries(report.steps).flatMap(([step, { activities }]) =>
    Object.entries(activities).flatMap(([name, { caused_by }]) =>
      caused_by ? `${step} / ${name}, by ${caused_by}` : [],
    ),
  );
  return [
    report.error && failure("Root cause", report.error),
    stopped.length > 0 && el("p.terminated", {}, el("strong", {}, "Merely terminated: "), stopped.join("; ")),
  ];
}

/** The steps as boxes in boxes. @param {any} report @param {any} before The report of a moment ago. */
function plan(report, before) {
  /** @type {Map<string | undefined, string[]>} */
  const children = new Map();
  for (const [name, { parent }] of Object.entries(report.steps)) {
    const siblings = children.get(parent) ?? [];
    siblings.push(name);
    children.set(parent, siblings);
  }
  /** @param {string} name @returns {Content} */
  const box = (name) => {
    const step = report.steps[name];
    const earlier = before?.steps[name];
    const inside = children.get(name) ?? [];
    // While a step runs, a rate is that since the last look. Afterwards, it is the average.
    const hasMovedOn =
      step.status === "running" && earlier?.attempts === step.attempts && earlier.elapsed_ms < step.elapsed_ms;
    const since = hasMovedOn ? earlier : null;
    /** @param {string} reader @param {number} pipe */
    const rate = (reader, pipe) => {
      const bytesAt = (/** @type {any} */ moment) => moment?.activities?.[reader]?.pipes[pipe].bytes ?? 0;
      const elapsedMs = step.elapsed_ms - (since?.elapsed_ms ?? 0);
      return (1000 * (bytesAt(step) - bytesAt(since))) / elapsedMs || 0;
    };
    const isQuiet = (/** @type {string} */ child) =>
      ["done", "pending", "skipped"].includes(report.steps[child].status);
    const shown =
      inside.length > MAX_CHILDREN ? inside.filter((child) => !isQuiet(child)).slice(0, MAX_CHILDREN) : inside;
    const facts = [
      step.kind,
      step.attempts > 1 && `attempt ${step.attempts}`,
      step.elapsed_ms && duration(step.elapsed_ms),
    ];
    return el(
      "div.step",
      { "data-status": step.status, "data-kind": step.kind },
      el(
        "div.title",
        {},
        el("strong", {}, name),
        badge(step.status),
        el("span.soft", {}, facts.filter(Boolean).join(" · ")),
      ),
      Object.keys(step.activities).length > 0 && pipeline(step.activities, rate),
      [step.kind === "pipeline" && step.error, step.exception_error].map(
        (error) => error && el("div.brief", {}, el("code", {}, error.code), " ", error.message),
      ),
      Object.entries(step.outputs).map(([port, blocks]) =>
        el("details", {}, el("summary", {}, port), el("pre", {}, JSON.stringify(blocks, null, 1))),
      ),
      inside.length > 0 && el("div.steps", {}, shown.map(box)),
      shown.length < inside.length && el("p.soft", {}, `and ${inside.length - shown.length} more`),
    );
  };
  return children.get(undefined)?.map(box);
}

/** @param {string} id @returns {() => Promise<Content>} */
export function run(id) {
  const path = `runs/${id}`;
  /** @type {{workflow?: string, report?: any, lines: any[]}} */
  const seen = { lines: [] };
  return async () => {
    seen.workflow ??= (await api(`${path}/history`)).workflow;
    const before = seen.report;
    const report = await api(path);
    const { items } = await api(`${path}/logs?limit=${LOG_LINES}&after=${seen.lines.at(-1)?.number ?? ""}`);
    const isLive = report.status === "running";
    const isUnchanged = !items.length && before?.status === report.status && before.elapsed_ms === report.elapsed_ms;
    if (!isLive && isUnchanged) return null;
    seen.report = report;
    seen.lines = [...seen.lines, ...items].slice(-LOG_LINES);
    const stops = [action("Stop", `${path}/stop`), action("Stop now", `${path}/stop?now=true`)];
    return [
      el(
        "div.title",
        {},
        el("h1", {}, seen.workflow),
        badge(report.status),
        el("span.soft", {}, el("code", {}, report.id), ` · ${duration(report.elapsed_ms)}`),
        isLive ? stops : report.status !== "done" && action("Restart", `${path}/restart`),
      ),
      el("div", {}, rootCause(report)),
      plan(report, before),
      el("h2", {}, "Log"),
      el(
        "div.log",
        {},
        seen.lines.map(({ time, step, line }) => logLine(line, `${new Date(time).toLocaleTimeString()}  ${step}/`)),
      ),
    ];
  };
}
