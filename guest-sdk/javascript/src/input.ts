// Reading blocks and lists, out of the batches that cross the sandbox's boundary.

import { type Mark, type Reader, select as selectReader } from "sluicegate:activity/pipes@1.0.0";
import type { Content } from "./declare.ts";
import { onPipe, UserError } from "./errors.ts";
import { Output } from "./output.ts";

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** The marker at the beginning of a list. */
export class ListBegin {
  readonly label: string | undefined;

  constructor(label?: string) {
    this.label = label;
  }
}

/** The marker at the end of a list. */
export class ListEnd {}

/** A whole list, with the lists in it. */
export class List<T> extends ListBegin {
  readonly items: (T | List<T>)[] = [];
}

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
  private data: Uint8Array = new Uint8Array();
  /** The batch as text, where it is all ASCII and so can be cut at the same offsets. */
  private text: string | undefined;
  private ends: Uint32Array = new Uint32Array();
  private marks: Mark[] = [];
  /** The index of the next block, the index of the first that must wait, and the next offset. */
  private index = 0;
  private stop = 0;
  private start = 0;
  /** With `index` added, the line of the last block. */
  private base = 0;
  private labels: (string | undefined)[] = [];
  private ended = false;

  constructor(port: string, pipe: Reader, content: Content, passMarkers: boolean) {
    this.port = port;
    this.pipe = pipe;
    this.content = content;
    this.passMarkers = passMarkers;
  }

  [Symbol.iterator](): this {
    return this;
  }

  /** The next block. */
  next(): IteratorResult<T, undefined> {
    while (this.index === this.stop) {
      const marker = this.advance();
      if (marker === false) return { done: true, value: undefined };
      if (marker !== true && this.passMarkers) Output.markAll(marker);
    }
    const start = this.start;
    this.start = this.ends[this.index++];
    const block = this.text === undefined ? this.cut(start) : this.text.substring(start, this.start);
    return { done: false, value: this.content === "json" ? this.parse(block as string) : (block as T) };
  }

  /** Its blocks and its list markers. */
  *items(): Generator<T | ListBegin | ListEnd, undefined> {
    for (let marker = this.advance(); marker !== false; marker = this.advance()) {
      if (marker === true) yield this.next().value as T;
      else yield marker.marker === "list-begin" ? new ListBegin(marker.label) : new ListEnd();
    }
  }

  /** Its blocks and its whole lists. */
  *values(): Generator<T | List<T>, undefined> {
    const open: List<T>[] = [];
    const unbalanced = (what: string) => new UserError("unbalanced-list", `on \`${this.port}\`, ${what}`);
    for (const item of this.items()) {
      if (item instanceof ListBegin) {
        open.push(new List(item.label));
        continue;
      }
      if (item instanceof ListEnd && open.length === 0) throw unbalanced("a list ends that never began");
      const value = (item instanceof ListEnd ? open.pop() : item) as T | List<T>;
      if (open.length > 0) open[open.length - 1].items.push(value);
      else yield value;
    }
    if (open.length > 0) throw unbalanced("a list never ends");
  }

  /** Where the block that was read last came from. */
  get place(): Place {
    return new Place(this.labels.at(-1), this.base + this.index);
  }

  /** Tells the writer that no more is wanted. Never call it on the way to an error. */
  close(): void {
    this.pipe.close();
    Object.assign(this, { ended: true, stop: this.index, marks: [] });
  }

  private cut(start: number): string | Uint8Array {
    const bytes = this.data.subarray(start, this.start);
    return this.content === "text" || this.content === "json" ? decoder.decode(bytes) : bytes;
  }

  private parse(text: string): T {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw this.place.error("bad-record", String(error));
    }
  }

  /** Takes the next marker, or says whether a block comes next or the stream has ended. */
  private advance(): Mark | boolean {
    while (this.index === this.stop) {
      const mark = this.marks.pop();
      if (mark) {
        if (mark.marker === "list-begin") this.labels.push(mark.label ?? this.labels.at(-1));
        else this.labels.pop();
        this.base = -this.index;
        this.findStop();
        return mark;
      }
      if (!this.receive()) return false;
    }
    return true;
  }

  private findStop(): void {
    this.stop = this.marks.at(-1)?.after ?? this.ends.length;
  }

  private receive(): boolean {
    if (this.ended) return false;
    Output.flushAll();
    const batch = onPipe(() => this.pipe.read());
    this.ended = !batch;
    if (!batch) return false;
    // The bindings live in another realm, whose arrays are slow to index and fail `instanceof`.
    [this.data, this.ends] = [new Uint8Array(batch.data), new Uint32Array(batch.ends)];
    const text = this.content === "text" || this.content === "json" ? decoder.decode(this.data) : undefined;
    this.text = text?.length === this.data.length ? text : undefined;
    Object.assign(this, { marks: [...batch.marks].reverse(), base: this.base + this.index, index: 0, start: 0 });
    this.findStop();
    return true;
  }

  /** See {@link select}. */
  static *select<T>(inputs: readonly Input<T>[]): Generator<Input<T>, undefined> {
    for (let open = inputs.filter((one) => !one.ended); open.length > 0; open = open.filter((one) => !one.ended)) {
      const ready = open.find((one) => one.index < one.stop || one.marks.length > 0);
      if (ready) {
        yield ready;
      } else {
        Output.flushAll();
        open[onPipe(() => selectReader(open.map((one) => one.pipe)))].receive();
      }
    }
  }
}

/** Each time, an input that has a block or a marker waiting, until all have ended. */
export const select = Input.select;

type Values<Inputs> = { [Index in keyof Inputs]: Inputs[Index] extends Input<infer T> ? T | List<T> : never };

/** One block or whole list from each input at a time. Inputs of uneven length are a user error. */
export function* inStep<Inputs extends Input<unknown>[]>(...inputs: Inputs): Generator<Values<Inputs>, undefined> {
  const streams = inputs.map((input) => input.values());
  for (;;) {
    const next = streams.map((stream) => stream.next());
    const [short, long] = [true, false].map((done) => inputs[next.findIndex((result) => result.done === done)]);
    if (!long) return;
    if (short) throw new UserError("uneven-inputs", `\`${short.port}\` ended while \`${long.port}\` had more values`);
    yield next.map((result) => result.value) as Values<Inputs>;
  }
}
