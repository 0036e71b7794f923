// How an activity fails, and what is thrown becomes in the report.

export interface FailureOptions extends ErrorOptions {
  /** Facts for programs, such as the line of a bad record. */
  details?: Record<string, unknown>;
}

abstract class Failure extends Error {
  readonly code: string;
  readonly details: Record<string, unknown> | undefined;

  /** `code` is a stable name, such as `bad-row`. */
  constructor(code: string, message: string, options: FailureOptions = {}) {
    super(message, options);
    this.code = code;
    this.details = options.details;
  }
}

/** The request or its data is wrong. The same request will fail again. */
export class UserError extends Failure {}

/** A resource, the set-up or the activity itself is broken. */
export class ProcessingError extends Failure {}

/** An agent is in the wrong state to be started or stopped. */
export class IllegalStateError extends ProcessingError {}

/** A retry may cure it. */
export class TemporaryError extends Failure {
  readonly retryAfterMs: number | undefined;

  constructor(code: string, message: string, options: FailureOptions & { retryAfterMs?: number } = {}) {
    super(code, message, options);
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** The run is ending because of something elsewhere. If you catch it, throw it again. */
export class Terminated extends Error {}

/** Nothing reads any output any more. It ends the activity with success. */
export class Closed extends Error {}

export interface Fault {
  code: string;
  message: string;
  causes: string[];
  details: string | undefined;
}

/** Calls the host, and throws what its pipe error stands for. */
export function onPipe<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    const { tag, val } = (error as { payload?: { tag: string; val: Fault } }).payload ?? {};
    if (val) throw new ProcessingError(val.code, val.message);
    throw tag === "closed" ? new Closed() : tag ? new Terminated() : error;
  }
}

export function fault(error: unknown): Fault {
  const causes: string[] = [];
  for (
    let cause = error;
    cause instanceof Error && cause.cause !== undefined && causes.length < 16;
    cause = cause.cause
  ) {
    causes.push(String(cause.cause));
  }
  if (error instanceof Failure) {
    return { code: error.code, message: error.message, causes, details: JSON.stringify(error.details) };
  }
  const lines = (error instanceof Error ? (error.stack ?? "") : "").matchAll(/bundle\.js:(\d+)/g);
  const backtrace = Array.from(lines, ([, line]) => globalThis.sluicegatePlaces?.[Number(line) - 1] ?? "").filter(
    Boolean,
  );
  const own = backtrace.find((place) => !place.includes("node_modules"));
  const message = own ? `${String(error)} at ${own}` : String(error);
  return { code: "exception", message, causes, details: JSON.stringify({ backtrace: backtrace.slice(0, 64) }) };
}

export function temporaryFault(error: TemporaryError): { fault: Fault; retryAfterMs: bigint | undefined } {
  const delay = error.retryAfterMs ?? Number.NaN;
  return {
    fault: fault(error),
    retryAfterMs: Number.isFinite(delay) ? BigInt(Math.max(0, Math.round(delay))) : undefined,
  };
}
