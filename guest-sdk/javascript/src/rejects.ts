// Setting bad records aside.

import type { Output } from "./output.ts";
import type { Place } from "./place.ts";

/** An optional output for bad records. Unless it is connected, the first one fails the activity. */
export class Rejects {
  /** How many it takes before the activity fails. */
  limit = 1000;
  private count = 0;
  private readonly output: Output<unknown> | undefined;

  constructor(output: Output<unknown> | undefined) {
    this.output = output;
    if (output) output.takesMarkers = false;
  }

  /** Sets a record aside, with what is wrong with it and where it came from. */
  add(record: unknown, error: unknown, place: Place): void {
    const message = error instanceof Error ? error.message : String(error);
    if (!this.output || this.output.closed) throw place.error("bad-record", message);
    this.count += 1;
    if (this.count > this.limit) {
      throw place.error("too-many-rejects", `${message}; that is more than ${this.limit} bad records`);
    }
    this.output.write({ record, error: message, source: place.source ?? null, line: place.line });
  }
}
