// From what the author declared to the contract's description, and to the value of `config`.

import type { Arity, Content, Options, Ports } from "./declare.ts";
import { UserError } from "./errors.ts";

/** What the build knows from `sluicegate.yaml` and `package.json`. */
export interface Project {
  name: string;
  version: string;
}

/** A port as the contract describes it. */
export interface Port {
  name: string;
  summary: string;
  content: Content;
  arity: Arity;
}

export function describe(declared: Options & { inputs?: Ports; outputs?: Ports }, project: Project): object {
  return {
    name: declared.name ?? project.name,
    version: project.version,
    summary: declared.summary ?? "",
    configSchema: declared.config && JSON.stringify({ type: "object", ...declared.config }),
    inputs: describePorts(declared.inputs ?? {}),
    outputs: describePorts(declared.outputs ?? {}),
    extra: JSON.stringify({ needs: declared.needs }),
  };
}

export function describePorts(specs: Ports): Port[] {
  return Object.entries(specs).map(([name, spec]) => {
    if (spec === "rejects") return { name, summary: "Bad records.", content: "json", arity: "optional" };
    if (typeof spec === "string") return { name, summary: "", content: spec, arity: "one" };
    return { name, summary: "", arity: "one", ...spec };
  });
}

/** Parses a configuration that the host has checked against its schema, and fills in the top-level defaults. */
export function parseConfig(declared: Options, json: string): object {
  if (!declared.config && json !== "{}") throw new UserError("invalid-config", "it takes no configuration");
  const defaults: Record<string, unknown> = {};
  for (const [key, schema] of Object.entries(declared.config?.properties ?? {})) {
    if (schema.default !== undefined) defaults[key] = schema.default;
  }
  return { ...defaults, ...JSON.parse(json) };
}
