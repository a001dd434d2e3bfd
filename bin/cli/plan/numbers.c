#include "cli/plan/numbers.h"

#include "base/text.h"

#include <stdlib.h>

enum { MOST_RANGES = 4, LEADING_RANGES = 2 };

static int compare_numbers(const void *a, const void *b)
{
    const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

void numbers_append(char *text, size_t size, uint32_t *numbers, uint32_t count, int digits)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    uint32_t n_ranges = 1;
    for (uint32_t i = 1; i < count; i++)
        n_ranges += numbers[i] != numbers[i - 1] + 1;
    for (uint32_t first = 0, last = 0, range = 0; first < count; first = ++last, range++) {
        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        if (n_ranges > MOST_RANGES && range >= LEADING_RANGES && range + 1 < n_ranges) {
            text_append(text, size, "%s", range == LEADING_RANGES ? ",..." : "");
            continue;
        }
        text_append(text, size, "%s%0*u", range ? "," : "", digits, numbers[first]);
        if (last > first)
            text_append(text, size, "-%0*u", digits, numbers[last]);
    }
}
