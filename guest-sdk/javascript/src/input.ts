// Reading a pipe one block at a time, out of the batches that cross the sandbox's boundary.
//
// A batch is the bytes of its blocks end to end, the offset at which each block ends, and the list
// markers that lie between blocks. An input holds one batch and a position in it.
//
// The engine has no JIT, so the usual read does as little as it can. It compares the index of the next
// block with `stopBlock`, the first block that cannot simply be handed out, and cuts a substring. When
// the two are equal, `advance` takes the marker or asks the host for the next batch. That request may
// wait, so all outputs are flushed before it; `output.ts` says why.

import { type Batch, type Mark, type Reader, select as selectReader } from "sluicegate:activity/pipes@1.0.0";
import type { Content } from "./declare.ts";
import { callPipe, UserError } from "./errors.ts";
import { List, ListBegin, ListEnd } from "./lists.ts";
import { Output } from "./output.ts";
import { Place } from "./place.ts";

/** With `ignoreBOM`, a byte order mark is kept like any other character. */
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * A stream of blocks to loop over. Leaving a loop does not close it.
 *
 * On the activity's first input port, the list markers that a loop passes go to every output.
 */
export class Input<T> implements IterableIterator<T> {
  readonly port: string;
  passMarkers: boolean;
  private readonly pipe: Reader;
  private readonly content: Content;
  private readonly isText: boolean;

  private data: Uint8Array = new Uint8Array();
  /** The batch as text, where it is all ASCII and so can be cut at the same offsets. */
  private asciiText: string | undefined;
  private ends: Uint32Array = new Uint32Array();
  /** The batch's remaining markers, last first, so that `pop` takes the next one. */
  private reversedMarks: Mark[] = [];

  /** The index in `ends` of the block that is read next. */
  private nextBlock = 0;
  /** The index of the first block after the next marker, or the number of blocks if there is no marker. */
  private stopBlock = 0;
  /** The offset in `data` of the first unread byte. */
  private offset = 0;

  /** For each open list, its label or else that of the nearest list around it. */
  private labels: (string | undefined)[] = [];
  /** Added to `nextBlock`, it gives the line of the last block, so no read has to count lines. */
  private lineBase = 0;
  private ended = false;

  constructor(port: string, pipe: Reader, content: Content, passMarkers: boolean) {
    this.port = port;
    this.pipe = pipe;
    this.content = content;
    this.isText = content === "text" || content === "json";
    this.passMarkers = passMarkers;
  }

  [Symbol.iterator](): this {
    return this;
  }

  /** The next block. */
  next(): IteratorResult<T, undefined> {
    while (this.nextBlock === this.stopBlock) {
      const found = this.advance();
      if (found === "end") return { done: true, value: undefined };
      if (found !== "block" && this.passMarkers) Output.passOnMarker(found);
    }
    const start = this.offset;
    const end = this.ends[this.nextBlock++];
    this.offset = end;
    const block = this.asciiText === undefined ? this.cutBlock(start, end) : this.asciiText.substring(start, end);
    return { done: false, value: this.content === "json" ? this.parseJson(block as string) : (block as T) };
  }

  /** Its blocks and its list markers. */
  *items(): Generator<T | ListBegin | ListEnd, undefined> {
    while (true) {
      const found = this.advance();
      if (found === "end") return;
      if (found === "block") {
        yield this.next().value as T;
      } else if (found.marker === "list-begin") {
        yield new ListBegin(found.label);
      } else {
        yield new ListEnd();
      }
    }
  }

  /** Its blocks and its whole lists. */
  *values(): Generator<T | List<T>, undefined> {
    const openLists: List<T>[] = [];
    for (const item of this.items()) {
      if (item instanceof ListBegin) {
        openLists.push(new List(item.label));
        continue;
      }

      let value = item as T | List<T>;
      if (item instanceof ListEnd) {
        const ended = openLists.pop();
        if (!ended) throw this.unbalanced("a list ends that never began");
        value = ended;
      }

      if (openLists.length > 0) {
        openLists[openLists.length - 1].items.push(value);
      } else {
        yield value;
      }
    }
    if (openLists.length > 0) throw this.unbalanced("a list never ends");
  }

  /** Where the block that was read last came from. */
  get place(): Place {
    return new Place(this.labels.at(-1), this.lineBase + this.nextBlock);
  }

  /** Tells the writer that no more is wanted. Never call it on the way to an error. */
  close(): void {
    this.pipe.close();
    this.ended = true;
    this.stopBlock = this.nextBlock;
    this.reversedMarks = [];
  }

  private cutBlock(start: number, end: number): string | Uint8Array {
    const bytes = this.data.subarray(start, end);
    return this.isText ? decoder.decode(bytes) : bytes;
  }

  private parseJson(text: string): T {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw this.place.error("bad-record", String(error));
    }
  }

  private unbalanced(problem: string): UserError {
    return new UserError("unbalanced-list", `on \`${this.port}\`, ${problem}`);
  }

  private hasItem(): boolean {
    return this.nextBlock < this.stopBlock || this.reversedMarks.length > 0;
  }

  /** Waits until it is known what comes next. A marker is taken, and a block is left for `next`. */
  private advance(): Mark | "block" | "end" {
    while (this.nextBlock === this.stopBlock) {
      const mark = this.reversedMarks.pop();
      if (mark) {
        this.trackMarker(mark);
        return mark;
      }
      this.receive();
      if (this.ended) return "end";
    }
    return "block";
  }

  private trackMarker(mark: Mark): void {
    if (mark.marker === "list-begin") {
      this.labels.push(mark.label ?? this.labels.at(-1));
    } else {
      this.labels.pop();
    }
    this.lineBase = -this.nextBlock;
    this.updateStopBlock();
  }

  private updateStopBlock(): void {
    this.stopBlock = this.reversedMarks.at(-1)?.after ?? this.ends.length;
  }

  /** Waits for the host's next batch, or finds that the stream has ended. */
  private receive(): void {
    if (this.ended) return;
    Output.flushAll();
    const batch = callPipe(() => this.pipe.read());
    if (batch) {
      this.load(batch);
    } else {
      this.ended = true;
    }
  }

  private load(batch: Batch): void {
    // The bindings live in another realm, whose arrays are slow to index and fail `instanceof`.
    this.data = new Uint8Array(batch.data);
    this.ends = new Uint32Array(batch.ends);
    this.reversedMarks = [...batch.marks].reverse();

    const text = this.isText ? decoder.decode(this.data) : undefined;
    this.asciiText = text?.length === this.data.length ? text : undefined;

    this.lineBase += this.nextBlock;
    this.nextBlock = 0;
    this.offset = 0;
    this.updateStopBlock();
  }

  /** See {@link select}. It is a method so that it can reach the inputs' private state. */
  static *select<T>(inputs: readonly Input<T>[]): Generator<Input<T>, undefined> {
    let open = inputs.filter((input) => !input.ended);
    while (open.length > 0) {
      // The host does not know what an input has already received, so that is looked at first.
      const ready = open.find((input) => input.hasItem());
      if (ready) {
        yield ready;
      } else {
        Output.flushAll();
        const readers = open.map((input) => input.pipe);
        const index = callPipe(() => selectReader(readers));
        open[index].receive();
      }
      open = open.filter((input) => !input.ended);
    }
  }
}

/** Each time, an input that has a block or a marker waiting, until all have ended. */
export const select = Input.select;
