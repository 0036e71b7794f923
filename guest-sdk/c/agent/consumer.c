/* From the contract's `consumer` interface to the author's functions. */

#include <stdlib.h>

#include "../internal.h"

extern const sg_agent sluicegate_agent;

static bool is_running;

static bool begin(bool wants_running) {
    sg_begin_call();
    if (is_running != wants_running) sg_fail(SG_ILLEGAL_STATE, "illegal-state", is_running ? "it is running already" : "it is not running");
    return sg_ok();
}

static bool end_service_call(exports_sluicegate_activity_consumer_service_error_t *error) {
    error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_SERVICE_ERROR_OTHER;
    if (sg_current.kind == SG_USER) error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_SERVICE_ERROR_ILLEGAL_ARGUMENT;
    if (sg_current.kind == SG_ILLEGAL_STATE) error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_SERVICE_ERROR_ILLEGAL_STATE;
    /* Every case holds a fault, in the same place. */
    error->val.other = sg_current.error.fault;
    return sg_ok();
}

static bool deliver(void (*consume)(const char *, const char *), exports_sluicegate_activity_consumer_entry_t *entry,
                    exports_sluicegate_activity_consumer_entry_error_t *error) {
    char *id = sg_copy(entry->id.ptr, entry->id.len), *xml = sg_copy(entry->xml.ptr, entry->xml.len);
    exports_sluicegate_activity_consumer_entry_free(entry);
    if (begin(true)) consume(id, xml);
    free(id);
    free(xml);
    error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_ENTRY_ERROR_OTHER;
    if (sg_current.kind == SG_USER) error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_ENTRY_ERROR_PERMANENT;
    if (sg_current.kind == SG_TEMPORARY) error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_ENTRY_ERROR_TEMPORARY;
    /* A temporary fault begins with a fault, which is all that the other cases hold. */
    error->val.temporary = sg_current.error;
    return sg_ok();
}

void exports_sluicegate_activity_consumer_describe(exports_sluicegate_activity_consumer_description_t *description) {
    sg_describe(&sluicegate_agent.about, description);
}

bool exports_sluicegate_activity_consumer_start_service(bindings_string_t *config, exports_sluicegate_activity_consumer_service_error_t *error) {
    char *json = sg_copy(config->ptr, config->len);
    if (begin(false) && sg_check_config(&sluicegate_agent.about, config) && sluicegate_agent.start) sluicegate_agent.start(json);
    free(json);
    is_running |= sg_ok();
    return end_service_call(error);
}

bool exports_sluicegate_activity_consumer_consume_entry(exports_sluicegate_activity_consumer_entry_t *entry,
                                                        exports_sluicegate_activity_consumer_entry_error_t *error) {
    return deliver(sluicegate_agent.consume, entry, error);
}

bool exports_sluicegate_activity_consumer_consume_deleted_entry(exports_sluicegate_activity_consumer_entry_t *entry,
                                                                exports_sluicegate_activity_consumer_entry_error_t *error) {
    return deliver(sluicegate_agent.consume_deleted, entry, error);
}

bool exports_sluicegate_activity_consumer_stop_service(exports_sluicegate_activity_consumer_service_error_t *error) {
    if (begin(true) && sluicegate_agent.stop) sluicegate_agent.stop();
    is_running = false;
    return end_service_call(error);
}
