/* From the contract's `stage` interface to the author's function. */

#include <stdlib.h>
#include <string.h>

#include "pipes.h"

extern const sg_activity sluicegate_activity;

sg_input *sg_inputs;
sg_output *sg_outputs;
size_t sg_input_count, sg_output_count;

static sluicegate_activity_manifest_list_port_t describe_ports(const sg_port *ports) {
    sluicegate_activity_manifest_list_port_t list = {sg_resize(NULL, SG_MOST_PORTS * sizeof *list.ptr), 0};
    for (; list.len < SG_MOST_PORTS && ports[list.len].name; list.len++) {
        const sg_port *port = &ports[list.len];
        list.ptr[list.len] = (sluicegate_activity_manifest_port_t){sg_string(port->name), sg_string(port->summary), port->content, port->arity};
    }
    return list;
}

bool exports_sluicegate_activity_stage_describe(bindings_string_t *config, exports_sluicegate_activity_stage_description_t *description,
                                                exports_sluicegate_activity_stage_fault_t *refusal) {
    if (config && !sg_check_config(&sluicegate_activity.about, config)) {
        *refusal = sg_current.error.fault;
        return false;
    }
    sg_describe(&sluicegate_activity.about, description);
    description->inputs = describe_ports(sluicegate_activity.inputs);
    description->outputs = describe_ports(sluicegate_activity.outputs);
    return true;
}

static void open_pipes(const exports_sluicegate_activity_stage_list_input_t *inputs, const exports_sluicegate_activity_stage_list_output_t *outputs) {
    sg_inputs = sg_resize(NULL, inputs->len * sizeof *sg_inputs);
    for (; sg_input_count < inputs->len; sg_input_count++) {
        const exports_sluicegate_activity_stage_input_t *given = &inputs->ptr[sg_input_count];
        char *port = sg_copy(given->port.ptr, given->port.len);
        bool is_first = strcmp(port, sluicegate_activity.inputs[0].name) == 0;
        sg_inputs[sg_input_count] = (sg_input){.port = port, .pipe = sluicegate_activity_pipes_borrow_reader(given->pipe), .passes_markers = is_first};
    }
    sg_outputs = sg_resize(NULL, outputs->len * sizeof *sg_outputs);
    for (; sg_output_count < outputs->len; sg_output_count++) {
        const exports_sluicegate_activity_stage_output_t *given = &outputs->ptr[sg_output_count];
        char *port = sg_copy(given->port.ptr, given->port.len);
        const sg_port *declared = sluicegate_activity.outputs;
        while (strcmp(declared->name, port) != 0) declared++;
        sg_outputs[sg_output_count] = (sg_output){.port = port, .pipe = sluicegate_activity_pipes_borrow_writer(given->pipe), .is_bytes = declared->content == SG_BYTES};
    }
}

bool exports_sluicegate_activity_stage_run(bindings_string_t *config, exports_sluicegate_activity_stage_list_input_t *inputs,
                                           exports_sluicegate_activity_stage_list_output_t *outputs,
                                           exports_sluicegate_activity_stage_activity_error_t *error) {
    sg_begin_call();
    open_pipes(inputs, outputs);
    char *json = sg_copy(config->ptr, config->len);
    sluicegate_activity.run(json);
    free(json);
    for (size_t index = 0; index < sg_output_count; index++) sg_finish(&sg_outputs[index]);

    switch (sg_current.kind) {
    case 0:
    case SG_ALL_CLOSED:
        return true;
    case SG_USER:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_USER;
        error->val.user = sg_current.error.fault;
        return false;
    case SG_TEMPORARY:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_TEMPORARY;
        error->val.temporary = sg_current.error;
        return false;
    case SG_TERMINATED:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_TERMINATED;
        return false;
    default:
        error->tag = SLUICEGATE_ACTIVITY_ERRORS_ACTIVITY_ERROR_PROCESSING;
        error->val.processing = sg_current.error.fault;
        return false;
    }
}

void sg_pipe_failed(sluicegate_activity_pipes_pipe_error_t *error) {
    if (error->tag == SLUICEGATE_ACTIVITY_PIPES_PIPE_ERROR_IO) {
        sg_current = (sg_outcome){.kind = SG_PROCESSING, .error.fault = error->val.io};
    } else {
        sg_current.kind = SG_TERMINATED;
    }
}

sg_input *sg_open_input(const char *port, size_t index) {
    for (size_t at = 0; at < sg_input_count; at++) {
        if (strcmp(sg_inputs[at].port, port) == 0 && index-- == 0) return &sg_inputs[at];
    }
    return NULL;
}

sg_output *sg_open_output(const char *port, size_t index) {
    for (size_t at = 0; at < sg_output_count; at++) {
        if (strcmp(sg_outputs[at].port, port) == 0 && index-- == 0) return &sg_outputs[at];
    }
    return NULL;
}
