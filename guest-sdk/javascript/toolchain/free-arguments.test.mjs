// Run with `node --test`. These bindings have the shape of componentize-js's, with an allocator that keeps count.

import assert from "node:assert/strict";
import { test } from "node:test";
import { freeArguments, withFreedArguments } from "./free-arguments.mjs";

const BINDINGS = `
let [$memory, $realloc, $dealloc, $import_log] = allocator;
function import_context$log(message) {
  $realloc(0, 0, 1, message.length);
}
class import_pipes$Writer {
  write(data) {
    $realloc(0, 0, 1, data.length);
    if (this.closed) throw new Error("closed");
  }
}
defineBuiltinModule("host", { log: import_context$log, Writer: import_pipes$Writer });
`;

/** Runs the bindings, and returns what they give the guest, with the number of bytes that are allocated. */
function load(bindings) {
  const host = { allocated: 0 };
  const realloc = (_old, _oldSize, _align, size) => {
    host.allocated += size;
  };
  const dealloc = (_address, size) => {
    host.allocated -= size;
  };
  const defineBuiltinModule = (_name, exports) => Object.assign(host, exports);
  new Function("allocator", "defineBuiltinModule", bindings)([null, realloc, dealloc], defineBuiltinModule);
  return host;
}

test("the patch frees what functions and writes allocate", () => {
  for (const [bindings, leaked] of [
    [BINDINGS, 9],
    [freeArguments(BINDINGS), 0],
  ]) {
    const host = load(bindings);
    host.log("hello");
    new host.Writer().write("data");
    assert.equal(host.allocated, leaked);
  }
});

test("a call that throws is freed too", () => {
  const host = load(freeArguments(BINDINGS));
  const writer = new host.Writer();
  writer.closed = true;
  assert.throws(() => writer.write("data"), /closed/);
  assert.equal(host.allocated, 0);
});

for (const [before, after, missing] of [
  ["let [", "const [", "the allocator's variables"],
  ["function import_", "function imported_", "the imported functions"],
  ["$Writer {", "$Sink {", "the class of a pipe's writer"],
  ["  write(", "  send(", "the writer's `write` method"],
  ["defineBuiltinModule(", "defineModule(", "the definitions of the imported modules"],
]) {
  test(`bindings without ${missing} are refused`, () => {
    const changed = BINDINGS.replace(before, after);
    assert.throws(() => freeArguments(changed), { message: new RegExp(`: ${missing} could not be found`) });
  });
}

test("a build gets the patched bindings from the splicer", async () => {
  const splicer = { spliceBindings: () => ({ wasm: "engine", jsBindings: BINDINGS }) };
  const spliced = await withFreedArguments(splicer, () => splicer.spliceBindings());
  assert.deepEqual(spliced, { wasm: "engine", jsBindings: freeArguments(BINDINGS) });
});

test("a build that goes round the splicer is refused", async () => {
  const build = () => "a component that leaks";
  await assert.rejects(withFreedArguments({}, build), /`spliceBindings` was never called/);
});
