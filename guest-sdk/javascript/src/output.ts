// Writing blocks: batching, flushing and finishing.
//
// A call to the host costs far more than a small block does, so each output gathers its blocks in an
// array and sends them as one batch. All outputs are flushed together, on any of these occasions:
//
// - Before a call that may wait on a pipe. Whoever that call waits for may in turn be waiting for a
//   block that is held here, and the two would wait for ever.
// - When one of them is full.
// - When the activity writes slowly, so that a trickle of records is not held back. Reading the clock
//   is a call to the host too, so it is read only each time that a batch has grown sixteenfold.
//
// A reader may close its pipe early, as `head` does. That is no failure: later writes to that output
// are dropped. Once no output is left that anyone reads, flushing throws `Closed`, which ends the
// activity with success.
//
// The engine has no JIT, so every call costs. That is why `write` does its work in place.

import type { Mark, Writer } from "sluicegate:activity/pipes@1.0.0";
import type { Content } from "./declare.ts";
import { Closed, callPipe, ProcessingError } from "./errors.ts";

/** A batch is full at this size. Blocks and markers count for more than their length, so empty ones fill it too. */
const BATCH_SIZE = 144 << 10;
const BLOCK_OVERHEAD = 16;
const MARKER_OVERHEAD = 128;
/** Bytes may be cut anywhere, so a write that is larger than this is cut up to fit the host's limits. */
const LARGEST_BYTES_BLOCK = 4 << 20;
/** An activity counts as slow if this much time passes between two readings of the clock. */
const SLOW_WRITER_GAP_MS = 20;
const GROWTH_BETWEEN_CHECKS = 16;

const encoder = new TextEncoder();
const allOutputs: Output<unknown>[] = [];
/** The first reading counts as slow, so an activity's first block leaves at once. */
let lastClockReading = Number.NEGATIVE_INFINITY;

type Block = string | Uint8Array;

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
  private blocks: Block[] = [];
  private marks: Mark[] = [];
  private size = 0;
  /** The size at which `flushIfDue` is next called. */
  private nextCheck = 0;
  private readonly pipe: Writer;
  private readonly content: Content;

  constructor(pipe: Writer, content: Content) {
    this.pipe = pipe;
    this.content = content;
    allOutputs.push(this);
  }

  /** Writes one block. */
  write(block: T): void {
    const data = this.content === "json" ? JSON.stringify(block) : block;
    if (typeof data === "string" && (this.content === "text" || this.content === "json")) {
      this.blocks.push(data);
      this.size += data.length + BLOCK_OVERHEAD;
      if (this.size >= this.nextCheck) this.flushIfDue();
    } else if (data instanceof Uint8Array && this.content !== "text") {
      this.writeBytes(data);
    } else {
      throw new TypeError(`a ${this.content} output cannot take ${typeof block}`);
    }
  }

  /** Begins a list, which may have a label such as a file's path. */
  beginList(label?: string): void {
    this.writeMarker("list-begin", label);
  }

  /** Ends the innermost list. */
  endList(): void {
    this.writeMarker("list-end", undefined);
  }

  /** Sends what has been written. Call it only before a long wait on something other than a pipe. */
  flush(): void {
    Output.flushAll();
  }

  /** Declares the stream complete before the activity returns. A later failure cannot undo it. */
  finish(): void {
    Output.flushAll();
    this.finishPipe();
  }

  private writeBytes(bytes: Uint8Array): void {
    // A block of "any" content may be a record, and so must stay whole.
    const largest = this.content === "bytes" ? LARGEST_BYTES_BLOCK : bytes.length;
    let start = 0;
    // Empty data is still one block. `slice` copies an array that the author may go on to change.
    do {
      const block = bytes.slice(start, start + largest);
      this.blocks.push(block);
      this.size += block.length + BLOCK_OVERHEAD;
      if (this.size >= this.nextCheck) this.flushIfDue();
      start += largest;
    } while (start < bytes.length);
  }

  private writeMarker(marker: Mark["marker"], label: string | undefined): void {
    this.marks.push({ after: this.blocks.length, marker, label });
    this.size += (label?.length ?? 0) + MARKER_OVERHEAD;
    if (this.size >= this.nextCheck) this.flushIfDue();
  }

  /** Sends everything if this batch is full or the activity is slow, and otherwise sets when to check again. */
  private flushIfDue(): void {
    const now = Date.now();
    const isSlow = now - lastClockReading >= SLOW_WRITER_GAP_MS;
    lastClockReading = now;
    if (isSlow || this.size >= BATCH_SIZE) {
      Output.flushAll();
    } else {
      this.nextCheck = Math.min(this.size * GROWTH_BETWEEN_CHECKS, BATCH_SIZE);
    }
  }

  private sendBatch(): void {
    const { blocks, marks } = this;
    this.blocks = [];
    this.marks = [];
    this.size = 0;
    this.nextCheck = 0;
    if (this.closed || (blocks.length === 0 && marks.length === 0)) return;
    if (this.finished) throw new ProcessingError("write-after-finish", "an output was written after `finish`");
    const { data, ends } = pack(blocks);
    this.callWriter(() => this.pipe.write({ data, ends, marks }));
  }

  private finishPipe(): void {
    if (this.closed || this.finished) return;
    this.finished = true;
    this.callWriter(() => this.pipe.finish());
  }

  /** Notes if the reader has closed the pipe, which is no failure, and throws any other error. */
  private callWriter(call: () => void): void {
    try {
      callPipe(call);
    } catch (error) {
      if (!(error instanceof Closed)) throw error;
      this.closed = true;
    }
  }

  // The rest is for the SDK itself. Authors get this class only as a type.

  /** Sends everything. It throws `Closed` once nothing that could be written would be read. */
  static flushAll(): void {
    for (const output of allOutputs) output.sendBatch();
    if (Output.nothingIsRead()) throw new Closed();
  }

  /** Whether an output has been closed and every other is closed or finished. */
  static nothingIsRead(): boolean {
    const anyClosed = allOutputs.some((output) => output.closed);
    return anyClosed && allOutputs.every((output) => output.closed || output.finished);
  }

  /** Completes every output. All are flushed first, so that a failed write completes none of them. */
  static finishAll(): void {
    Output.flushAll();
    for (const output of allOutputs) output.finishPipe();
  }

  /** Writes a list marker that an input has skipped to every output that takes such markers. */
  static passOnMarker(mark: Mark): void {
    for (const output of allOutputs) {
      if (output.takesMarkers && !output.finished) output.writeMarker(mark.marker, mark.label);
    }
  }
}

/** The bytes of the blocks end to end, and the offset at which each ends. */
function pack(blocks: Block[]): { data: Uint8Array; ends: Uint32Array } {
  const ends = new Uint32Array(blocks.length);
  if (typeof blocks[0] === "string") {
    // Where all is ASCII, lengths in characters are lengths in bytes, and one encoding serves all blocks.
    const data = encoder.encode(blocks.join(""));
    const characters = fillEnds(ends, blocks);
    if (data.length === characters) return { data, ends };
  }
  const encoded = blocks.map((block) => (typeof block === "string" ? encoder.encode(block) : block));
  const data = new Uint8Array(fillEnds(ends, encoded));
  for (let index = 0; index < encoded.length; index++) {
    data.set(encoded[index], ends[index] - encoded[index].length);
  }
  return { data, ends };
}

/** Puts the running total of the blocks' lengths in `ends`, and returns the whole length. */
function fillEnds(ends: Uint32Array, blocks: Block[]): number {
  let end = 0;
  for (let index = 0; index < blocks.length; index++) {
    end += blocks[index].length;
    ends[index] = end;
  }
  return end;
}
