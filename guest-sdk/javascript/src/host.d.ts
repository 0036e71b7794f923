// The contract's imports, as componentize-js presents them. A call that fails throws an error
// whose `payload` is the failure.

declare module "sluicegate:activity/pipes@1.0.0" {
  export interface Mark {
    after: number;
    marker: "list-begin" | "list-end";
    label?: string | undefined;
  }
  export interface Batch {
    data: Uint8Array;
    ends: Uint32Array;
    marks: Mark[];
  }
  export interface Reader {
    read(): Batch | undefined;
    close(): void;
  }
  export interface Writer {
    write(batch: Batch): void;
    finish(): void;
  }
  export function select(readers: Reader[]): number;
}

declare module "sluicegate:activity/context@1.0.0" {
  export function log(level: "debug" | "info" | "warn" | "error", message: string): void;
  export function progress(done: bigint, total: bigint | undefined): void;
  export function secret(name: string): string | undefined;
  export function attempt(): number;
  export function idempotencyKey(): string;
}

/** For each line of the bundle, the author's file and line. The build adds it. */
declare var sluicegatePlaces: string[] | undefined;
