// What a thrown value becomes in the report.
//
// The contract describes every failure as a `fault`: a code, a message, causes and details. One of the
// SDK's own errors supplies these itself. Anything else gets the code `exception`, a message that ends
// with the line of the author's own code that was running, and its backtrace in the details.
//
// Whose fault it was is not decided here. `stage.ts` and `consumer.ts` choose that by the class.

import { Failure, type Fault, type TemporaryError } from "./errors.ts";

const MOST_CAUSES = 16;
const MOST_FRAMES = 64;

export function toFault(error: unknown): Fault {
  const causes = causesOf(error);
  if (error instanceof Failure) {
    return { code: error.code, message: error.message, causes, details: JSON.stringify(error.details) };
  }
  const backtrace = backtraceOf(error);
  const authorsLine = backtrace.find((place) => !place.includes("node_modules"));
  return {
    code: "exception",
    message: authorsLine ? `${String(error)} at ${authorsLine}` : String(error),
    causes,
    details: JSON.stringify({ backtrace: backtrace.slice(0, MOST_FRAMES) }),
  };
}

export function toTemporaryFault(error: TemporaryError): { fault: Fault; retryAfterMs: bigint | undefined } {
  const delay = error.retryAfterMs;
  const isKnown = delay !== undefined && Number.isFinite(delay);
  return { fault: toFault(error), retryAfterMs: isKnown ? BigInt(Math.max(0, Math.round(delay))) : undefined };
}

/** The chain of `cause`, outermost first. It may be a cycle. */
function causesOf(error: unknown): string[] {
  const causes: string[] = [];
  let current = error;
  while (current instanceof Error && current.cause !== undefined && causes.length < MOST_CAUSES) {
    current = current.cause;
    causes.push(String(current));
  }
  return causes;
}

/** The author's file and line for each frame, innermost first. The SDK's own frames are left out. */
function backtraceOf(error: unknown): string[] {
  if (!(error instanceof Error)) return [];
  const places: string[] = [];
  for (const [, bundleLine] of (error.stack ?? "").matchAll(/bundle\.js:(\d+)/g)) {
    const place = globalThis.sluicegatePlaces?.[Number(bundleLine) - 1];
    if (place) places.push(place);
  }
  return places;
}
