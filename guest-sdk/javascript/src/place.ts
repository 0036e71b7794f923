// Saying where a bad record came from.

import { UserError } from "./errors.ts";

/** Where a block came from: the label of its list, and its number since the last marker. */
export class Place {
  readonly source: string | undefined;
  readonly line: number;

  constructor(source: string | undefined, line: number) {
    this.source = source;
    this.line = line;
  }

  /** A user error about the block, which names this place. */
  error(code: string, message: string): UserError {
    const where = this.source ? `record ${this.line} of ${this.source}` : `record ${this.line}`;
    return new UserError(code, `${where}: ${message}`, { details: { source: this.source ?? null, line: this.line } });
  }
}
