/* The ends of an activity's pipes. */

#ifndef SLUICEGATE_PIPES_H
#define SLUICEGATE_PIPES_H

#include "../internal.h"

typedef sluicegate_activity_pipes_batch_t sg_batch;
typedef sluicegate_activity_pipes_mark_t sg_mark;

struct sg_input {
    char *port;
    sluicegate_activity_pipes_borrow_reader_t pipe;
    bool passes_markers, ended;
    sg_batch batch;
    /* The next block, the first that must wait, the next offset, and the next marker. */
    size_t index, stop, start, mark;
    /* For each open list, the innermost label at that depth. */
    char **labels;
    size_t depth;
    uint64_t line;
    /* What the last whole value is kept in. */
    char *value_data, *value_label;
    sg_block *value_blocks;
};

struct sg_output {
    char *port;
    sluicegate_activity_pipes_borrow_writer_t pipe;
    bool is_bytes, closed, finished;
    sg_batch batch;
    size_t data_room, ends_room;
    /* The number of blocks at which the batch is next looked at. */
    size_t attend_at;
    size_t rejected;
};

extern sg_input *sg_inputs;
extern sg_output *sg_outputs;
extern size_t sg_input_count, sg_output_count;

/* Makes a pipe's error the outcome of the activity. */
void sg_pipe_failed(sluicegate_activity_pipes_pipe_error_t *error);
bool sg_mark_all(const sg_mark *mark);

#endif
