// A patch to the bindings that componentize-js generates.
//
// For a call to the host, the bindings copy each argument into the component's linear memory with
// `$realloc`. componentize-js 0.23 never frees those copies, so a guest would run out of memory once it
// had written about as much as its limit. The patch wraps each such call in `freeing`, which notes what
// the call allocates and gives it back afterwards.
//
// The patch finds its places by the shape of the generated text, which another version of
// componentize-js may change. A guest that was left unpatched would pass every small test and fail on
// real data. So each pattern must match, or the build fails.

/** This is source text for the bindings, in whose scope `$realloc` and `$dealloc` are. */
const FREEING = `
  function freeing(call) {
    return function (...values) {
      const allocate = $realloc;
      const allocations = [];
      $realloc = (old, oldSize, align, size) => {
        const address = allocate(old, oldSize, align, size);
        if (size > 0) allocations.push({ address, size, align });
        return address;
      };
      try {
        return call.apply(this, values);
      } finally {
        $realloc = allocate;
        for (const { address, size, align } of allocations) $dealloc(address, size, align);
      }
    };
  }
`;

/** Returns the bindings with every imported function, and `writer.write`, wrapped in `freeing`. */
export function freeArguments(bindings) {
  // They must be declared with `let`, because `freeing` replaces one of them for the length of a call.
  findAll(bindings, /^let \[\$memory, \$realloc, \$dealloc,/gm, "the allocator's variables");
  const functions = findAll(bindings, /^function (import_\S+)\(/gm, "the imported functions");
  const writers = findAll(bindings, /^class (import_\S+\$Writer) /gm, "the class of a pipe's writer");
  findAll(bindings, /^class import_\S+\$Writer \{(?:(?!^class ).)*?^\s*write\(/gms, "the writer's `write` method");
  // The wrapping must come before this, which hands the functions to the guest's code.
  const [firstModule] = findAll(bindings, /^defineBuiltinModule\(/gm, "the definitions of the imported modules");

  const calls = [...functions.map(([, name]) => name), ...writers.map(([, name]) => `${name}.prototype.write`)];
  const wrapping = calls.map((call) => `${call} = freeing(${call});\n`).join("");
  return bindings.slice(0, firstModule.index) + FREEING + wrapping + bindings.slice(firstModule.index);
}

/**
 * Runs `build`, with the bindings that `splicer` generates for it patched. componentize-js has no hook
 * for that, so the splicer's method is replaced, and it is an error if the build never calls it.
 */
export async function withFreedArguments(splicer, build) {
  const spliceBindings = splicer.spliceBindings;
  let wasPatched = false;
  splicer.spliceBindings = (...values) => {
    const spliced = spliceBindings(...values);
    wasPatched = true;
    return { ...spliced, jsBindings: freeArguments(spliced.jsBindings) };
  };
  const result = await build();
  if (!wasPatched) throw patchError("`spliceBindings` was never called");
  return result;
}

function findAll(bindings, pattern, what) {
  const matches = [...bindings.matchAll(pattern)];
  if (matches.length === 0) throw patchError(`${what} could not be found`);
  return matches;
}

function patchError(problem) {
  return new Error(
    `cannot patch the bindings that componentize-js generated: ${problem}. ` +
      "Delete the project's .sluicegate folder and build again, to install the version that the patch is for.",
  );
}
