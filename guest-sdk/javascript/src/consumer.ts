// From the contract's `consumer` interface to the author's agent.
//
// Starting the service calls the author's `start`, and keeps what it returns until the service is
// stopped. A call that does not fit, such as an entry before the start, fails with the code
// `illegal-state` and never reaches the author's code.
//
// The contract has one error type for starting and stopping, and another for entries. The class of the
// error chooses the case, and componentize-js takes a plain object that is thrown as the error of a
// function's result.

import type { Agent, DeclaredAgent, Entry } from "./declare.ts";
import { describe, type Project, parseConfig } from "./description.ts";
import { IllegalStateError, TemporaryError, UserError } from "./errors.ts";
import { toFault, toTemporaryFault } from "./faults.ts";

/** Makes the object that the component exports. The build calls it with the author's default export. */
export function makeConsumer(declared: DeclaredAgent, project: Project): object {
  if (typeof declared?.start !== "function") throw new TypeError("the default export must be made by `agent(…)`");
  let running: Agent | undefined;

  function runningAgent(): Agent {
    if (!running) throw new IllegalStateError("illegal-state", "it is not running");
    return running;
  }

  return {
    describe(): object {
      return describe(declared, project);
    },

    async startService(config: string): Promise<void> {
      try {
        if (running) throw new IllegalStateError("illegal-state", "it is running already");
        running = await declared.start(parseConfig(declared, config));
      } catch (error) {
        throw toServiceError(error);
      }
    },

    async consumeEntry(entry: Entry): Promise<void> {
      try {
        await runningAgent().consume(entry);
      } catch (error) {
        throw toEntryError(error);
      }
    },

    async consumeDeletedEntry(entry: Entry): Promise<void> {
      try {
        await runningAgent().consumeDeleted(entry);
      } catch (error) {
        throw toEntryError(error);
      }
    },

    async stopService(): Promise<void> {
      try {
        await runningAgent().stop?.();
        running = undefined;
      } catch (error) {
        throw toServiceError(error);
      }
    },
  };
}

function toServiceError(error: unknown): object {
  if (error instanceof IllegalStateError) return { tag: "illegal-state", val: toFault(error) };
  if (error instanceof UserError) return { tag: "illegal-argument", val: toFault(error) };
  return { tag: "other", val: toFault(error) };
}

function toEntryError(error: unknown): object {
  if (error instanceof TemporaryError) return { tag: "temporary", val: toTemporaryFault(error) };
  if (error instanceof UserError) return { tag: "permanent", val: toFault(error) };
  return { tag: "other", val: toFault(error) };
}
