/* The conformance guest. `how` chooses what it does; each language has the same one. */

#include <assert.h>
#include <sluicegate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char word[] = {
#embed "data/word.txt"
    , 0};

static void copy(sg_input *input, sg_output *output, sg_output *side) {
    sg_block line;
    while (sg_read(input, &line)) {
        if (line.size == 3 && memcmp(line.data, "bad", 3) == 0) {
            sg_reject(sg_open_output("rejects", 0), 1000, input, line, "it is bad");
            continue;
        }
        sg_write(output, line.data, line.size);
        if (side) sg_write(side, line.data, line.size);
    }
}

static int show(char *text, size_t room, const sg_value *value) {
    if (value->is_list) return snprintf(text, room, "%s(%zu)", value->label ? value->label : "", value->count);
    return snprintf(text, room, "%.*s", (int)value->blocks->size, value->blocks->data);
}

static void run(const char *config) {
    sg_input *texts[] = {sg_open_input("texts", 0), sg_open_input("texts", 1)};
    sg_output *output = sg_open_output("output", 0);
    sg_block block;
    if (strstr(config, "copy")) {
        copy(texts[0], output, sg_open_output("side", 0));
    } else if (strstr(config, "convert")) {
        while (sg_read(sg_open_input("values", 0), &block)) sg_printf(sg_open_output("json", 0), "[%.*s]", (int)block.size, block.data);
        copy(sg_open_input("raw", 0), sg_open_output("bytes", 0), NULL);
    } else if (strstr(config, "zip")) {
        char left[100], right[100];
        for (sg_value row[2]; sg_read_in_step(texts, 2, row);) {
            show(left, sizeof left, &row[0]);
            show(right, sizeof right, &row[1]);
            sg_printf(output, "%s+%s", left, right);
        }
    } else if (strstr(config, "select")) {
        while (sg_select(texts, 2) && sg_read(sg_select(texts, 2), &block)) sg_write(output, block.data, block.size);
    } else if (strstr(config, "endless")) {
        while (sg_begin_list(output, "label") && sg_printf(output, "more")) sg_end_list(output);
    } else if (strstr(config, "context")) {
        sg_log(SG_WARN, "logged");
        char *token = sg_secret("TOKEN");
        sg_printf(output, "%zu %u %s", token ? strlen(token) : 0, sg_attempt(), word);
        sg_printf(output, "%ld", random());
        free(token);
    } else if (strstr(config, "user")) {
        sg_fail(SG_USER, "bad-row", "row %d", 7);
    } else if (strstr(config, "temporary")) {
        sg_fail(SG_TEMPORARY, "busy", "later");
        sg_retry_after(1500);
    } else {
        assert(!"boom");
    }
}

const sg_activity sluicegate_activity = {
    .about = {.name = "conform",
              .summary = "Conforms.",
              .config_schema = "{\"properties\":{\"how\":{\"type\":\"string\"}},\"required\":[\"how\"],\"additionalProperties\":false}",
              .needs = "{\"secrets\":[\"TOKEN\"]}"},
    .inputs = {{"texts", SG_TEXT, SG_MANY}, {"values", SG_JSON, SG_OPTIONAL}, {"raw", SG_BYTES, SG_OPTIONAL}},
    .outputs = {{"output", SG_TEXT},
                {"side", SG_TEXT, SG_OPTIONAL},
                {"json", SG_JSON, SG_OPTIONAL},
                {"bytes", SG_BYTES, SG_OPTIONAL},
                {"rejects", SG_JSON, SG_OPTIONAL}},
    .run = run,
};
