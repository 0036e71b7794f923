#include <sluicegate.h>

static void run(const char *config) {
    (void)config;
    sg_input *input = sg_open_input("input", 0);
    sg_output *output = sg_open_output("output", 0);
    sg_block line;
    while (sg_read(input, &line)) {
        char *upper = sg_reserve(output, line.size);
        for (size_t at = 0; at < line.size; at++) {
            char letter = line.data[at];
            upper[at] = (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
        }
        sg_commit(output, line.size);
    }
}

const sg_activity sluicegate_activity = {
    .about = {.name = "project-name", .version = "0.1.0", .summary = "Upper-cases each line."},
    .inputs = {{.name = "input", .content = SG_TEXT}},
    .outputs = {{.name = "output", .content = SG_TEXT}},
    .run = run,
};
