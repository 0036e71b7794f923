/* From the contract's `consumer` interface to the author's functions.
 *
 * Each call starts with a fresh outcome, so one failed entry does not fail the next. A call that does
 * not fit, such as an entry before the start, fails with the code `illegal-state` and never reaches the
 * author's code.
 *
 * The contract has one error type for starting and stopping, and another for entries. An export returns
 * true for success, or false with its last parameter filled in. */

#include <stdlib.h>

#include "../internal.h"

typedef exports_sluicegate_activity_consumer_description_t agent_description;
typedef exports_sluicegate_activity_consumer_entry_t feed_entry;
typedef exports_sluicegate_activity_consumer_entry_error_t entry_error;
typedef exports_sluicegate_activity_consumer_service_error_t service_error;

extern const sg_agent sluicegate_agent;

static bool is_running;

static bool check_running(void) {
    if (!is_running) sg_fail(SG_ILLEGAL_STATE, "illegal-state", "it is not running");
    return sg_ok();
}

static bool check_not_running(void) {
    if (is_running) sg_fail(SG_ILLEGAL_STATE, "illegal-state", "it is running already");
    return sg_ok();
}

static bool end_service_call(service_error *error) {
    switch (sg_call_outcome.kind) {
    case SG_SUCCEEDING:
        return true;
    case SG_USER:
        error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_SERVICE_ERROR_ILLEGAL_ARGUMENT;
        error->val.illegal_argument = sg_call_outcome.error.fault;
        return false;
    case SG_ILLEGAL_STATE:
        error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_SERVICE_ERROR_ILLEGAL_STATE;
        error->val.illegal_state = sg_call_outcome.error.fault;
        return false;
    default:
        error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_SERVICE_ERROR_OTHER;
        error->val.other = sg_call_outcome.error.fault;
        return false;
    }
}

static bool end_entry_call(entry_error *error) {
    switch (sg_call_outcome.kind) {
    case SG_SUCCEEDING:
        return true;
    case SG_USER:
        error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_ENTRY_ERROR_PERMANENT;
        error->val.permanent = sg_call_outcome.error.fault;
        return false;
    case SG_TEMPORARY:
        error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_ENTRY_ERROR_TEMPORARY;
        error->val.temporary = sg_call_outcome.error;
        return false;
    default:
        error->tag = EXPORTS_SLUICEGATE_ACTIVITY_CONSUMER_ENTRY_ERROR_OTHER;
        error->val.other = sg_call_outcome.error.fault;
        return false;
    }
}

static bool deliver(void (*consume)(const char *id, const char *xml), feed_entry *entry, entry_error *error) {
    char *id = sg_from_host_string(&entry->id);
    char *xml = sg_from_host_string(&entry->xml);
    exports_sluicegate_activity_consumer_entry_free(entry);

    sg_begin_call();
    if (check_running()) consume(id, xml);
    free(id);
    free(xml);
    return end_entry_call(error);
}

void exports_sluicegate_activity_consumer_describe(agent_description *description) {
    sg_describe(&sluicegate_agent.about, description);
}

bool exports_sluicegate_activity_consumer_start_service(bindings_string_t *config, service_error *error) {
    sg_begin_call();
    bool may_start = check_not_running() && sg_check_config(&sluicegate_agent.about, config);
    if (may_start && sluicegate_agent.start) {
        char *json = sg_from_host_string(config);
        sluicegate_agent.start(json);
        free(json);
    }
    if (sg_ok()) is_running = true;
    return end_service_call(error);
}

bool exports_sluicegate_activity_consumer_consume_entry(feed_entry *entry, entry_error *error) {
    return deliver(sluicegate_agent.consume, entry, error);
}

bool exports_sluicegate_activity_consumer_consume_deleted_entry(feed_entry *entry, entry_error *error) {
    return deliver(sluicegate_agent.consume_deleted, entry, error);
}

bool exports_sluicegate_activity_consumer_stop_service(service_error *error) {
    sg_begin_call();
    if (check_running() && sluicegate_agent.stop) sluicegate_agent.stop();
    is_running = false;
    return end_service_call(error);
}
