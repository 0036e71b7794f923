/* The ends of an activity's pipes. `stage.c` makes them, and they last until the activity returns. */

#ifndef SLUICEGATE_PIPES_H
#define SLUICEGATE_PIPES_H

#include "../internal.h"

typedef sluicegate_activity_pipes_batch_t sg_batch;
typedef sluicegate_activity_pipes_mark_t sg_mark;
typedef sluicegate_activity_pipes_pipe_error_t sg_pipe_error;

struct sg_input {
    char *port;
    sluicegate_activity_pipes_borrow_reader_t pipe;
    bool passes_markers;
    bool ended;

    sg_batch batch;
    size_t next_block;
    size_t next_mark;
    /* The index of the first block after the next marker, or the number of blocks if there is no marker. */
    size_t stop_block;
    /* The offset in the batch's data of the first unread byte. */
    size_t offset;

    /* For each of the `depth` open lists, its label or else that of the nearest list around it. */
    char **labels;
    size_t depth;
    /* The number of blocks that have been read since the last marker. */
    uint64_t line;

    /* The memory that the last sg_value points into. */
    char *value_data;
    char *value_label;
    sg_block *value_blocks;
};

struct sg_output {
    char *port;
    sluicegate_activity_pipes_borrow_writer_t pipe;
    bool is_bytes;
    /* The reader wants no more, so writes are dropped. */
    bool closed;
    bool finished;

    /* What has been written but not sent. Its memory is kept from one batch to the next. */
    sg_batch batch;
    size_t data_capacity;
    size_t ends_capacity;
    /* The number of blocks at which it is next decided whether to send the batch. */
    size_t next_check;

    size_t rejected_count;
};

/* stage.c */

extern sg_output *sg_outputs;
extern size_t sg_output_count;

/* Makes a pipe's error the outcome of the activity. */
void sg_pipe_failed(const sg_pipe_error *error);

/* input.c */

/* The label of the innermost open list that has one, or NULL. */
const char *sg_current_label(const sg_input *input);

/* output.c */

/* Writes a list marker that an input has skipped to every output that takes such markers. */
void sg_pass_on_marker(const sg_mark *mark);

#endif
