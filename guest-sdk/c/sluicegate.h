/* Write Sluicegate activities and agents in C.
 *
 * The first failure sticks: after it, every read and write returns false, and it is what the
 * activity reports when it returns. So an error that is left unhandled does the right thing. */

#ifndef SLUICEGATE_H
#define SLUICEGATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Describing */

/* What a port's blocks hold. */
typedef enum {
    SG_BYTES, /* Bytes, cut anywhere. */
    SG_TEXT,  /* One UTF-8 record a block. */
    SG_JSON,  /* One JSON value a block. */
    SG_ANY    /* On an input, anything. On an output, whatever the first SG_ANY input receives. */
} sg_content;

/* How many pipes a port takes. */
typedef enum { SG_ONE, SG_OPTIONAL, SG_MANY } sg_arity;

typedef struct {
    const char *name;
    sg_content content;
    sg_arity arity;
    const char *summary;
} sg_port;

enum { SG_MOST_PORTS = 16 };

typedef struct {
    const char *name;
    const char *version;
    const char *summary;
    const char *config_schema; /* JSON Schema. Without one, it takes no configuration. */
    const char *needs;         /* JSON, such as {"secrets": ["TOKEN"]} */
} sg_about;

/* An activity defines `const sg_activity sluicegate_activity`. `config` is JSON. */
typedef struct {
    sg_about about;
    sg_port inputs[SG_MOST_PORTS];
    sg_port outputs[SG_MOST_PORTS];
    void (*run)(const char *config);
} sg_activity;

/* An agent defines `const sg_agent sluicegate_agent`. `start` and `stop` may be left out.
 * From the two `consume` calls, SG_USER sets the entry aside, SG_TEMPORARY has it resubmitted, and
 * SG_PROCESSING stops the daemon. */
typedef struct {
    sg_about about;
    void (*start)(const char *config);
    void (*consume)(const char *id, const char *xml);
    void (*consume_deleted)(const char *id, const char *xml);
    void (*stop)(void);
} sg_agent;

/* Failing */

/* Whose fault a failure is. */
typedef enum {
    SG_USER = 1,     /* The request or its data is wrong. The same request will fail again. */
    SG_PROCESSING,   /* A resource, the set-up or the activity itself is broken. */
    SG_TEMPORARY,    /* A retry may cure it. */
    SG_ILLEGAL_STATE /* An agent is in the wrong state to be started or stopped. */
} sg_kind;

/* Fails the current call, unless it has failed already. Return soon after. */
void sg_fail(sg_kind kind, const char *code, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Says how long a retry of a temporary failure should wait at least. */
void sg_retry_after(uint64_t milliseconds);
/* False after a failure, once the run is terminated, and once nothing reads any output. When a read
 * returns false, this tells a complete stream from one that was cut off. */
bool sg_ok(void);

/* Reading. What a read gives is valid until the next read of that input. */

typedef struct sg_input sg_input;

typedef struct {
    const char *data; /* Not terminated by a zero. */
    size_t size;
} sg_block;

typedef enum { SG_END, SG_BLOCK, SG_LIST_BEGIN, SG_LIST_END } sg_item;

/* One block, or all the blocks of one whole list. */
typedef struct {
    bool is_list;
    const char *label; /* May be NULL. */
    const sg_block *blocks;
    size_t count;
} sg_value;

/* The pipe with this index on the port, or NULL if there is none. Most ports have only pipe 0. */
sg_input *sg_open_input(const char *port, size_t index);
/* The next block. On the first input port, list markers on the way are written to every output. */
bool sg_read(sg_input *input, sg_block *block);
/* The next block or marker. For SG_LIST_BEGIN, `block` is the label. */
sg_item sg_read_item(sg_input *input, sg_block *block);
/* One value from each input. Inputs of uneven length and unbalanced lists are user errors. */
bool sg_read_in_step(sg_input *const *inputs, size_t count, sg_value *values);
/* An input that has a block or a marker waiting, or NULL once all have ended. */
sg_input *sg_select(sg_input *const *inputs, size_t count);
/* Tells the writer that no more is wanted. Never call it on the way to a failure. */
void sg_close(sg_input *input);

/* Writing. Outputs are completed when the activity returns without a failure. Writes to an output
 * that nothing reads any more are dropped. Each call returns what sg_ok() then would. */

typedef struct sg_output sg_output;

/* As sg_open_input, for an output port. */
sg_output *sg_open_output(const char *port, size_t index);
/* Each of these two writes one block. */
bool sg_write(sg_output *output, const void *data, size_t size);
bool sg_printf(sg_output *output, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Writes a block in place: fill up to `size` bytes, then commit the number that you used. */
char *sg_reserve(sg_output *output, size_t size);
bool sg_commit(sg_output *output, size_t size);
/* Lists nest. `label` names one, for example by its file's path, and may be NULL. */
bool sg_begin_list(sg_output *output, const char *label);
bool sg_end_list(sg_output *output);
/* Sends what has been written. Call it only before a long wait on something other than a pipe. */
bool sg_flush(void);
/* Declares the stream complete before the activity returns. A later failure cannot undo it. */
bool sg_finish(sg_output *output);
/* Whether a write has found that nothing reads this output any more. */
bool sg_is_closed(const sg_output *output);
/* Sets the block that was last read from `input` aside, on an optional SG_JSON output named
 * "rejects". If that is NULL or has had `limit` records, it is a user error instead. */
bool sg_reject(sg_output *rejects, size_t limit, const sg_input *input, sg_block record, const char *error);

/* The host. Standard output and standard error reach the log too. */

typedef enum { SG_DEBUG, SG_INFO, SG_WARN, SG_ERROR } sg_level;

void sg_log(sg_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* `total` is 0 if it is not known. */
void sg_progress(uint64_t done, uint64_t total);
/* The value of a secret, for the caller to free. If the secret is not granted, it is NULL and the call fails. */
char *sg_secret(const char *name);
/* Counts from 1, across retries and restarts. */
uint32_t sg_attempt(void);
/* The same for every attempt at one piece of work, and different for any other. The caller frees it. */
char *sg_idempotency_key(void);

#endif
