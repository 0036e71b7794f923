// The conformance guest. `how` chooses what it does; each language has the same one.

import camelCase from "lodash.camelcase";
import { activity, context, inStep, List, select, TemporaryError, UserError } from "sluicegate";
import word from "./data/word.txt";

const count = (value: string | List<string>): number =>
  value instanceof List ? value.items.reduce((sum, item) => sum + count(item), 0) : 1;
const show = (value: string | List<string>) =>
  value instanceof List ? `${value.label ?? ""}(${count(value)})` : value;

export default activity(
  {
    name: "conform",
    summary: "Conforms.",
    needs: { secrets: ["TOKEN"] },
    config: { properties: { how: { type: "string" } }, required: ["how"], additionalProperties: false },
    inputs: {
      texts: { content: "text", arity: "many" },
      values: { content: "json", arity: "optional" },
      raw: { content: "bytes", arity: "optional" },
    },
    outputs: {
      output: "text",
      side: { content: "text", arity: "optional" },
      json: { content: "json", arity: "optional" },
      bytes: { content: "bytes", arity: "optional" },
      rejects: "rejects",
    },
  },
  async ({ config, texts, values, raw, output, side, json, bytes, rejects }) => {
    switch (config.how) {
      case "copy":
        for (const line of texts[0]) {
          if (line === "bad") {
            rejects.add(line, "it is bad", texts[0].place);
            continue;
          }
          output.write(line);
          side?.write(line);
        }
        return;
      case "convert":
        for (const value of values ?? []) json?.write([value]);
        for (const block of raw ?? []) bytes?.write(block);
        return;
      case "zip":
        for (const row of inStep(...texts)) output.write(row.map(show).join("+"));
        return;
      case "select":
        for (const ready of select(texts)) output.write(ready.next().value ?? "");
        return;
      case "endless":
        for (;;) {
          output.beginList("label");
          output.write("more");
          output.endList();
        }
      case "context":
        context.log("logged", "warn");
        output.write(`${context.secret("TOKEN").length} ${context.attempt()} ${camelCase(word)}`);
        output.write(String(Math.random()));
        return;
      case "fetch":
        for (const url of texts[0]) output.write(await (await fetch(url)).text());
        return;
      case "user":
        throw new UserError("bad-row", "row 7");
      case "temporary":
        throw new TemporaryError("busy", "later", { retryAfterMs: 1500 });
      default:
        throw new Error("boom");
    }
  },
);
