// componentize-js 0.23 never frees what it copies out for a host call, so a guest would run out of
// memory once it had written about as much as its limit. This mends the bindings that it generates.

const { splicer } = await import(
  new URL("../lib/spidermonkey-embedding-splicer.js", import.meta.resolve("@bytecodealliance/componentize-js"))
);

const FREEING = `
  function freeing(call) {
    return function (...values) {
      const [allocate, taken] = [$realloc, []];
      $realloc = (old, oldSize, align, size) => {
        const address = allocate(old, oldSize, align, size);
        if (size > 0) taken.push([address, size, align]);
        return address;
      };
      try {
        return call.apply(this, values);
      } finally {
        $realloc = allocate;
        for (const [address, size, align] of taken) $dealloc(address, size, align);
      }
    };
  }
`;

const splice = splicer.spliceBindings;
splicer.spliceBindings = (...values) => {
  const spliced = splice(...values);
  const functions = [...spliced.jsBindings.matchAll(/^function (import_\S+)\(/gm)].map(([, name]) => name);
  const methods = [...spliced.jsBindings.matchAll(/^class (import_\S+\$Writer) /gm)].map(
    ([, name]) => `${name}.prototype.write`,
  );
  const mends = [...functions, ...methods].map((name) => `${name} = freeing(${name});\n`).join("");
  return {
    ...spliced,
    jsBindings: spliced.jsBindings.replace(/^defineBuiltinModule\(/m, (first) => FREEING + mends + first),
  };
};
