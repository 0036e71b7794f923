// The errors by which an activity says whose fault a failure is, and those by which a pipe ends it.

export interface FailureOptions extends ErrorOptions {
  /** Facts for programs, such as the line of a bad record. */
  details?: Record<string, unknown>;
}

export abstract class Failure extends Error {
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

/** The contract's account of what went wrong. */
export interface Fault {
  code: string;
  message: string;
  causes: string[];
  details: string | undefined;
}

type PipeError = { tag: "closed" } | { tag: "terminated" } | { tag: "io"; val: Fault };

/** Calls the host, and throws what its pipe error stands for. */
export function callPipe<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    const pipeError = (error as { payload?: PipeError }).payload;
    switch (pipeError?.tag) {
      case "closed":
        throw new Closed();
      case "terminated":
        throw new Terminated();
      case "io":
        throw new ProcessingError(pipeError.val.code, pipeError.val.message);
      default:
        throw error;
    }
  }
}
