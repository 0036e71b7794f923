/* Failures, descriptions, and the contract's `context` interface. */

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

sg_outcome sg_current;

void *sg_resize(void *memory, size_t size) {
    memory = realloc(memory, size ? size : 1);
    if (!memory) abort();
    return memory;
}

char *sg_copy(const void *text, size_t size) {
    char *copy = sg_resize(NULL, size + 1);
    memcpy(copy, text, size);
    copy[size] = 0;
    return copy;
}

char *sg_format(const char *format, va_list arguments) {
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0) abort();
    return text;
}

bindings_string_t sg_string(const char *text) {
    size_t size = text ? strlen(text) : 0;
    return (bindings_string_t){size ? (uint8_t *)sg_copy(text, size) : NULL, size};
}

void sg_begin_call(void) {
    static bool has_begun;
    if (!has_begun) {
        has_begun = true;
        srand(arc4random());
        srandom(arc4random());
        (void)setvbuf(stdout, NULL, _IOLBF, 0);
    }
    sg_current = (sg_outcome){0};
}

void sg_describe(const sg_about *about, sluicegate_activity_manifest_description_t *description) {
    char *extra = NULL;
    if (asprintf(&extra, "{\"needs\":%s}", about->needs ? about->needs : "null") < 0) abort();
    *description = (sluicegate_activity_manifest_description_t){
        .name = sg_string(about->name),
        .version = sg_string(about->version),
        .summary = sg_string(about->summary),
        .config_schema = {about->config_schema != NULL, sg_string(about->config_schema)},
        .extra = {true, sg_string(extra)},
    };
    free(extra);
}

bool sg_check_config(const sg_about *about, const bindings_string_t *config) {
    if (!about->config_schema && config->len != strlen("{}")) sg_fail(SG_USER, "invalid-config", "it takes no configuration");
    return sg_ok();
}

void sg_fail(sg_kind kind, const char *code, const char *format, ...) {
    if (!sg_ok()) return;
    va_list arguments;
    va_start(arguments, format);
    char *message = sg_format(format, arguments);
    va_end(arguments);
    sg_current.kind = (int)kind;
    sg_current.error.fault = (sluicegate_activity_errors_fault_t){.code = sg_string(code), .message = sg_string(message)};
    free(message);
}

void sg_retry_after(uint64_t milliseconds) {
    sg_current.error.retry_after_ms.is_some = true;
    sg_current.error.retry_after_ms.val = milliseconds;
}

bool sg_ok(void) { return sg_current.kind == 0; }

void sg_log(sg_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sg_format(format, arguments);
    va_end(arguments);
    sluicegate_activity_context_log(level, &(bindings_string_t){(uint8_t *)text, strlen(text)});
    free(text);
}

void sg_progress(uint64_t done, uint64_t total) { sluicegate_activity_context_progress(done, total ? &total : NULL); }

static char *take(bindings_string_t *string) {
    char *text = sg_copy(string->ptr, string->len);
    bindings_string_free(string);
    return text;
}

char *sg_secret(const char *name) {
    bindings_string_t value;
    if (sluicegate_activity_context_secret(&(bindings_string_t){(uint8_t *)name, strlen(name)}, &value)) return take(&value);
    sg_fail(SG_USER, "not-granted", "the secret `%s` is not granted", name);
    return NULL;
}

uint32_t sg_attempt(void) { return sluicegate_activity_context_attempt(); }

char *sg_idempotency_key(void) {
    bindings_string_t key;
    sluicegate_activity_context_idempotency_key(&key);
    return take(&key);
}
