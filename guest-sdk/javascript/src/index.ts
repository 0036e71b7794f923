/**
 * Write Sluicegate activities and agents in JavaScript or TypeScript.
 *
 * ```js
 * import { activity } from "sluicegate";
 *
 * export default activity({ summary: "Upper-cases each line." }, ({ input, output }) => {
 *   for (const line of input) output.write(line.toUpperCase());
 * });
 * ```
 */

/// <reference path="./host.d.ts" />

export * as context from "./context.ts";
export { type Agent, activity, agent, type Entry, type Needs, type PortSpec } from "./declare.ts";
export { IllegalStateError, ProcessingError, TemporaryError, Terminated, UserError } from "./errors.ts";
export { inStep } from "./in-step.ts";
export { type Input, select } from "./input.ts";
export { List, ListBegin, ListEnd } from "./lists.ts";
export type { Output } from "./output.ts";
export type { Place } from "./place.ts";
export type { Rejects } from "./rejects.ts";
