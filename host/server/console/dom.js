// Building the page. Text only ever becomes text nodes, never markup.

/** @typedef {Node | string | number | null | undefined | false | {[index: number]: Content}} Content */

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "title"]);

/**
 * An element, written `tag.class.class`.
 * @param {string} selector @param {Record<string, string | number>} attributes @param {...Content} children
 * @returns {Element}
 */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const namespace = SVG_TAGS.has(tag) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of toNodes(children)) element.append(child);
  return element;
}

/** Flattens lists, and leaves out what is empty or false. @param {Content} content @returns {(Node | string)[]} */
function toNodes(content) {
  if (Array.isArray(content)) return content.flatMap(toNodes);
  if (content instanceof Node) return [content];
  return content || content === 0 ? [String(content)] : [];
}

/**
 * Makes `parent` hold `content`, and keeps the nodes that stay, with their focus and selection.
 * @param {Element} parent @param {Content} content
 */
export function show(parent, content) {
  const wanted = toNodes(content).map((node) => (typeof node === "string" ? new Text(node) : node));
  for (const [index, node] of wanted.entries()) {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(node);
    } else if (old instanceof Element && node instanceof Element && isAlike(old, node)) {
      show(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) {
      old.replaceWith(node);
    }
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** A button that posts to the API. @param {string} label @param {string} path @param {object} [body] */
export const action = (label, path, body = {}) =>
  el("button", { type: "button", "data-post": path, "data-body": JSON.stringify(body) }, label);

/** @param {string} href @param {Content} text */
export const link = (href, text) => el("a", { href }, text);

/** @param {string} status */
export const badge = (status) => el("span.badge", { "data-status": status }, status);

/** @param {string[]} headings @param {Content[][]} rows @param {string} empty What to say if there are no rows. */
export function table(headings, rows, empty) {
  if (!rows.length) return el("p.empty", {}, empty);
  const row = (/** @type {string} */ tag, /** @type {Content[]} */ cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(tag, {}, cell)),
    );
  return el(
    "table",
    {},
    el("thead", {}, row("th", headings)),
    el(
      "tbody",
      {},
      rows.map((cells) => row("td", cells)),
    ),
  );
}

/** A failure in full. @param {string} title @param {any} error @param {Content} [more] */
export function failure(title, error, more) {
  const place = [error.step, error.activity].filter(Boolean).join(" / ");
  return el(
    "section.cause",
    {},
    el("h2", {}, title),
    el("p", {}, place && el("strong", {}, place, ": "), `${error.kind} error `, el("code", {}, error.code)),
    el("pre", {}, [error.message, ...error.causes].join("\n")),
    (error.hints ?? []).map((/** @type {string} */ hint) => el("p.soft", {}, hint)),
    more,
  );
}

/** @param {{level: string, activity: string, message: string}} line @param {string} [before] */
export const logLine = (line, before = "") =>
  el("div", { "data-level": line.level }, el("span.soft", {}, `${before}${line.activity}  `), line.message);

/** @param {number} count */
export function bytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  const digits = count < 1024 ? 4 : 3;
  return `${Number((count / 1024 ** power).toPrecision(digits))} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Number(ms.toPrecision(ms < 10 ? 2 : 3))} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

/** @param {string | null | undefined} stamp */
export const time = (stamp) => stamp && new Date(stamp).toLocaleString();

/** Whether two elements differ only in what they hold, or in what the user has opened. @param {Element} old @param {Element} fresh */
function isAlike(old, fresh) {
  return old.tagName === "DETAILS" ? fresh.tagName === "DETAILS" : old.cloneNode().isEqualNode(fresh.cloneNode());
}
