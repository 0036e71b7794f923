// Bundles a project with the SDK, and makes a component of it.
// Usage, in the project's folder: node build.mjs SDK WIT WORLD NAME OUTPUT

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin, SourceMap } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { componentize } from "@bytecodealliance/componentize-js";
import { _addPreopen } from "@bytecodealliance/preview2-shim/filesystem";
import { build } from "esbuild";
import "./free-arguments.mjs";

const [sdk, witPath, worldName, name, output] = process.argv.slice(2);
const main = ["main.ts", "main.js"].find((file) => existsSync(file)) ?? "main.js";
const { version = "0.1.0" } = existsSync("package.json") ? JSON.parse(readFileSync("package.json", "utf8")) : {};
const bundle = join(dirname(output), "bundle.js");

/** The folder and the name of the npm package that a file is in. */
function packageOf(file) {
  const [, folder, name] = /^(.*node_modules\/((?:@[^/]+\/)?[^/]+))/.exec(file) ?? [];
  return folder && { folder, name };
}

function refuse(file, why) {
  return {
    errors: [{ text: `\`${packageOf(file)?.name ?? relative(".", file)}\` ${why}, so it cannot run in the sandbox` }],
  };
}

const refuseNative = {
  name: "sluicegate",
  setup(bundler) {
    bundler.onResolve({ filter: /\.node$/ }, ({ importer }) => refuse(importer, "has native code"));
    bundler.onResolve({ filter: /^node:/ }, ({ importer, path }) => refuse(importer, `needs Node's ${path}`));
    bundler.onLoad({ filter: /node_modules/ }, ({ path }) =>
      existsSync(join(packageOf(path).folder, "binding.gyp")) ? refuse(path, "has native code") : undefined,
    );
    bundler.onEnd(({ errors }) => {
      for (const { text, location } of errors) {
        const missing = /^Could not resolve "(.*)"$/.exec(text)?.[1];
        const plain =
          missing && isBuiltin(missing) ? refuse(location.file, `needs Node's ${missing}`).errors[0].text : text;
        console.error(location ? `${location.file}:${location.line}: ${plain}` : plain);
      }
    });
  },
};

const [exported, make] = worldName === "activity" ? ["stage", "makeStage"] : ["consumer", "makeConsumer"];
const entry = `
  import declared from ${JSON.stringify(resolve(main))};
  import { ${make} } from ${JSON.stringify(resolve(sdk, `src/${exported}.ts`))};
  export const ${exported} = ${make}(declared, ${JSON.stringify({ name, version })});
`;

const bundled = await build({
  stdin: { contents: entry, resolveDir: resolve("."), sourcefile: ".sluicegate/entry.js" },
  bundle: true,
  format: "esm",
  target: "es2023",
  outfile: bundle,
  write: false,
  sourcemap: "external",
  alias: { sluicegate: resolve(sdk, "src/index.ts") },
  external: ["sluicegate:*"],
  loader: { ".txt": "text", ".csv": "text", ".tsv": "text", ".xml": "text", ".html": "text", ".bin": "binary" },
  plugins: [refuseNative],
  logLevel: "silent",
}).catch(() => process.exit(1));

// The engine knows only the bundle's lines, so the way back to the author's goes in with it.
const [map, code] = [".map", ".js"].map((ending) => bundled.outputFiles.find(({ path }) => path.endsWith(ending)).text);
const origins = new SourceMap(JSON.parse(map));
const places = code.split("\n").map((text, line) => {
  const { originalSource, originalLine } = origins.findEntry(line, text.length);
  const file = originalSource && relative(".", resolve(dirname(bundle), originalSource));
  return !file || file.startsWith(".sluicegate") ? "" : `${file}:${originalLine + 1}`;
});
writeFileSync(bundle, `${code}\nglobalThis.sluicegatePlaces = ${JSON.stringify(places)};\n`);

// Part of componentize-js is itself a component, which sees only the folders that it is given.
_addPreopen(witPath, witPath);
try {
  const { component } = await componentize({
    sourcePath: bundle,
    witPath,
    worldName,
    disableFeatures: ["fetch-event"],
  });
  writeFileSync(output, component);
} catch (error) {
  console.error(
    String(error.message ?? error).replace(/\S*bundle\.js:(\d+)/g, (whole, line) => places[line - 1] || whole),
  );
  process.exit(1);
}
