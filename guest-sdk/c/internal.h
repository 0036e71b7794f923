/* What the SDK's own files share.
 *
 * Each build compiles the files in this folder, and those of either `activity` or `agent`, together
 * with the author's. It generates `bindings.h` from the contract, which is where the names that begin
 * with `sluicegate_activity_`, `exports_` and `bindings_` come from. */

#ifndef SLUICEGATE_INTERNAL_H
#define SLUICEGATE_INTERNAL_H

#include <stdarg.h>

#include "bindings.h"
#include "sluicegate.h"

/* failure.c */

/* The ways for a call to end that are not failures of the guest's own. They extend sg_kind. */
enum { SG_SUCCEEDING = 0, SG_TERMINATED = SG_ILLEGAL_STATE + 1, SG_ALL_CLOSED };

typedef struct {
    int kind; /* One of sg_kind, or of the values above. */
    sluicegate_activity_errors_temporary_fault_t error;
} sg_outcome;

/* How the host's current call will end. */
extern sg_outcome sg_call_outcome;

/* Readies the C library and the outcome for a call from the host. */
void sg_begin_call(void);

/* description.c */

/* Fills in all of a description but its ports. */
void sg_describe(const sg_about *about, sluicegate_activity_manifest_description_t *description);
/* Fails the call if a guest that has no schema is given a configuration. Returns sg_ok(). */
bool sg_check_config(const sg_about *about, const bindings_string_t *config);

/* memory.c. Each of these returns memory from malloc, and aborts if there is none. */

void *sg_realloc(void *memory, size_t size);
/* Copies `size` bytes, and ends the copy with a zero. */
char *sg_copy_text(const void *text, size_t size);
char *sg_format(const char *format, va_list arguments);
/* A copy for the bindings to own and free. NULL gives the empty string. */
bindings_string_t sg_to_host_string(const char *text);
/* A copy that ends with a zero, as the host's strings do not. */
char *sg_from_host_string(const bindings_string_t *string);

#endif
