/* Reading blocks and lists, out of the batches that cross the sandbox's boundary. */

#include <stdlib.h>
#include <string.h>

#include "pipes.h"

static bool is_drained(const sg_input *input) { return input->index == input->batch.ends.len && input->mark == input->batch.marks.len; }

static void find_stop(sg_input *input) {
    input->stop = input->mark < input->batch.marks.len ? input->batch.marks.ptr[input->mark].after : input->batch.ends.len;
}

static void discard(sg_input *input) {
    sluicegate_activity_pipes_batch_free(&input->batch);
    input->batch = (sg_batch){0};
    input->index = input->stop = input->start = input->mark = 0;
}

static bool receive(sg_input *input) {
    if (input->ended || !sg_flush()) return false;
    discard(input);
    sluicegate_activity_pipes_option_batch_t batch;
    sluicegate_activity_pipes_pipe_error_t error;
    if (!sluicegate_activity_pipes_method_reader_read(input->pipe, &batch, &error)) {
        sg_pipe_failed(&error);
        return false;
    }
    input->ended = !batch.is_some;
    if (batch.is_some) input->batch = batch.val;
    find_stop(input);
    return batch.is_some;
}

static sg_item take_marker(sg_input *input, sg_block *label) {
    const sg_mark *mark = &input->batch.marks.ptr[input->mark++];
    find_stop(input);
    input->line = 0;
    *label = mark->label.is_some ? (sg_block){(char *)mark->label.val.ptr, mark->label.val.len} : (sg_block){0};
    if (mark->marker == SLUICEGATE_ACTIVITY_PIPES_MARKER_LIST_END) {
        if (input->depth) free(input->labels[--input->depth]);
        return SG_LIST_END;
    }
    const char *outer = input->depth ? input->labels[input->depth - 1] : NULL;
    input->labels = (char **)sg_resize((void *)input->labels, (input->depth + 1) * sizeof *input->labels);
    input->labels[input->depth] = outer ? sg_copy(outer, strlen(outer)) : NULL;
    if (label->data) {
        free(input->labels[input->depth]);
        input->labels[input->depth] = sg_copy(label->data, label->size);
    }
    input->depth++;
    return SG_LIST_BEGIN;
}

sg_item sg_read_item(sg_input *input, sg_block *block) {
    if (!sg_ok() || (is_drained(input) && !receive(input))) return SG_END;
    if (input->index == input->stop) return take_marker(input, block);
    size_t end = input->batch.ends.ptr[input->index++];
    *block = (sg_block){(char *)input->batch.data.ptr + input->start, end - input->start};
    input->start = end;
    input->line++;
    return SG_BLOCK;
}

bool sg_read(sg_input *input, sg_block *block) {
    for (;;) {
        sg_item item = sg_read_item(input, block);
        if (item == SG_BLOCK || item == SG_END) return item == SG_BLOCK;
        if (input->passes_markers) sg_mark_all(&input->batch.marks.ptr[input->mark - 1]);
    }
}

/* Makes room for `wanted` elements in memory that has room for `*room`. */
static void *grow(void *memory, size_t *room, size_t wanted, size_t element) {
    if (wanted <= *room && memory) return memory;
    *room = 2 * wanted;
    return sg_resize(memory, *room * element);
}

static bool read_value(sg_input *input, sg_value *value) {
    size_t depth = 0, size = 0, count = 0, data_room = 0, blocks_room = 0;
    *value = (sg_value){0};
    do {
        sg_block block;
        sg_item item = sg_read_item(input, &block);
        if ((item == SG_END && depth) || (item == SG_LIST_END && !depth)) {
            sg_fail(SG_USER, "unbalanced-list", "on `%s`, %s", input->port, depth ? "a list never ends" : "a list ends that never began");
        }
        if (item == SG_END || !sg_ok()) return false;
        if (item == SG_BLOCK) {
            input->value_data = grow(input->value_data, &data_room, size + block.size, 1);
            input->value_blocks = grow(input->value_blocks, &blocks_room, count + 1, sizeof block);
            memcpy(input->value_data + size, block.data, block.size);
            input->value_blocks[count++].size = block.size;
            size += block.size;
        } else if (item == SG_LIST_END) {
            depth--;
        } else if (depth++ == 0) {
            free(input->value_label);
            input->value_label = block.data ? sg_copy(block.data, block.size) : NULL;
            *value = (sg_value){.is_list = true, .label = input->value_label};
        }
    } while (depth);
    for (size_t index = 0, start = 0; index < count; start += input->value_blocks[index++].size) {
        input->value_blocks[index].data = input->value_data + start;
    }
    value->blocks = input->value_blocks;
    value->count = count;
    return true;
}

bool sg_read_in_step(sg_input *const *inputs, size_t count, sg_value *values) {
    const sg_input *ended = NULL, *going = NULL;
    for (size_t index = 0; index < count; index++) *(read_value(inputs[index], &values[index]) ? &going : &ended) = inputs[index];
    if (ended && going) sg_fail(SG_USER, "uneven-inputs", "`%s` ended while `%s` had more values", ended->port, going->port);
    return going && sg_ok();
}

sg_input *sg_select(sg_input *const *inputs, size_t count) {
    sg_input *open[count + 1];
    sluicegate_activity_pipes_borrow_reader_t readers[count + 1];
    while (sg_ok()) {
        size_t waiting = 0;
        for (size_t index = 0; index < count; index++) {
            if (!is_drained(inputs[index])) return inputs[index];
            open[waiting] = inputs[index];
            readers[waiting] = inputs[index]->pipe;
            waiting += !inputs[index]->ended;
        }
        if (!waiting || !sg_flush()) break;
        uint32_t ready = 0;
        sluicegate_activity_pipes_pipe_error_t error;
        if (sluicegate_activity_pipes_select(&(sluicegate_activity_pipes_list_borrow_reader_t){readers, waiting}, &ready, &error)) {
            receive(open[ready]);
        } else {
            sg_pipe_failed(&error);
        }
    }
    return NULL;
}

void sg_close(sg_input *input) {
    sluicegate_activity_pipes_method_reader_close(input->pipe);
    discard(input);
    input->ended = true;
}
