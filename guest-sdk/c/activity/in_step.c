/* Reading several inputs in step: one value from each at a time.
 *
 * A value is a block or a whole list, so a file's name on one input can go with all of that file's lines
 * on another. A list may span many batches, so its blocks are copied into memory that belongs to the
 * input, where they stay until its next value is read.
 *
 * The tail of a longer input is never dropped: either every input gives a value, or every input has
 * ended, or it is the user error `uneven-inputs`. */

#include <stdlib.h>
#include <string.h>

#include "pipes.h"

/* How much of an input's `value_data` and `value_blocks` the value that is being read has filled. */
typedef struct {
    size_t data_size;
    size_t data_capacity;
    size_t block_count;
    size_t block_capacity;
} value_progress;

/* Makes room for `wanted` elements in memory that has room for `*capacity`. */
static void *ensure_capacity(void *memory, size_t *capacity, size_t wanted, size_t element_size) {
    if (memory && wanted <= *capacity) return memory;
    *capacity = 2 * wanted;
    return sg_realloc(memory, *capacity * element_size);
}

/* Copies a block's bytes and notes its size. Its address is set later, since the bytes may still move. */
static void append_block(sg_input *input, value_progress *progress, sg_block block) {
    size_t data_size = progress->data_size + block.size;
    size_t block_count = progress->block_count + 1;
    input->value_data = ensure_capacity(input->value_data, &progress->data_capacity, data_size, 1);
    input->value_blocks = ensure_capacity(input->value_blocks, &progress->block_capacity, block_count, sizeof block);

    memcpy(input->value_data + progress->data_size, block.data, block.size);
    input->value_blocks[progress->block_count].size = block.size;
    progress->data_size = data_size;
    progress->block_count = block_count;
}

static void set_block_addresses(sg_input *input, size_t block_count) {
    size_t start = 0;
    for (size_t index = 0; index < block_count; index++) {
        input->value_blocks[index].data = input->value_data + start;
        start += input->value_blocks[index].size;
    }
}

static void begin_list_value(sg_input *input, sg_value *value, sg_block label) {
    free(input->value_label);
    input->value_label = label.data ? sg_copy_text(label.data, label.size) : NULL;
    value->is_list = true;
    value->label = input->value_label;
}

static void fail_unbalanced(const sg_input *input, const char *problem) {
    sg_fail(SG_USER, "unbalanced-list", "on `%s`, %s", input->port, problem);
}

/* Reads one block or one whole list. Returns false at the end of the stream, and after a failure. */
static bool read_value(sg_input *input, sg_value *value) {
    *value = (sg_value){0};
    value_progress progress = {0};
    size_t depth = 0;
    do {
        sg_block block;
        switch (sg_read_item(input, &block)) {
        case SG_BLOCK:
            append_block(input, &progress, block);
            break;
        case SG_LIST_BEGIN:
            if (depth == 0) begin_list_value(input, value, block);
            depth++;
            break;
        case SG_LIST_END:
            if (depth == 0) {
                fail_unbalanced(input, "a list ends that never began");
                return false;
            }
            depth--;
            break;
        case SG_END:
            if (depth > 0) fail_unbalanced(input, "a list never ends");
            return false;
        }
    } while (depth > 0);

    set_block_addresses(input, progress.block_count);
    value->blocks = input->value_blocks;
    value->count = progress.block_count;
    return true;
}

bool sg_read_in_step(sg_input *const *inputs, size_t count, sg_value *values) {
    const sg_input *ended = NULL;
    const sg_input *with_value = NULL;
    for (size_t index = 0; index < count; index++) {
        if (read_value(inputs[index], &values[index])) {
            with_value = inputs[index];
        } else {
            ended = inputs[index];
        }
    }
    if (ended && with_value) {
        sg_fail(SG_USER, "uneven-inputs", "`%s` ended while `%s` had more values", ended->port, with_value->port);
    }
    return with_value && sg_ok();
}
