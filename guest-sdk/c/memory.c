/* Allocation, and the copies between C's strings and the contract's. */

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

void *sg_realloc(void *memory, size_t size) {
    /* For no bytes, realloc may return NULL without having failed. */
    memory = realloc(memory, size > 0 ? size : 1);
    if (!memory) abort();
    return memory;
}

char *sg_copy_text(const void *text, size_t size) {
    char *copy = sg_realloc(NULL, size + 1);
    memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *sg_format(const char *format, va_list arguments) {
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0) abort();
    return text;
}

bindings_string_t sg_to_host_string(const char *text) {
    size_t size = text ? strlen(text) : 0;
    /* The bindings never free an empty string, so none is allocated. */
    if (size == 0) return (bindings_string_t){0};
    return (bindings_string_t){.ptr = (uint8_t *)sg_copy_text(text, size), .len = size};
}

char *sg_from_host_string(const bindings_string_t *string) { return sg_copy_text(string->ptr, string->len); }
