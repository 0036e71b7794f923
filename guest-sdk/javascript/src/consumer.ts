// From the contract's `consumer` interface to the author's agent. What is thrown here is the failure.

import { type Agent, configure, type DeclaredAgent, describe, type Entry, type Project } from "./declare.ts";
import { fault, IllegalStateError, TemporaryError, temporaryFault, UserError } from "./errors.ts";

async function serviceCall(call: () => unknown): Promise<void> {
  try {
    await call();
  } catch (error) {
    const tag =
      error instanceof IllegalStateError ? "illegal-state" : error instanceof UserError ? "illegal-argument" : "other";
    throw { tag, val: fault(error) };
  }
}

async function entryCall(call: () => unknown): Promise<void> {
  try {
    await call();
  } catch (error) {
    if (error instanceof TemporaryError) throw { tag: "temporary", val: temporaryFault(error) };
    throw { tag: error instanceof UserError ? "permanent" : "other", val: fault(error) };
  }
}

export function makeConsumer(declared: DeclaredAgent, project: Project): object {
  if (typeof declared?.start !== "function") throw new TypeError("the default export must be made by `agent(…)`");
  let running: Agent | undefined;
  const instance = (): Agent => {
    if (!running) throw new IllegalStateError("illegal-state", "it is not running");
    return running;
  };
  return {
    describe: () => describe(declared, project),
    startService: (config: string) =>
      serviceCall(async () => {
        if (running) throw new IllegalStateError("illegal-state", "it is running already");
        running = await declared.start(configure(declared, config));
      }),
    consumeEntry: (entry: Entry) => entryCall(() => instance().consume(entry)),
    consumeDeletedEntry: (entry: Entry) => entryCall(() => instance().consumeDeleted(entry)),
    stopService: () =>
      serviceCall(async () => {
        await instance().stop?.();
        running = undefined;
      }),
  };
}
