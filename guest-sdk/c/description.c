/* What activities and agents have in common when they describe themselves. */

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

void sg_describe(const sg_about *about, sluicegate_activity_manifest_description_t *description) {
    char *extra = NULL;
    if (asprintf(&extra, "{\"needs\":%s}", about->needs ? about->needs : "null") < 0) abort();
    *description = (sluicegate_activity_manifest_description_t){
        .name = sg_to_host_string(about->name),
        .version = sg_to_host_string(about->version),
        .summary = sg_to_host_string(about->summary),
        .config_schema = {.is_some = about->config_schema != NULL, .val = sg_to_host_string(about->config_schema)},
        .extra = {.is_some = true, .val = sg_to_host_string(extra)},
    };
    free(extra);
}

bool sg_check_config(const sg_about *about, const bindings_string_t *config) {
    /* A configuration is a JSON object, and only the empty one is this short. */
    bool is_empty = config->len == strlen("{}");
    if (!about->config_schema && !is_empty) sg_fail(SG_USER, "invalid-config", "it takes no configuration");
    return sg_ok();
}
