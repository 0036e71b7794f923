// Bundles a project with the SDK, and makes a component of it.
// Usage, in the project's folder: node build.mjs SDK WIT WORLD NAME OUTPUT
//
// esbuild joins the author's code, its packages and the SDK into one module, which exports the contract's
// interface. componentize-js then runs the top level of that module in SpiderMonkey, and keeps the engine
// with its memory as the component.
//
// The engine knows only the bundle's lines. So a table of the author's file and line for each of them is
// added to the bundle, and the SDK's `faults.ts` looks up a backtrace there.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { componentize } from "@bytecodealliance/componentize-js";
import { _addPreopen } from "@bytecodealliance/preview2-shim/filesystem";
import { build } from "esbuild";
import { withFreedArguments } from "./free-arguments.mjs";
import { refuseNative } from "./refuse-native.mjs";

const [sdkPath, witPath, worldName, projectName, outputPath] = process.argv.slice(2);
const bundlePath = join(dirname(outputPath), "bundle.js");

/** The module that joins the author's default export to the SDK's side of the contract. */
function entryModule() {
  const main = existsSync("main.ts") ? "main.ts" : "main.js";
  const { version = "0.1.0" } = existsSync("package.json") ? JSON.parse(readFileSync("package.json", "utf8")) : {};
  const exported = worldName === "activity" ? "stage" : "consumer";
  const factory = worldName === "activity" ? "makeStage" : "makeConsumer";
  return `
    import declared from ${JSON.stringify(resolve(main))};
    import { ${factory} } from ${JSON.stringify(resolve(sdkPath, `src/${exported}.ts`))};
    export const ${exported} = ${factory}(declared, ${JSON.stringify({ name: projectName, version })});
  `;
}

async function bundle() {
  const options = {
    stdin: { contents: entryModule(), resolveDir: resolve("."), sourcefile: ".sluicegate/entry.js" },
    bundle: true,
    format: "esm",
    target: "es2023",
    outfile: bundlePath,
    write: false,
    sourcemap: "external",
    alias: { sluicegate: resolve(sdkPath, "src/index.ts") },
    external: ["sluicegate:*"],
    loader: { ".txt": "text", ".csv": "text", ".tsv": "text", ".xml": "text", ".html": "text", ".bin": "binary" },
    plugins: [refuseNative],
    logLevel: "silent",
  };
  // The plugin has printed the errors of a bundling that fails.
  const { outputFiles } = await build(options).catch(() => process.exit(1));
  const textOf = (ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text;
  return { code: textOf(".js"), sourceMap: new SourceMap(JSON.parse(textOf(".map"))) };
}

/** For each line of the bundle, its `file:line` in the project, or "" if it is the SDK's or the bundler's. */
function originalPlaces(code, sourceMap) {
  return code.split("\n").map((text, line) => {
    const { originalSource, originalLine } = sourceMap.findEntry(line, text.length);
    if (!originalSource) return "";
    const file = relative(".", resolve(dirname(bundlePath), originalSource));
    return file.startsWith(".sluicegate") ? "" : `${file}:${originalLine + 1}`;
  });
}

async function makeComponent() {
  // Part of componentize-js is itself a component, which sees only the folders that it is given.
  _addPreopen(witPath, witPath);
  // The package does not export the part that generates the bindings, so it is imported by its path.
  const packageEntry = import.meta.resolve("@bytecodealliance/componentize-js");
  const { splicer } = await import(new URL("../lib/spidermonkey-embedding-splicer.js", packageEntry));

  const options = { sourcePath: bundlePath, witPath, worldName, disableFeatures: ["fetch-event"] };
  const { component } = await withFreedArguments(splicer, () => componentize(options));
  return component;
}

const { code, sourceMap } = await bundle();
const places = originalPlaces(code, sourceMap);
writeFileSync(bundlePath, `${code}\nglobalThis.sluicegatePlaces = ${JSON.stringify(places)};\n`);

try {
  writeFileSync(outputPath, await makeComponent());
} catch (error) {
  // It may be an exception from the top level of the author's code, with lines of the bundle in it.
  const message = String(error.message ?? error);
  console.error(message.replace(/\S*bundle\.js:(\d+)/g, (whole, line) => places[line - 1] || whole));
  process.exit(1);
}
