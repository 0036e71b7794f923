/* Setting bad records aside, as JSON objects of `record`, `error`, `source` and `line`. */

#define _GNU_SOURCE
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipes.h"

static void put_json_string(FILE *json, const char *text, size_t size) {
    (void)fputc('"', json);
    for (size_t index = 0; index < size; index++) {
        unsigned char byte = (unsigned char)text[index];
        if (byte < ' ' || byte == '"' || byte == '\\') {
            (void)fprintf(json, "\\u%04x", byte);
        } else {
            (void)fputc(byte, json);
        }
    }
    (void)fputc('"', json);
}

static void write_reject(sg_output *rejects, const sg_input *input, sg_block record, const char *error) {
    char *text = NULL;
    size_t size = 0;
    FILE *json = open_memstream(&text, &size);
    if (!json) abort();

    (void)fputs("{\"record\":", json);
    put_json_string(json, record.data, record.size);
    (void)fputs(",\"error\":", json);
    put_json_string(json, error, strlen(error));
    (void)fputs(",\"source\":", json);
    const char *source = sg_current_label(input);
    if (source) {
        put_json_string(json, source, strlen(source));
    } else {
        (void)fputs("null", json);
    }
    (void)fprintf(json, ",\"line\":%" PRIu64 "}", input->line);
    (void)fclose(json);

    sg_write(rejects, text, size);
    free(text);
}

/* Fails with a user error that names the block that was last read from `input`. */
static void fail_at_record(const sg_input *input, const char *code, const char *error) {
    const char *source = sg_current_label(input);
    if (source) {
        sg_fail(SG_USER, code, "record %" PRIu64 " of %s: %s", input->line, source, error);
    } else {
        sg_fail(SG_USER, code, "record %" PRIu64 ": %s", input->line, error);
    }
}

bool sg_reject(sg_output *rejects, size_t limit, const sg_input *input, sg_block record, const char *error) {
    if (!rejects || rejects->closed) {
        fail_at_record(input, "bad-record", error);
    } else if (rejects->rejected_count >= limit) {
        fail_at_record(input, "too-many-rejects", error);
    } else {
        rejects->rejected_count++;
        write_reject(rejects, input, record, error);
    }
    return sg_ok();
}
