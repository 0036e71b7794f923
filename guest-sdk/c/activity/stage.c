/* From the contract's `stage` interface to the author's function.
 *
 * `run` wraps each of the host's pipes in an sg_input or an sg_output, for the author's function to open
 * by name. When that function returns, the outcome that was recorded on the way becomes the contract's
 * answer: an export returns true for success, or false with its last parameter filled in.
 *
 * Outputs are completed only if nothing has failed by then, or earlier by an explicit sg_finish. So a
 * failure can never make a cut-off stream look complete to its reader. */

#include <stdlib.h>
#include <string.h>

#include "pipes.h"

typedef exports_sluicegate_activity_stage_activity_error_t activity_error;
typedef exports_sluicegate_activity_stage_description_t activity_description;
typedef exports_sluicegate_activity_stage_fault_t fault;
typedef exports_sluicegate_activity_stage_list_input_t input_connections;
typedef exports_sluicegate_activity_stage_list_output_t output_connections;
typedef sluicegate_activity_manifest_list_port_t port_list;

extern const sg_activity sluicegate_activity;

static sg_input *inputs;
static size_t input_count;
sg_output *sg_outputs;
size_t sg_output_count;

/* The author's ports end at the first that has no name. The SDK's enums have the contract's values. */
static port_list describe_ports(const sg_port *ports) {
    port_list list = {.ptr = sg_realloc(NULL, SG_MOST_PORTS * sizeof *list.ptr), .len = 0};
    for (size_t index = 0; index < SG_MOST_PORTS && ports[index].name; index++) {
        list.ptr[index] = (sluicegate_activity_manifest_port_t){
            .name = sg_to_host_string(ports[index].name),
            .summary = sg_to_host_string(ports[index].summary),
            .content = ports[index].content,
            .arity = ports[index].arity,
        };
        list.len++;
    }
    return list;
}

bool exports_sluicegate_activity_stage_describe(bindings_string_t *config, activity_description *description,
                                                fault *refusal) {
    if (config && !sg_check_config(&sluicegate_activity.about, config)) {
        *refusal = sg_call_outcome.error.fault;
        return false;
    }
    sg_describe(&sluicegate_activity.about, description);
    description->inputs = describe_ports(sluicegate_activity.inputs);
    description->outputs = describe_ports(sluicegate_activity.outputs);
    return true;
}

static void connect_inputs(const input_connections *connections) {
    input_count = connections->len;
    inputs = sg_realloc(NULL, input_count * sizeof *inputs);
    for (size_t index = 0; index < input_count; index++) {
        char *port = sg_from_host_string(&connections->ptr[index].port);
        inputs[index] = (sg_input){
            .port = port,
            .pipe = sluicegate_activity_pipes_borrow_reader(connections->ptr[index].pipe),
            .passes_markers = strcmp(port, sluicegate_activity.inputs[0].name) == 0,
        };
    }
}

/* The host connects only ports that were declared, so the search always ends. */
static const sg_port *declared_output(const char *name) {
    const sg_port *port = sluicegate_activity.outputs;
    while (strcmp(port->name, name) != 0) port++;
    return port;
}

static void connect_outputs(const output_connections *connections) {
    sg_output_count = connections->len;
    sg_outputs = sg_realloc(NULL, sg_output_count * sizeof *sg_outputs);
    for (size_t index = 0; index < sg_output_count; index++) {
        char *port = sg_from_host_string(&connections->ptr[index].port);
        sg_outputs[index] = (sg_output){
            .port = port,
            .pipe = sluicegate_activity_pipes_borrow_writer(connections->ptr[index].pipe),
            .is_bytes = declared_output(port)->content == SG_BYTES,
        };
    }
}

static bool end_run(activity_error *error) {
    switch (sg_call_outcome.kind) {
    case SG_SUCCEEDING:
    case SG_ALL_CLOSED:
        return true;
    case SG_USER:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_USER;
        error->val.user = sg_call_outcome.error.fault;
        return false;
    case SG_TEMPORARY:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_TEMPORARY;
        error->val.temporary = sg_call_outcome.error;
        return false;
    case SG_TERMINATED:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_TERMINATED;
        return false;
    default:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_PROCESSING;
        error->val.processing = sg_call_outcome.error.fault;
        return false;
    }
}

bool exports_sluicegate_activity_stage_run(bindings_string_t *config, input_connections *given_inputs,
                                           output_connections *given_outputs, activity_error *error) {
    sg_begin_call();
    connect_inputs(given_inputs);
    connect_outputs(given_outputs);

    char *json = sg_from_host_string(config);
    sluicegate_activity.run(json);
    free(json);

    /* After a failure these do nothing. */
    for (size_t index = 0; index < sg_output_count; index++) sg_finish(&sg_outputs[index]);
    return end_run(error);
}

void sg_pipe_failed(const sg_pipe_error *error) {
    if (error->tag == SLUICEGATE_ACTIVITY_PIPES_PIPE_ERROR_IO) {
        sg_call_outcome = (sg_outcome){.kind = SG_PROCESSING, .error.fault = error->val.io};
    } else {
        sg_call_outcome.kind = SG_TERMINATED;
    }
}

sg_input *sg_open_input(const char *port, size_t index) {
    size_t earlier_pipes = 0;
    for (size_t at = 0; at < input_count; at++) {
        if (strcmp(inputs[at].port, port) != 0) continue;
        if (earlier_pipes == index) return &inputs[at];
        earlier_pipes++;
    }
    return NULL;
}

sg_output *sg_open_output(const char *port, size_t index) {
    size_t earlier_pipes = 0;
    for (size_t at = 0; at < sg_output_count; at++) {
        if (strcmp(sg_outputs[at].port, port) != 0) continue;
        if (earlier_pipes == index) return &sg_outputs[at];
        earlier_pipes++;
    }
    return NULL;
}
