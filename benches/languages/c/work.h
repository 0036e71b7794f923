/* What the guest and the native program both do to a line. */

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline void upper(char *restrict into, const char *restrict line, size_t size) {
    for (size_t at = 0; at < size; at++) into[at] = (char)(line[at] >= 'a' && line[at] <= 'z' ? line[at] - 'a' + 'A' : line[at]);
}

/* C has no JSON parser, so this walks the whole object and reads its top-level "n". */
static inline bool is_wanted(const char *json, size_t size) {
    int depth = 0, amount = 0;
    for (size_t at = 0; at < size; at++) {
        depth += (json[at] == '{' || json[at] == '[') - (json[at] == '}' || json[at] == ']');
        if (json[at] != '"') continue;
        bool is_amount = depth == 1 && size - at > 4 && memcmp(json + at, "\"n\":", 4) == 0;
        for (at++; at < size && json[at] != '"'; at++) at += json[at] == '\\';
        for (size_t digit = at + 2; is_amount && digit < size && json[digit] >= '0' && json[digit] <= '9'; digit++) {
            amount = (10 * amount) + json[digit] - '0';
        }
    }
    return amount >= 500;
}
