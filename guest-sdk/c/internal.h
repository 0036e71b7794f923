/* What the SDK's own files share. `bindings.h` is generated from the contract by each build. */

#ifndef SLUICEGATE_INTERNAL_H
#define SLUICEGATE_INTERNAL_H

#include <stdarg.h>

#include "bindings.h"
#include "sluicegate.h"

/* The ways of ending that are not failures of the guest's own, after those of sg_kind. */
enum { SG_TERMINATED = SG_ILLEGAL_STATE + 1, SG_ALL_CLOSED };

typedef struct {
    int kind; /* 0 while all is well. */
    sluicegate_activity_errors_temporary_fault_t error;
} sg_outcome;

extern sg_outcome sg_current;

/* Readies the C library and the outcome for a call from the host. */
void sg_begin_call(void);
void sg_describe(const sg_about *about, sluicegate_activity_manifest_description_t *description);
bool sg_check_config(const sg_about *about, const bindings_string_t *config);
void *sg_resize(void *memory, size_t size);
char *sg_copy(const void *text, size_t size);
char *sg_format(const char *format, va_list arguments);
bindings_string_t sg_string(const char *text);

#endif
