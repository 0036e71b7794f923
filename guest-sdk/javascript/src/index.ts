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
export { type Input, inStep, List, ListBegin, ListEnd, type Place, select } from "./input.ts";
export type { Output, Rejects } from "./output.ts";
