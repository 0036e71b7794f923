#include <sluicegate.h>

#include "work.h"

static void run(const char *config) {
    (void)config;
    sg_input *lines = sg_open_input("lines", 0), *orders = sg_open_input("orders", 0);
    sg_output *output = sg_open_output(lines ? "text" : "kept", 0);
    sg_block block;
    while (lines && sg_read(lines, &block)) {
        upper(sg_reserve(output, block.size), block.data, block.size);
        sg_commit(output, block.size);
    }
    while (orders && sg_read(orders, &block)) {
        if (is_wanted(block.data, block.size)) sg_write(output, block.data, block.size);
    }
}

const sg_activity sluicegate_activity = {
    .about = {.name = "bench"},
    .inputs = {{"lines", SG_TEXT, SG_OPTIONAL}, {"orders", SG_JSON, SG_OPTIONAL}},
    .outputs = {{"text", SG_TEXT, SG_OPTIONAL}, {"kept", SG_JSON, SG_OPTIONAL}},
    .run = run,
};
