// Reading several inputs in step: one value from each at a time.
//
// A value is a block or a whole list, so a file's name on one input can go with all of that file's
// lines on another. The tail of a longer input is never dropped: either every input gives a value, or
// every input has ended, or it is the user error `uneven-inputs`.

import { UserError } from "./errors.ts";
import type { Input } from "./input.ts";
import type { List } from "./lists.ts";

/** A tuple with the type of one value for each input. */
type Row<Inputs> = { [Index in keyof Inputs]: Inputs[Index] extends Input<infer T> ? T | List<T> : never };

/** One block or whole list from each input at a time. Inputs of uneven length are a user error. */
export function* inStep<Inputs extends Input<unknown>[]>(...inputs: Inputs): Generator<Row<Inputs>, undefined> {
  const streams = inputs.map((input) => input.values());
  while (true) {
    const results = streams.map((stream) => stream.next());
    const firstEnded = results.findIndex((result) => result.done);
    const firstWithValue = results.findIndex((result) => !result.done);
    if (firstWithValue === -1) return;
    if (firstEnded !== -1) {
      const message = `\`${inputs[firstEnded].port}\` ended while \`${inputs[firstWithValue].port}\` had more values`;
      throw new UserError("uneven-inputs", message);
    }
    yield results.map((result) => result.value) as Row<Inputs>;
  }
}
