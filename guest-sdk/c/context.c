/* The contract's `context` interface: what a guest can learn from the host and tell it. */

#include <stdlib.h>
#include <string.h>

#include "internal.h"

/* Lends `text` to the host for the length of one call. */
static bindings_string_t lend(const char *text) {
    return (bindings_string_t){.ptr = (uint8_t *)text, .len = strlen(text)};
}

/* Frees a string that the host returned, and gives a C string in its place. */
static char *into_c_string(bindings_string_t *string) {
    char *text = sg_from_host_string(string);
    bindings_string_free(string);
    return text;
}

void sg_log(sg_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sg_format(format, arguments);
    va_end(arguments);

    bindings_string_t message = lend(text);
    sluicegate_activity_context_log(level, &message);
    free(text);
}

void sg_progress(uint64_t done, uint64_t total) {
    sluicegate_activity_context_progress(done, total > 0 ? &total : NULL);
}

char *sg_secret(const char *name) {
    bindings_string_t key = lend(name);
    bindings_string_t value;
    if (!sluicegate_activity_context_secret(&key, &value)) {
        sg_fail(SG_USER, "not-granted", "the secret `%s` is not granted", name);
        return NULL;
    }
    return into_c_string(&value);
}

uint32_t sg_attempt(void) { return sluicegate_activity_context_attempt(); }

char *sg_idempotency_key(void) {
    bindings_string_t key;
    sluicegate_activity_context_idempotency_key(&key);
    return into_c_string(&key);
}
