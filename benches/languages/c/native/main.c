/* The loops of the guest, as a native program that is batched by hand. */

#include <stdio.h>

#include "../work.h"

int main(int count, char **arguments) {
    static char input[128 << 10], output[sizeof input];
    bool is_upper = count > 1 && strcmp(arguments[1], "upper") == 0;
    size_t held = 0;
    while (!feof(stdin) && !ferror(stdin)) {
        char *line = input, *end = input + held + fread(input + held, 1, sizeof input - held, stdin), *into = output;
        for (char *feed; (feed = memchr(line, '\n', end - line)); line = feed + 1) {
            size_t size = feed + 1 - line;
            if (is_upper) {
                upper(into, line, size);
                into += size;
            } else if (is_wanted(line, size)) {
                memcpy(into, line, size);
                into += size;
            }
        }
        if (fwrite(output, 1, into - output, stdout) != (size_t)(into - output)) return 1;
        held = end - line;
        memmove(input, line, held);
    }
    return 0;
}
