// A pipeline as a picture: activities in columns, and what flows on the pipes between them.

import { bytes, duration, el } from "./dom.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [156, 50, 252, 72];

/** @param {string} text */
const fitted = (text) => (text.length > 22 ? `${text.slice(0, 21)}…` : text);

/**
 * Each activity's place: one column to the right of all that it reads.
 * @param {[string, any][]} activities @returns {Map<string, {x: number, y: number}>}
 */
function layOut(activities) {
  const byName = new Map(activities);
  /** @type {Map<string, number>} */
  const columns = new Map();
  /** @param {string} name @returns {number} */
  const column = (name) => {
    const writers = () => (byName.get(name).pipes ?? []).flatMap((/** @type {any} */ pipe) => pipe.from ?? []);
    if (!columns.has(name)) columns.set(name, 1 + Math.max(-1, ...writers().map(column)));
    return columns.get(name) ?? 0;
  };
  /** @type {number[]} */
  const filled = [];
  return new Map(
    activities.map(([name]) => {
      const at = column(name);
      filled[at] = (filled[at] ?? 0) + 1;
      return [name, { x: 1 + at * ACROSS, y: 1 + (filled[at] - 1) * DOWN }];
    }),
  );
}

/**
 * @param {Record<string, any>} report The `activities` of a step.
 * @param {(reader: string, pipe: number) => number} rate Bytes a second.
 */
export function pipeline(report, rate) {
  const activities = Object.entries(report);
  const places = layOut(activities);
  const place = (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0 };
  const pipes = activities.flatMap(([name, activity]) =>
    (activity.pipes ?? []).map((/** @type {any} */ pipe, /** @type {number} */ index) => {
      if (!pipe.from) return null;
      const [from, to, flow] = [place(pipe.from), place(name), rate(name, index)];
      const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
      const label = (/** @type {number} */ y, /** @type {string} */ text) =>
        el("text", { x: x2 - (ACROSS - WIDTH) / 2, y }, text);
      return el(
        activity.status === "running" && flow > 0 ? "g.pipe.flowing" : "g.pipe",
        {},
        el("title", {}, `${pipe.from} to ${name}.${pipe.port}: ${pipe.blocks} blocks`),
        el("path", { d: `M${x1} ${y1} C${x1 + 30} ${y1} ${x1} ${y2} ${x1 + 30} ${y2} H${x2} m-6 -4 l6 4 l-6 4` }),
        label(y2 - 8, `${bytes(Math.round(flow))}/s`),
        label(y2 + 17, bytes(pipe.bytes)),
      );
    }),
  );
  const boxes = activities.map(([name, { status, caused_by, running_ms, peak_memory_bytes, progress }]) => {
    const share =
      status === "running" && progress?.total ? ` ${Math.floor((100 * progress.done) / progress.total)}%` : "";
    const state = caused_by ? `terminated by ${caused_by}` : `${status}${share}, ${duration(running_ms)}`;
    return el(
      "g.activity",
      { "data-status": status, transform: `translate(${place(name).x} ${place(name).y})` },
      el("title", {}, `${name}: ${state}, ${bytes(peak_memory_bytes)} of memory`),
      el("rect", { width: WIDTH, height: HEIGHT, rx: 6 }),
      el("text.name", { x: 10, y: 21 }, fitted(name)),
      el("text", { x: 10, y: 39 }, caused_by ? status : fitted(state)),
    );
  });
  const most = (/** @type {"x" | "y"} */ axis) => Math.max(...[...places.values()].map((at) => at[axis]));
  return el(
    "div.picture",
    {},
    el("svg", { width: most("x") + WIDTH + 1, height: most("y") + HEIGHT + 1 }, pipes, boxes),
  );
}
