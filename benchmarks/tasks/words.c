#include "tasks/words.h"

#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>

gdrt_status_t word_input(gdrt_task_t *task, uint32_t index, uint64_t *word)
{
    const void *data;
    size_t size;
    *word = 0;
    const gdrt_status_t status = gdrt_task_input(task, index, GDRT_MEMORY_HOST, &data, &size);
    if (status != GDRT_OK)
        return status;
    if (size != sizeof *word)
        return gdrt_task_fail(task, "input %u has %zu bytes, not %zu", index, size, sizeof *word);
    memcpy(word, data, size);
    return GDRT_OK;
}

bool word_check(const char *what, uint64_t found, uint64_t expected)
{
    return found == expected || console_fail("%s is %" PRIu64 ", not %" PRIu64
                                             "; please report this with the command line",
                                             what, found, expected);
}

static uint64_t *gather(gdrt_future_t *const *futures, uint32_t n_futures, uint32_t n_words,
                        const char *doing)
{
    uint64_t *words = array_new(n_words, sizeof *words);
    if (!words)
        console_fail("%s: rank 0 is out of memory for %u results", doing, n_words);
    else if (console_check(gdrt_gather(futures, n_futures, words, n_words * sizeof *words), doing))
        return words;
    free(words);
    return NULL;
}

uint64_t *words_gather(gdrt_future_t *const *futures, uint32_t count, const char *doing)
{
    return gather(futures, count, count, doing);
}

uint64_t *words_per_worker(gdrt_t *rt, const char *kind, uint64_t argument, uint32_t *count)
{
    gdrt_future_t *all = gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = kind, .args = &argument, .args_size = sizeof argument));
    size_t size = 0;
    const bool ok = console_check(gdrt_get_size(all, &size), kind);
    *count = (uint32_t)(size / sizeof(uint64_t));
    uint64_t *words = ok ? gather(&all, 1, *count, kind) : NULL;
    gdrt_release(all);
    return words;
}
