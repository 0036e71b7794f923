// Declaring an activity or an agent, and the description that comes of it.

import { UserError } from "./errors.ts";
import type { Input } from "./input.ts";
import type { Output, Rejects } from "./output.ts";

export type Content = "text" | "json" | "bytes" | "any";

/** A port's content, or that with its arity and summary. The output `"rejects"` takes bad records. */
export type PortSpec =
  Content | "rejects" | { content: Content; arity?: "one" | "optional" | "many"; summary?: string };

type Ports = Record<string, PortSpec>;

/** What a guest asks for. It grants nothing, but lets `sluicegate check` say what is missing. */
export interface Needs {
  read?: string[];
  write?: string[];
  net?: string[];
  secrets?: string[];
  memory?: string;
}

export interface Options {
  /** Defaults to the project's name. */
  name?: string;
  summary?: string;
  /** The JSON Schema of its configuration. Defaults that it gives for top-level keys are filled in. */
  config?: { properties?: Record<string, Record<string, unknown>> } & Record<string, unknown>;
  needs?: Needs;
}

// biome-ignore lint/suspicious/noExplicitAny: like what JSON.parse returns, it is the author's to narrow
type Json = any;

type Block<Spec> = Spec extends { content: infer Inner }
  ? Block<Inner>
  : Spec extends "text"
    ? string
    : Spec extends "json"
      ? Json
      : Uint8Array;

type Several<Spec, End> = Spec extends { arity: "many" }
  ? End[]
  : Spec extends { arity: "optional" }
    ? End | undefined
    : End;

type Arguments<Inputs, Outputs> = { [Name in keyof Inputs]: Several<Inputs[Name], Input<Block<Inputs[Name]>>> } & {
  [Name in keyof Outputs]: Outputs[Name] extends "rejects"
    ? Rejects
    : Several<Outputs[Name], Output<Block<Outputs[Name]>>>;
} & { config: Json };

export interface DeclaredActivity extends Options {
  inputs: Ports;
  outputs: Ports;
  run(ports: never): unknown;
}

/**
 * Declares the activity of this component, which must be the default export of `main.js` or `main.ts`.
 *
 * Unless it says otherwise, it has one text port named `input` and one named `output`. `run` gets its
 * ports by name, and `config`. It may be `async`, in order to use `fetch`.
 */
export function activity<
  const Inputs extends Ports = { input: "text" },
  const Outputs extends Ports = { output: "text" },
>(
  options: Options & { inputs?: Inputs; outputs?: Outputs },
  run: (ports: Arguments<Inputs, Outputs>) => void | Promise<void>,
): DeclaredActivity {
  return { inputs: { input: "text" }, outputs: { output: "text" }, ...options, run };
}

/** An entry or a tombstone of the feed: its `id` or `ref`, and the element as a document. */
export interface Entry {
  id: string;
  xml: string;
}

/** A `UserError` sets an entry aside, a `TemporaryError` has it resubmitted, and any other stops the daemon. */
export interface Agent {
  /** Takes a new or changed entry, perhaps more than once. */
  consume(entry: Entry): void | Promise<void>;
  /** Takes a deletion. */
  consumeDeleted(entry: Entry): void | Promise<void>;
  /** Runs at shutdown. */
  stop?(): void | Promise<void>;
}

export interface DeclaredAgent extends Options {
  start(config: Json): Agent | Promise<Agent>;
}

/** Declares the agent of this component. `start` runs once, before any entry. */
export function agent(options: Options, start: DeclaredAgent["start"]): DeclaredAgent {
  return { ...options, start };
}

export interface Port {
  name: string;
  summary: string;
  content: Content;
  arity: "one" | "optional" | "many";
}

export function ports(specs: Ports): Port[] {
  return Object.entries(specs).map(([name, spec]) => {
    if (spec === "rejects") return { name, summary: "Bad records.", content: "json", arity: "optional" };
    return { name, summary: "", arity: "one", ...(typeof spec === "string" ? { content: spec } : spec) };
  });
}

export interface Project {
  name: string;
  version: string;
}

export function describe(declared: Options & { inputs?: Ports; outputs?: Ports }, project: Project): object {
  return {
    name: declared.name ?? project.name,
    version: project.version,
    summary: declared.summary ?? "",
    configSchema: declared.config && JSON.stringify({ type: "object", ...declared.config }),
    inputs: ports(declared.inputs ?? {}),
    outputs: ports(declared.outputs ?? {}),
    extra: JSON.stringify({ needs: declared.needs }),
  };
}

export function configure(declared: Options, json: string): object {
  if (!declared.config && json !== "{}") throw new UserError("invalid-config", "it takes no configuration");
  const keys = Object.entries(declared.config?.properties ?? {}).filter(([, schema]) => schema.default !== undefined);
  return { ...Object.fromEntries(keys.map(([key, schema]) => [key, schema.default])), ...JSON.parse(json) };
}
