/* Reading a pipe one block at a time, out of the batches that cross the sandbox's boundary.
 *
 * A batch is the bytes of its blocks end to end, the offset at which each block ends, and the list
 * markers that lie between blocks. An input holds one batch and a position in it, and a block that is
 * read points into that batch. When the batch is used up, the host is asked for the next. That request
 * may wait, so all outputs are flushed before it; `output.c` says why.
 *
 * Markers group blocks into lists, such as the lines of each file. sg_read hides them, and on the first
 * input port writes them to every output, so that code which knows nothing of lists keeps them intact.
 * sg_read_item gives each marker, and passes none on. */

#include <stdlib.h>
#include <string.h>

#include "pipes.h"

static bool is_drained(const sg_input *input) {
    return input->next_block == input->batch.ends.len && input->next_mark == input->batch.marks.len;
}

static void update_stop_block(sg_input *input) {
    const sg_batch *batch = &input->batch;
    bool has_marker = input->next_mark < batch->marks.len;
    input->stop_block = has_marker ? batch->marks.ptr[input->next_mark].after : batch->ends.len;
}

static void discard_batch(sg_input *input) {
    sluicegate_activity_pipes_batch_free(&input->batch);
    input->batch = (sg_batch){0};
    input->next_block = 0;
    input->next_mark = 0;
    input->stop_block = 0;
    input->offset = 0;
}

/* Waits for the next batch. Returns false at the end of the stream, and after a failure. */
static bool receive(sg_input *input) {
    if (input->ended || !sg_flush()) return false;
    discard_batch(input);

    sluicegate_activity_pipes_option_batch_t batch;
    sg_pipe_error error;
    if (!sluicegate_activity_pipes_method_reader_read(input->pipe, &batch, &error)) {
        sg_pipe_failed(&error);
        return false;
    }
    if (!batch.is_some) {
        input->ended = true;
        return false;
    }
    input->batch = batch.val;
    update_stop_block(input);
    return true;
}

const char *sg_current_label(const sg_input *input) {
    return input->depth > 0 ? input->labels[input->depth - 1] : NULL;
}

static void enter_list(sg_input *input, sg_block label) {
    const char *outer_label = sg_current_label(input);
    char *copy = NULL;
    if (label.data) {
        copy = sg_copy_text(label.data, label.size);
    } else if (outer_label) {
        copy = sg_copy_text(outer_label, strlen(outer_label));
    }
    input->labels = (char **)sg_realloc((void *)input->labels, (input->depth + 1) * sizeof *input->labels);
    input->labels[input->depth] = copy;
    input->depth++;
}

static void leave_list(sg_input *input) {
    if (input->depth == 0) return;
    input->depth--;
    free(input->labels[input->depth]);
}

static sg_item take_marker(sg_input *input, sg_block *label) {
    const sg_mark *mark = &input->batch.marks.ptr[input->next_mark];
    input->next_mark++;
    update_stop_block(input);
    input->line = 0;

    *label = (sg_block){0};
    if (mark->label.is_some) *label = (sg_block){.data = (char *)mark->label.val.ptr, .size = mark->label.val.len};
    if (mark->marker == SLUICEGATE_ACTIVITY_PIPES_MARKER_LIST_END) {
        leave_list(input);
        return SG_LIST_END;
    }
    enter_list(input, *label);
    return SG_LIST_BEGIN;
}

sg_item sg_read_item(sg_input *input, sg_block *block) {
    if (!sg_ok()) return SG_END;
    if (is_drained(input) && !receive(input)) return SG_END;
    if (input->next_block == input->stop_block) return take_marker(input, block);

    size_t end = input->batch.ends.ptr[input->next_block];
    *block = (sg_block){.data = (char *)input->batch.data.ptr + input->offset, .size = end - input->offset};
    input->next_block++;
    input->offset = end;
    input->line++;
    return SG_BLOCK;
}

bool sg_read(sg_input *input, sg_block *block) {
    while (true) {
        sg_item item = sg_read_item(input, block);
        if (item == SG_BLOCK) return true;
        if (item == SG_END) return false;
        if (input->passes_markers) sg_pass_on_marker(&input->batch.marks.ptr[input->next_mark - 1]);
    }
}

sg_input *sg_select(sg_input *const *inputs, size_t count) {
    /* They have one spare element, because an array may not be empty. */
    sg_input *waiting[count + 1];
    sluicegate_activity_pipes_borrow_reader_t readers[count + 1];
    while (sg_ok()) {
        /* The host does not know what an input has already received, so that is looked at first. */
        size_t waiting_count = 0;
        for (size_t index = 0; index < count; index++) {
            sg_input *input = inputs[index];
            if (!is_drained(input)) return input;
            if (input->ended) continue;
            waiting[waiting_count] = input;
            readers[waiting_count] = input->pipe;
            waiting_count++;
        }
        if (waiting_count == 0 || !sg_flush()) break;

        sluicegate_activity_pipes_list_borrow_reader_t list = {.ptr = readers, .len = waiting_count};
        uint32_t ready = 0;
        sg_pipe_error error;
        if (sluicegate_activity_pipes_select(&list, &ready, &error)) {
            receive(waiting[ready]);
        } else {
            sg_pipe_failed(&error);
        }
    }
    return NULL;
}

void sg_close(sg_input *input) {
    sluicegate_activity_pipes_method_reader_close(input->pipe);
    discard_batch(input);
    input->ended = true;
}
