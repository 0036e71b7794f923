/* How a call from the host fails.
 *
 * C has no way to carry an error out of the author's function, and an author may well forget to check
 * one. So a failure is not returned but recorded, in sg_call_outcome, and only the first is kept. From
 * then on every read and write returns false, which ends the author's loops. When the function returns,
 * `stage.c` or `consumer.c` turns the outcome into the contract's answer.
 *
 * The same record ends an activity that was terminated, or whose outputs nothing reads any more. */

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

sg_outcome sg_call_outcome;

void sg_begin_call(void) {
    static bool library_is_ready;
    if (!library_is_ready) {
        library_is_ready = true;
        /* Without these, every run would draw the same numbers, and printed lines would not reach the log. */
        srand(arc4random());
        srandom(arc4random());
        (void)setvbuf(stdout, NULL, _IOLBF, 0);
    }
    sg_call_outcome = (sg_outcome){.kind = SG_SUCCEEDING};
}

bool sg_ok(void) { return sg_call_outcome.kind == SG_SUCCEEDING; }

void sg_fail(sg_kind kind, const char *code, const char *format, ...) {
    if (!sg_ok()) return;
    va_list arguments;
    va_start(arguments, format);
    char *message = sg_format(format, arguments);
    va_end(arguments);

    sg_call_outcome.kind = (int)kind;
    sg_call_outcome.error.fault = (sluicegate_activity_errors_fault_t){
        .code = sg_to_host_string(code),
        .message = sg_to_host_string(message),
    };
    free(message);
}

void sg_retry_after(uint64_t milliseconds) {
    sg_call_outcome.error.retry_after_ms.is_some = true;
    sg_call_outcome.error.retry_after_ms.val = milliseconds;
}
