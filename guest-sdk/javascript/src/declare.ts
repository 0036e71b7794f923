// Declaring an activity or an agent.
//
// `activity` and `agent` only gather their arguments in an object, which the author exports and the
// build hands to `stage.ts` or `consumer.ts`. Most of this file is types, which work out the argument
// of the author's function from the ports that were declared.

import type { Input } from "./input.ts";
import type { Output } from "./output.ts";
import type { Rejects } from "./rejects.ts";

export type Content = "text" | "json" | "bytes" | "any";

export type Arity = "one" | "optional" | "many";

/** A port's content, or that with its arity and summary. The output `"rejects"` takes bad records. */
export type PortSpec = Content | "rejects" | { content: Content; arity?: Arity; summary?: string };

export type Ports = Record<string, PortSpec>;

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

/** The type of one block of a port. */
type BlockOf<Spec> = Spec extends { content: infer Inner }
  ? BlockOf<Inner>
  : Spec extends "text"
    ? string
    : Spec extends "json"
      ? Json
      : Uint8Array;

/** One `End`, an optional one or an array of them, as the port's arity says. */
type WithArity<Spec, End> = Spec extends { arity: "many" }
  ? End[]
  : Spec extends { arity: "optional" }
    ? End | undefined
    : End;

type InputArguments<Specs> = { [Name in keyof Specs]: WithArity<Specs[Name], Input<BlockOf<Specs[Name]>>> };

type OutputArguments<Specs> = {
  [Name in keyof Specs]: Specs[Name] extends "rejects" ? Rejects : WithArity<Specs[Name], Output<BlockOf<Specs[Name]>>>;
};

/** What the author's function is called with. */
type Arguments<Inputs, Outputs> = InputArguments<Inputs> & OutputArguments<Outputs> & { config: Json };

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
