// What a guest can learn from the host and tell it. `console` reaches the log too.

import * as host from "sluicegate:activity/context@1.0.0";
import { UserError } from "./errors.ts";

/** Logs a message. */
export function log(message: unknown, level: "debug" | "info" | "warn" | "error" = "info"): void {
  host.log(level, String(message));
}

/** Reports how far the work is, in any unit. */
export function progress(done: number, total?: number): void {
  host.progress(BigInt(Math.round(done)), total === undefined ? undefined : BigInt(Math.round(total)));
}

/** The value of a secret. One that was not granted is a user error. */
export function secret(name: string): string {
  const value = host.secret(name);
  if (value === undefined) throw new UserError("not-granted", `the secret \`${name}\` is not granted`);
  return value;
}

/** Counts from 1, across retries and restarts. */
export function attempt(): number {
  return host.attempt();
}

/** The same for every attempt at one piece of work, and different for any other. */
export function idempotencyKey(): string {
  return host.idempotencyKey();
}
