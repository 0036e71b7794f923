// Writing blocks. They wait here until a batch is full, the writer is slow, or any pipe is called.

import type { Mark, Writer } from "sluicegate:activity/pipes@1.0.0";
import type { Content } from "./declare.ts";
import { Closed, onPipe, ProcessingError } from "./errors.ts";
import type { Place } from "./input.ts";

const BATCH = 144 << 10;
const LARGEST_BYTES_BLOCK = 4 << 20;
/** What a block counts as on top of its length, so that empty ones fill a batch too. */
const OVERHEAD = 16;
const PATIENCE_MS = 20;

const encoder = new TextEncoder();
const outputs: Output<unknown>[] = [];
let lastLook = Number.NEGATIVE_INFINITY;

/**
 * A stream of blocks to write. It is completed when the activity returns.
 *
 * Writes are dropped once nothing reads it. When that is so of all outputs, the activity ends.
 */
export class Output<T> {
  /** Whether a write has found that nothing reads it any more. */
  closed = false;
  /** Whether it gets the list markers that inputs pass on. */
  takesMarkers = true;
  private finished = false;
  private blocks: (string | Uint8Array)[] = [];
  private marks: Mark[] = [];
  private size = 0;
  private limit = 0;
  private readonly pipe: Writer;
  private readonly content: Content;

  constructor(pipe: Writer, content: Content) {
    this.pipe = pipe;
    this.content = content;
    outputs.push(this);
  }

  /** Writes one block. */
  write(block: T): void {
    const text = this.content === "json" ? JSON.stringify(block) : block;
    if (typeof text === "string" && this.content !== "bytes" && this.content !== "any") {
      this.blocks.push(text);
      this.size += text.length + OVERHEAD;
      if (this.size >= this.limit) this.attend();
    } else if (text instanceof Uint8Array && this.content !== "text") {
      this.writeBytes(text);
    } else {
      throw new TypeError(`a ${this.content} output cannot take ${typeof block}`);
    }
  }

  /** Begins a list, which may have a label such as a file's path. */
  beginList(label?: string): void {
    this.mark({ after: 0, marker: "list-begin", label });
  }

  /** Ends the innermost list. */
  endList(): void {
    this.mark({ after: 0, marker: "list-end" });
  }

  /** Sends what has been written. Call it only before a long wait on something other than a pipe. */
  flush(): void {
    Output.flushAll();
  }

  /** Declares the stream complete before the activity returns. A later failure cannot undo it. */
  finish(): void {
    Output.flushAll();
    this.complete();
  }

  private writeBytes(bytes: Uint8Array): void {
    const step = this.content === "bytes" ? LARGEST_BYTES_BLOCK : bytes.length;
    let start = 0;
    do {
      const block = bytes.slice(start, start + step);
      this.blocks.push(block);
      this.size += block.length + OVERHEAD;
      if (this.size >= this.limit) this.attend();
      start += step;
    } while (start < bytes.length);
  }

  private mark(mark: Mark): void {
    this.marks.push({ ...mark, after: this.blocks.length });
    this.size += 8 * OVERHEAD + (mark.label?.length ?? 0);
    if (this.size >= this.limit) this.attend();
  }

  /** Sends all that waits if this batch is full or slow. It looks at the clock only a few times a batch. */
  private attend(): void {
    const before = lastLook;
    lastLook = Date.now();
    if (this.size >= BATCH || lastLook - before >= PATIENCE_MS) Output.flushAll();
    else this.limit = Math.min(this.size * 16, BATCH);
  }

  private send(): void {
    const { blocks, marks } = this;
    Object.assign(this, { blocks: [], marks: [], size: 0, limit: 0 });
    if (this.closed || blocks.length + marks.length === 0) return;
    if (this.finished) throw new ProcessingError("write-after-finish", "an output was written after `finish`");
    this.call(() => this.pipe.write({ ...pack(blocks), marks }));
  }

  private complete(): void {
    if (this.closed || this.finished) return;
    this.finished = true;
    this.call(() => this.pipe.finish());
  }

  private call(call: () => void): void {
    try {
      onPipe(call);
    } catch (error) {
      if (!(error instanceof Closed)) throw error;
      this.closed = true;
    }
  }

  static flushAll(): void {
    for (const output of outputs) output.send();
    if (Output.nothingIsRead()) throw new Closed();
  }

  static nothingIsRead(): boolean {
    return outputs.some((output) => output.closed) && outputs.every((output) => output.closed || output.finished);
  }

  static finishAll(): void {
    Output.flushAll();
    for (const output of outputs) output.complete();
  }

  static markAll(mark: Mark): void {
    for (const output of outputs) if (output.takesMarkers && !output.finished) output.mark(mark);
  }
}

function pack(blocks: (string | Uint8Array)[]): { data: Uint8Array; ends: Uint32Array } {
  const ends = new Uint32Array(blocks.length);
  const measure = (parts: { length: number }[]): number => {
    let end = 0;
    for (let index = 0; index < parts.length; index++) {
      end += parts[index].length;
      ends[index] = end;
    }
    return end;
  };
  if (typeof blocks[0] === "string") {
    // Where all is ASCII, lengths in bytes are lengths in characters.
    const data = encoder.encode(blocks.join(""));
    if (data.length === measure(blocks)) return { data, ends };
  }
  const parts = blocks.map((block) => (typeof block === "string" ? encoder.encode(block) : block));
  const data = new Uint8Array(measure(parts));
  for (const [index, part] of parts.entries()) data.set(part, ends[index] - part.length);
  return { data, ends };
}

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
    if (++this.count > this.limit) {
      throw place.error("too-many-rejects", `${message}; that is more than ${this.limit} bad records`);
    }
    this.output.write({ record, error: message, source: place.source ?? null, line: place.line });
  }
}
