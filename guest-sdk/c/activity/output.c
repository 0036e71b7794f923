/* Writing blocks: batching, flushing and finishing.
 *
 * A call to the host costs far more than a small block does, so each output gathers its blocks and sends
 * them as one batch. All outputs are flushed together, on any of these occasions:
 *
 * - Before a call that may wait on a pipe. Whoever that call waits for may in turn be waiting for a
 *   block that is held here, and the two would wait for ever.
 * - When one of them is full.
 * - When the activity writes slowly, so that a trickle of records is not held back. Reading the clock is
 *   a call to the host too, so it is read only after a marker, or when a batch has grown sixteenfold.
 *
 * A reader may close its pipe early, as `head` does. That is no failure: later writes to that output are
 * dropped. Once no output is left that anyone reads, the outcome becomes SG_ALL_CLOSED, which ends the
 * author's loops as a failure would, and is reported as success. */

#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "pipes.h"

enum {
    /* A batch is full when it reaches any one of these three. */
    BATCH_BYTES = 144 << 10,
    BATCH_BLOCKS = 12 << 10,
    BATCH_MARKS = 256,
    /* Bytes may be cut anywhere, so a write that is larger than this is cut up to fit the host's limits. */
    LARGEST_BYTES_BLOCK = 4 << 20,
    /* An activity counts as slow if this much time passes between two readings of the clock. */
    SLOW_WRITER_GAP_NS = 5000000,
    GROWTH_BETWEEN_CHECKS = 16,
};

/* Notes that the reader has closed the pipe, which is no failure, and fails on any other error. */
static void handle_pipe_error(sg_output *output, const sg_pipe_error *error) {
    if (error->tag == SLUICEGATE_ACTIVITY_PIPES_PIPE_ERROR_CLOSED) {
        output->closed = true;
    } else {
        sg_pipe_failed(error);
    }
}

static void clear_batch(sg_output *output) {
    sg_batch *batch = &output->batch;
    for (size_t index = 0; index < batch->marks.len; index++) {
        sluicegate_activity_pipes_mark_free(&batch->marks.ptr[index]);
    }
    batch->data.len = 0;
    batch->ends.len = 0;
    batch->marks.len = 0;
    output->next_check = 0;
}

/* Sends the batch, or drops it if the activity has failed or nothing reads the output. */
static void send_batch(sg_output *output) {
    sg_batch *batch = &output->batch;
    bool is_empty = batch->ends.len == 0 && batch->marks.len == 0;
    if (sg_ok() && !output->closed && !is_empty) {
        sg_pipe_error error;
        bool sent = sluicegate_activity_pipes_method_writer_write(output->pipe, batch, &error);
        if (!sent) handle_pipe_error(output, &error);
    }
    clear_batch(output);
}

bool sg_flush(void) {
    bool any_closed = false;
    bool any_open = false;
    for (size_t index = 0; index < sg_output_count; index++) {
        sg_output *output = &sg_outputs[index];
        send_batch(output);
        if (output->closed) {
            any_closed = true;
        } else if (!output->finished) {
            any_open = true;
        }
    }
    if (sg_ok() && any_closed && !any_open) sg_call_outcome.kind = SG_ALL_CLOSED;
    return sg_ok();
}

static bool is_full(const sg_batch *batch) {
    return batch->data.len >= BATCH_BYTES || batch->ends.len >= BATCH_BLOCKS || batch->marks.len >= BATCH_MARKS;
}

/* Reads the clock. The first reading counts as slow, so an activity's first block leaves at once. */
static bool writer_is_slow(void) {
    static int64_t last_reading_ns = -SLOW_WRITER_GAP_NS;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ns = (now.tv_sec * 1000000000) + now.tv_nsec;
    int64_t gap_ns = now_ns - last_reading_ns;
    last_reading_ns = now_ns;
    return gap_ns >= SLOW_WRITER_GAP_NS;
}

/* Sends everything if this batch is full or the activity is slow, and otherwise sets when to check again. */
static bool flush_if_due(sg_output *output) {
    if (is_full(&output->batch) || writer_is_slow()) return sg_flush();
    size_t next_check = output->batch.ends.len * GROWTH_BETWEEN_CHECKS;
    output->next_check = next_check < BATCH_BLOCKS ? next_check : BATCH_BLOCKS;
    return sg_ok();
}

char *sg_reserve(sg_output *output, size_t size) {
    sg_batch *batch = &output->batch;
    if (batch->data.len + size >= output->data_capacity) {
        output->data_capacity = batch->data.len + size + BATCH_BYTES;
        batch->data.ptr = sg_realloc(batch->data.ptr, output->data_capacity);
    }
    return (char *)batch->data.ptr + batch->data.len;
}

bool sg_commit(sg_output *output, size_t size) {
    sg_batch *batch = &output->batch;
    if (batch->ends.len == output->ends_capacity) {
        output->ends_capacity = (2 * output->ends_capacity) + 64;
        batch->ends.ptr = sg_realloc(batch->ends.ptr, output->ends_capacity * sizeof *batch->ends.ptr);
    }
    batch->data.len += size;
    batch->ends.ptr[batch->ends.len++] = batch->data.len;

    bool must_check = batch->data.len >= BATCH_BYTES || batch->ends.len >= output->next_check;
    return must_check ? flush_if_due(output) : sg_ok();
}

bool sg_write(sg_output *output, const void *data, size_t size) {
    const char *rest = data;
    size_t remaining = size;
    /* Empty data is still one block. */
    do {
        bool must_cut = output->is_bytes && remaining > LARGEST_BYTES_BLOCK;
        size_t block_size = must_cut ? LARGEST_BYTES_BLOCK : remaining;
        memcpy(sg_reserve(output, block_size), rest, block_size);
        if (!sg_commit(output, block_size)) return false;
        rest += block_size;
        remaining -= block_size;
    } while (remaining > 0);
    return true;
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

/* `label` is NULL for a marker that has none. */
static bool write_marker(sg_output *output, uint8_t marker, const void *label, size_t label_size) {
    sg_batch *batch = &output->batch;
    /* A batch is sent as soon as it has this many markers, so their memory never has to grow. */
    if (!batch->marks.ptr) batch->marks.ptr = sg_realloc(NULL, BATCH_MARKS * sizeof *batch->marks.ptr);

    sg_mark mark = {.after = batch->ends.len, .marker = marker, .label.is_some = label != NULL};
    if (label_size > 0) {
        mark.label.val = (bindings_string_t){.ptr = (uint8_t *)sg_copy_text(label, label_size), .len = label_size};
    }
    batch->marks.ptr[batch->marks.len++] = mark;
    return flush_if_due(output);
}

bool sg_begin_list(sg_output *output, const char *label) {
    return write_marker(output, SLUICEGATE_ACTIVITY_PIPES_MARKER_LIST_BEGIN, label, label ? strlen(label) : 0);
}

bool sg_end_list(sg_output *output) { return write_marker(output, SLUICEGATE_ACTIVITY_PIPES_MARKER_LIST_END, NULL, 0); }

void sg_pass_on_marker(const sg_mark *mark) {
    bindings_string_t label = mark->label.is_some ? mark->label.val : (bindings_string_t){0};
    for (size_t index = 0; index < sg_output_count; index++) {
        sg_output *output = &sg_outputs[index];
        if (output->finished || strcmp(output->port, "rejects") == 0) continue;
        write_marker(output, mark->marker, label.ptr, label.len);
    }
}

bool sg_finish(sg_output *output) {
    if (!sg_flush() || output->closed || output->finished) return sg_ok();
    output->finished = true;
    sg_pipe_error error;
    if (!sluicegate_activity_pipes_method_writer_finish(output->pipe, &error)) handle_pipe_error(output, &error);
    return sg_ok();
}

bool sg_is_closed(const sg_output *output) { return output->closed; }
