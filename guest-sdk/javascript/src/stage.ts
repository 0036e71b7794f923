// From the contract's `stage` interface to the author's function.
//
// `run` wraps each of the host's pipes in an `Input` or an `Output`, calls the function with them by
// name, and turns the way it ended into the contract's answer. componentize-js takes a plain object that
// is thrown as the error of a function's result.
//
// Outputs are completed only after the function has returned, or by an explicit `finish`. So an
// exception can never make a cut-off stream look complete to its reader.

import type { Reader, Writer } from "sluicegate:activity/pipes@1.0.0";
import type { DeclaredActivity } from "./declare.ts";
import { describe, describePorts, type Port, type Project, parseConfig } from "./description.ts";
import { TemporaryError, Terminated, UserError } from "./errors.ts";
import { toFault, toTemporaryFault } from "./faults.ts";
import { Input } from "./input.ts";
import { Output } from "./output.ts";
import { Rejects } from "./rejects.ts";

interface Connection<Pipe> {
  port: string;
  pipe: Pipe;
}

/** Makes the object that the component exports. The build calls it with the author's default export. */
export function makeStage(declared: DeclaredActivity, project: Project): object {
  if (typeof declared?.run !== "function") throw new TypeError("the default export must be made by `activity(…)`");
  return {
    describe(config: string | undefined): object {
      try {
        if (config !== undefined) parseConfig(declared, config);
      } catch (error) {
        throw toFault(error);
      }
      return describe(declared, project);
    },

    async run(config: string, inputs: Connection<Reader>[], outputs: Connection<Writer>[]): Promise<void> {
      try {
        const named = { config: parseConfig(declared, config), ...openPorts(declared, inputs, outputs) };
        await declared.run(named as never);
        Output.finishAll();
      } catch (error) {
        // If nothing is read, the error is the one that ended the writing, though it may have been wrapped.
        if (!Output.nothingIsRead()) throw toActivityError(error);
      }
    },
  };
}

/** The argument for each of the function's ports, by name. */
function openPorts(
  declared: DeclaredActivity,
  inputs: Connection<Reader>[],
  outputs: Connection<Writer>[],
): Record<string, unknown> {
  const ports: Record<string, unknown> = {};
  for (const [index, port] of describePorts(declared.inputs).entries()) {
    const passMarkers = index === 0;
    const readers = pipesOf(port, inputs).map((pipe) => new Input(port.name, pipe, port.content, passMarkers));
    ports[port.name] = port.arity === "many" ? readers : readers[0];
  }
  for (const port of describePorts(declared.outputs)) {
    const writers = pipesOf(port, outputs).map((pipe) => new Output(pipe, port.content));
    if (declared.outputs[port.name] === "rejects") {
      ports[port.name] = new Rejects(writers[0]);
    } else {
      ports[port.name] = port.arity === "many" ? writers : writers[0];
    }
  }
  return ports;
}

function pipesOf<Pipe>(port: Port, connections: Connection<Pipe>[]): Pipe[] {
  return connections.filter((connection) => connection.port === port.name).map((connection) => connection.pipe);
}

function toActivityError(error: unknown): object {
  if (error instanceof Terminated) return { tag: "terminated" };
  if (error instanceof TemporaryError) return { tag: "temporary", val: toTemporaryFault(error) };
  if (error instanceof UserError) return { tag: "user", val: toFault(error) };
  return { tag: "processing", val: toFault(error) };
}
