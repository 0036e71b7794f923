#include <sluicegate.h>
#include <string.h>

static void consume(const char *id, const char *xml) {
    if (!strstr(xml, "title")) {
        sg_fail(SG_USER, "no-title", "the entry has no title");
        return;
    }
    sg_log(SG_INFO, "changed %s", id);
}

static void consume_deleted(const char *id, const char *xml) {
    (void)xml;
    sg_log(SG_INFO, "deleted %s", id);
}

const sg_agent sluicegate_agent = {
    .about = {.name = "project-name", .version = "0.1.0", .summary = "Logs each change."},
    .consume = consume,
    .consume_deleted = consume_deleted,
};
