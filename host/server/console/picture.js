// A pipeline as a picture: activities in columns, and what flows on the pipes between them.

import { bytes, duration, el } from "./dom.js";

const BOX_WIDTH = 156;
const BOX_HEIGHT = 50;
const COLUMN_STEP = 252;
const ROW_STEP = 72;

/** @typedef {{x: number, y: number}} Point */

/** @param {string} text */
const shortened = (text) => (text.length > 22 ? `${text.slice(0, 21)}…` : text);

/**
 * The top left corner of each activity's box, which is one column to the right of all that it reads.
 * @param {[string, any][]} activities @returns {Map<string, Point>}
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
  const boxesInColumn = [];
  const corners = new Map();
  for (const [name] of activities) {
    const index = column(name);
    const row = boxesInColumn[index] ?? 0;
    boxesInColumn[index] = row + 1;
    corners.set(name, { x: 1 + index * COLUMN_STEP, y: 1 + row * ROW_STEP });
  }
  return corners;
}

/**
 * An arrow from the right of one box to the left of another.
 * @param {Point} from @param {Point} to
 * @param {{title: string, rate: number, total: number, isFlowing: boolean}} pipe
 */
function arrow(from, to, { title, rate, total, isFlowing }) {
  const x1 = from.x + BOX_WIDTH;
  const y1 = from.y + BOX_HEIGHT / 2;
  const x2 = to.x;
  const y2 = to.y + BOX_HEIGHT / 2;
  const labelX = x2 - (COLUMN_STEP - BOX_WIDTH) / 2;
  return el(
    isFlowing ? "g.pipe.flowing" : "g.pipe",
    {},
    el("title", {}, title),
    el("path", { d: `M${x1} ${y1} C${x1 + 30} ${y1} ${x1} ${y2} ${x1 + 30} ${y2} H${x2} m-6 -4 l6 4 l-6 4` }),
    el("text", { x: labelX, y: y2 - 8 }, `${bytes(Math.round(rate))}/s`),
    el("text", { x: labelX, y: y2 + 17 }, bytes(total)),
  );
}

/** @param {string} name @param {any} activity @param {Point} corner */
function box(name, { status, caused_by, running_ms, peak_memory_bytes, progress }, corner) {
  const percent =
    status === "running" && progress?.total ? ` ${Math.floor((100 * progress.done) / progress.total)}%` : "";
  const state = caused_by ? `terminated by ${caused_by}` : `${status}${percent}, ${duration(running_ms)}`;
  return el(
    "g.activity",
    { "data-status": status, transform: `translate(${corner.x} ${corner.y})` },
    el("title", {}, `${name}: ${state}, ${bytes(peak_memory_bytes)} of memory`),
    el("rect", { width: BOX_WIDTH, height: BOX_HEIGHT, rx: 6 }),
    el("text.name", { x: 10, y: 21 }, shortened(name)),
    el("text", { x: 10, y: 39 }, caused_by ? status : shortened(state)),
  );
}

/**
 * @param {Record<string, any>} report The `activities` of a step.
 * @param {(reader: string, pipe: number) => number} rateOf Bytes a second.
 */
export function pipeline(report, rateOf) {
  const activities = Object.entries(report);
  const corners = layOut(activities);
  const cornerOf = (/** @type {string} */ name) => corners.get(name) ?? { x: 0, y: 0 };

  const arrows = [];
  for (const [name, activity] of activities) {
    for (const [index, pipe] of (activity.pipes ?? []).entries()) {
      if (!pipe.from) continue;
      const title = `${pipe.from} to ${name}.${pipe.port}: ${pipe.blocks} blocks`;
      const rate = rateOf(name, index);
      const isFlowing = activity.status === "running" && rate > 0;
      arrows.push(arrow(cornerOf(pipe.from), cornerOf(name), { title, rate, total: pipe.bytes, isFlowing }));
    }
  }
  const boxes = activities.map(([name, activity]) => box(name, activity, cornerOf(name)));

  const points = [...corners.values()];
  const width = Math.max(...points.map(({ x }) => x)) + BOX_WIDTH + 1;
  const height = Math.max(...points.map(({ y }) => y)) + BOX_HEIGHT + 1;
  return el("div.picture", {}, el("svg", { width, height }, arrows, boxes));
}
