// From the contract's `stage` interface to the author's function. What is thrown here is the failure.

import type { Reader, Writer } from "sluicegate:activity/pipes@1.0.0";
import { configure, type DeclaredActivity, describe, type Port, type Project, ports } from "./declare.ts";
import { fault, TemporaryError, Terminated, temporaryFault, UserError } from "./errors.ts";
import { Input } from "./input.ts";
import { Output, Rejects } from "./output.ts";

type Given<Pipe> = { port: string; pipe: Pipe }[];

function ends<Pipe, End>(port: Port, given: Given<Pipe>, open: (pipe: Pipe) => End): End[] | End | undefined {
  const all = given.filter((one) => one.port === port.name).map((one) => open(one.pipe));
  return port.arity === "many" ? all : all[0];
}

function activityError(error: unknown): object {
  if (error instanceof Terminated) return { tag: "terminated" };
  if (error instanceof TemporaryError) return { tag: "temporary", val: temporaryFault(error) };
  return { tag: error instanceof UserError ? "user" : "processing", val: fault(error) };
}

export function makeStage(declared: DeclaredActivity, project: Project): object {
  if (typeof declared?.run !== "function") throw new TypeError("the default export must be made by `activity(…)`");
  return {
    describe(config: string | undefined): object {
      try {
        if (config !== undefined) configure(declared, config);
      } catch (error) {
        throw fault(error);
      }
      return describe(declared, project);
    },

    async run(config: string, inputs: Given<Reader>, outputs: Given<Writer>): Promise<void> {
      try {
        const named: Record<string, unknown> = { config: configure(declared, config) };
        for (const [index, port] of ports(declared.inputs).entries()) {
          named[port.name] = ends(port, inputs, (pipe) => new Input(port.name, pipe, port.content, index === 0));
        }
        for (const port of ports(declared.outputs)) {
          const output = ends(port, outputs, (pipe) => new Output(pipe, port.content));
          named[port.name] =
            declared.outputs[port.name] === "rejects" ? new Rejects(output as Output<unknown>) : output;
        }
        await declared.run(named as never);
        Output.finishAll();
      } catch (error) {
        if (!Output.nothingIsRead()) throw activityError(error);
      }
    },
  };
}
