/* Writing blocks. They wait here until a batch is full, the writer is slow, or any pipe is called. */

#define _GNU_SOURCE
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "pipes.h"

enum { BATCH_BYTES = 144 << 10, BATCH_BLOCKS = 12 << 10, BATCH_MARKS = 256, LARGEST_BYTES_BLOCK = 4 << 20, PATIENCE_NS = 5000000 };

static void handle(sg_output *output, bool succeeded, sluicegate_activity_pipes_pipe_error_t *error) {
    if (succeeded) return;
    if (error->tag == SLUICEGATE_ACTIVITY_PIPES_PIPE_ERROR_CLOSED) {
        output->closed = true;
    } else {
        sg_pipe_failed(error);
    }
}

static void send(sg_output *output) {
    sg_batch *batch = &output->batch;
    sluicegate_activity_pipes_pipe_error_t error;
    if (sg_ok() && !output->closed && (batch->ends.len || batch->marks.len)) {
        handle(output, sluicegate_activity_pipes_method_writer_write(output->pipe, batch, &error), &error);
    }
    while (batch->marks.len) sluicegate_activity_pipes_mark_free(&batch->marks.ptr[--batch->marks.len]);
    batch->data.len = batch->ends.len = output->attend_at = 0;
}

bool sg_flush(void) {
    bool any_closed = false, any_open = false;
    for (sg_output *output = sg_outputs; output < sg_outputs + sg_output_count; output++) {
        send(output);
        any_closed |= output->closed;
        any_open |= !output->closed && !output->finished;
    }
    if (sg_ok() && any_closed && !any_open) sg_current.kind = SG_ALL_CLOSED;
    return sg_ok();
}

/* Sends all that waits if this batch is full or slow. It looks at the clock only a few times a batch. */
static bool attend(sg_output *output) {
    static int64_t last_look = -PATIENCE_NS;
    const sg_batch *batch = &output->batch;
    if (batch->data.len >= BATCH_BYTES || batch->ends.len >= BATCH_BLOCKS || batch->marks.len >= BATCH_MARKS) return sg_flush();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t before = last_look;
    last_look = (now.tv_sec * 1000000000) + now.tv_nsec;
    output->attend_at = batch->ends.len * 16 < BATCH_BLOCKS ? batch->ends.len * 16 : BATCH_BLOCKS;
    return last_look - before >= PATIENCE_NS ? sg_flush() : sg_ok();
}

char *sg_reserve(sg_output *output, size_t size) {
    sg_batch *batch = &output->batch;
    if (batch->data.len + size >= output->data_room) {
        output->data_room = batch->data.len + size + BATCH_BYTES;
        batch->data.ptr = sg_resize(batch->data.ptr, output->data_room);
    }
    return (char *)batch->data.ptr + batch->data.len;
}

bool sg_commit(sg_output *output, size_t size) {
    sg_batch *batch = &output->batch;
    if (batch->ends.len == output->ends_room) {
        output->ends_room = (2 * output->ends_room) + 64;
        batch->ends.ptr = sg_resize(batch->ends.ptr, output->ends_room * sizeof *batch->ends.ptr);
    }
    batch->data.len += size;
    batch->ends.ptr[batch->ends.len++] = batch->data.len;
    return batch->data.len >= BATCH_BYTES || batch->ends.len >= output->attend_at ? attend(output) : sg_ok();
}

bool sg_write(sg_output *output, const void *data, size_t size) {
    for (size_t done = 0;;) {
        size_t part = output->is_bytes && size - done > LARGEST_BYTES_BLOCK ? LARGEST_BYTES_BLOCK : size - done;
        memcpy(sg_reserve(output, part), (const char *)data + done, part);
        done += part;
        if (!sg_commit(output, part) || done == size) return sg_ok();
    }
}

bool sg_printf(sg_output *output, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = sg_format(format, arguments);
    va_end(arguments);
    sg_write(output, text, strlen(text));
    free(text);
    return sg_ok();
}

static bool mark(sg_output *output, uint8_t marker, const void *label, size_t size) {
    sg_batch *batch = &output->batch;
    if (!batch->marks.ptr) batch->marks.ptr = sg_resize(NULL, BATCH_MARKS * sizeof *batch->marks.ptr);
    bindings_option_string_t copy = {label != NULL, {size ? (uint8_t *)sg_copy(label, size) : NULL, size}};
    batch->marks.ptr[batch->marks.len++] = (sg_mark){batch->ends.len, marker, copy};
    return attend(output);
}

bool sg_begin_list(sg_output *output, const char *label) {
    return mark(output, SLUICEGATE_ACTIVITY_PIPES_MARKER_LIST_BEGIN, label, label ? strlen(label) : 0);
}

bool sg_end_list(sg_output *output) { return mark(output, SLUICEGATE_ACTIVITY_PIPES_MARKER_LIST_END, NULL, 0); }

bool sg_mark_all(const sg_mark *passed) {
    const bindings_string_t label = passed->label.is_some ? passed->label.val : (bindings_string_t){0};
    for (sg_output *output = sg_outputs; output < sg_outputs + sg_output_count; output++) {
        if (!output->finished && strcmp(output->port, "rejects") != 0) mark(output, passed->marker, label.ptr, label.len);
    }
    return sg_ok();
}

bool sg_finish(sg_output *output) {
    sluicegate_activity_pipes_pipe_error_t error;
    if (sg_flush() && !output->closed && !output->finished) {
        output->finished = true;
        handle(output, sluicegate_activity_pipes_method_writer_finish(output->pipe, &error), &error);
    }
    return sg_ok();
}

bool sg_is_closed(const sg_output *output) { return output->closed; }

static void put_json_string(FILE *json, const char *text, size_t size) {
    (void)fputc('"', json);
    for (const unsigned char *byte = (const unsigned char *)text; size--; byte++) {
        (void)fprintf(json, *byte < ' ' || *byte == '"' || *byte == '\\' ? "\\u%04x" : "%c", *byte);
    }
    (void)fputc('"', json);
}

bool sg_reject(sg_output *rejects, size_t limit, const sg_input *input, sg_block record, const char *error) {
    const char *source = input->depth ? input->labels[input->depth - 1] : NULL;
    if (!rejects || rejects->closed || rejects->rejected++ >= limit) {
        const char *code = rejects && !rejects->closed ? "too-many-rejects" : "bad-record";
        sg_fail(SG_USER, code, "record %" PRIu64 "%s%s: %s", input->line, source ? " of " : "", source ? source : "", error);
        return false;
    }
    char *text = NULL;
    size_t size = 0;
    FILE *json = open_memstream(&text, &size);
    if (!json) abort();
    (void)fputs("{\"record\":", json);
    put_json_string(json, record.data, record.size);
    (void)fputs(",\"error\":", json);
    put_json_string(json, error, strlen(error));
    (void)fputs(source ? ",\"source\":" : ",\"source\":null", json);
    if (source) put_json_string(json, source, strlen(source));
    (void)fprintf(json, ",\"line\":%" PRIu64 "}", input->line);
    (void)fclose(json);
    sg_write(rejects, text, size);
    free(text);
    return sg_ok();
}
