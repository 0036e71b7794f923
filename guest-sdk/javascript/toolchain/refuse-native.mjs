// An esbuild plugin that names the package at fault when a dependency cannot run in the sandbox, because it
// has native code or needs one of Node's own modules. It also prints all of the bundler's other errors.

import { existsSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative } from "node:path";

export const refuseNative = {
  name: "sluicegate",
  setup(bundler) {
    bundler.onResolve({ filter: /\.node$/ }, ({ importer }) => refuse(importer, "has native code"));
    bundler.onResolve({ filter: /^node:/ }, ({ importer, path }) => refuse(importer, `needs Node's ${path}`));
    bundler.onLoad({ filter: /node_modules/ }, ({ path }) => {
      // Install scripts are not run, so such a package has only the recipe for its native code.
      const isNative = existsSync(join(packageOf(path).folder, "binding.gyp"));
      return isNative ? refuse(path, "has native code") : undefined;
    });
    bundler.onEnd(({ errors }) => {
      for (const error of errors) console.error(describeError(error));
    });
  },
};

/** The folder and the name of the innermost npm package that a file is in, if it is in one. */
function packageOf(file) {
  return /^(?<folder>.*node_modules\/(?<name>(?:@[^/]+\/)?[^/]+))/.exec(file)?.groups;
}

function refusal(file, reason) {
  const culprit = packageOf(file)?.name ?? relative(".", file);
  return `\`${culprit}\` ${reason}, so it cannot run in the sandbox`;
}

function refuse(file, reason) {
  return { errors: [{ text: refusal(file, reason) }] };
}

function describeError({ text, location }) {
  // Without `node:`, a name such as `events` may be a package, so it is refused only once none was found.
  const unresolved = /^Could not resolve "(.*)"$/.exec(text)?.[1];
  const needsNode = unresolved && isBuiltin(unresolved);
  const message = needsNode ? refusal(location.file, `needs Node's ${unresolved}`) : text;
  return location ? `${location.file}:${location.line}: ${message}` : message;
}
