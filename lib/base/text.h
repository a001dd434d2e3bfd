/* Reading values as people type them, and writing them for people to read. */
#ifndef GDRT_BASE_TEXT_H
#define GDRT_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A number of bytes, or a share of some whole. Both are zero when neither was given. */
typedef struct amount {
    uint64_t bytes;
    double share;
} amount_t;

/* These ignore case and surrounding blanks, and do not depend on the locale. */
bool text_to_bool(const char *text, bool *value);
/* "38GB" is decimal; "38 GiB" and, as in Slurm, "38g" are binary; "80%" is a share. Not zero. */
bool text_to_amount(const char *text, amount_t *value);
/* "60s", "250 ms", "2min", "1h"; a bare number is seconds. */
bool text_to_nanoseconds(const char *text, uint64_t *value);
bool text_is_word(const char *text, const char *word);

bool text_starts_with(const char *text, const char *prefix);
/* `prefixes` ends with NULL. */
bool text_starts_with_any(const char *text, const char *const *prefixes);

/* How many insertions, deletions, replacements and swaps turn one short name into the other. */
unsigned text_distance(const char *a, const char *b);

enum { TEXT_ESCAPE_SIZE = 4 };
/* Writes control characters, and bytes that are not UTF-8, as \xNN, so that a terminal only shows
 * them. `out` needs room for that much for each byte. Gives its end, which it does not terminate.
 */
char *text_escape(char *out, const char *text);

/* At most `most` bytes of it, for free(). NULL when out of memory. */
char *text_copy(const char *text, size_t most);

/* Appends to a string, as far as there is room. */
__attribute__((format(printf, 3, 4))) void text_append(char *text, size_t size, const char *format,
                                                       ...);

typedef struct size_text {
    char text[24];
} size_text_t;

/* "1.50 GiB", "16 MiB" */
size_text_t size_text(uint64_t bytes);

typedef struct figure_text {
    char text[32];
} figure_text_t;

/* "12,345" */
figure_text_t count_text(uint64_t count);
/* "750 us", "1.2 s", "3 min 20 s", "2 h 5 min" */
figure_text_t time_text(uint64_t nanoseconds);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
