#include <ctype.h>
#include <sluicegate.h>

static void run(const char *config) {
    (void)config;
    sg_input *input = sg_open_input("input", 0);
    sg_output *output = sg_open_output("output", 0);
    sg_block line;
    while (sg_read(input, &line)) {
        const char *start = line.data, *end = line.data + line.size;
        while (start < end && isspace((unsigned char)*start)) start++;
        while (start < end && isspace((unsigned char)end[-1])) end--;
        if (start < end && *start != '#') sg_write(output, start, end - start);
    }
}

const sg_activity sluicegate_activity = {
    .about = {.name = "tidy", .version = "0.1.0", .summary = "Trims each line, and drops blank lines and comments."},
    .inputs = {{.name = "input", .content = SG_TEXT}},
    .outputs = {{.name = "output", .content = SG_TEXT}},
    .run = run,
};
