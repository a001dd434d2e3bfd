#include "shuffle/pattern.h"

#include "harness/random.h"

#include "base/memory.h"

#include <gdrt/task.h>
#include <inttypes.h>
#include <limits.h>

enum { WORD = sizeof(uint64_t), SAMPLES_PER_PIECE = 64 };

uint64_t pattern_piece_start(const pattern_t *pattern, uint32_t receiver)
{
    return pattern->bytes / pattern->n_workers / WORD * WORD * receiver;
}

uint64_t pattern_piece_size(const pattern_t *pattern, uint32_t receiver)
{
    const bool is_last = receiver + 1 == pattern->n_workers;
    const uint64_t end = is_last ? pattern->bytes : pattern_piece_start(pattern, receiver + 1);
    return end - pattern_piece_start(pattern, receiver);
}

uint64_t pattern_unit(const pattern_t *pattern)
{
    return pattern->bytes % WORD ? 1 : WORD;
}

bool pattern_fits_int_counts(const pattern_t *pattern)
{
    const uint64_t largest_piece = pattern_piece_size(pattern, pattern->n_workers - 1);
    return largest_piece / pattern_unit(pattern) <= INT_MAX / pattern->n_workers;
}

static uint64_t piece_seed(const pattern_t *pattern, uint32_t sender, uint32_t receiver)
{
    return random_at(random_at(random_at(pattern->seed, pattern->round), sender), receiver);
}

static void fill_piece(uint64_t seed, unsigned char *piece, uint64_t size)
{
    const uint64_t n_words = size / WORD, tail = random_at(seed, n_words);
    for (uint64_t i = 0; i < n_words; i++) {
        const uint64_t word = random_at(seed, i);
        memcpy(piece + i * WORD, &word, WORD);
    }
    memcpy(piece + n_words * WORD, &tail, size % WORD);
}

void pattern_fill(const pattern_t *pattern, uint32_t sender, void *buffer)
{
    for (uint32_t receiver = 0; receiver < pattern->n_workers; receiver++)
        fill_piece(piece_seed(pattern, sender, receiver),
                   (unsigned char *)buffer + pattern_piece_start(pattern, receiver),
                   pattern_piece_size(pattern, receiver));
}

static bool is_right(uint64_t seed, const unsigned char *piece, uint64_t offset, size_t length)
{
    const uint64_t word = random_at(seed, offset / WORD);
    return memcmp(piece + offset, &word, length) == 0;
}

/* Returns the offset of a wrong word, or `size`. The last word is checked whatever the stride. */
static uint64_t find_wrong_word(uint64_t seed, const unsigned char *piece, uint64_t size,
                                uint64_t stride)
{
    if (!size)
        return size;
    const uint64_t last = (size - 1) / WORD * WORD;
    for (uint64_t offset = 0; offset < last; offset += stride)
        if (!is_right(seed, piece, offset, WORD))
            return offset;
    return is_right(seed, piece, last, size - last) ? size : last;
}

uint64_t pattern_find_wrong(const pattern_t *pattern, uint32_t sender, uint32_t receiver,
                            const void *piece)
{
    const uint64_t size = pattern_piece_size(pattern, receiver);
    const uint64_t skipped_words =
        pattern->scrutiny == CHECK_SAMPLES ? size / WORD / SAMPLES_PER_PIECE : 0;
    return find_wrong_word(piece_seed(pattern, sender, receiver), piece, size,
                           (skipped_words + 1) * WORD);
}

gdrt_status_t pattern_check(const pattern_t *pattern, gdrt_task_t *task, uint32_t sender,
                            uint32_t receiver, const void *piece)
{
    const uint64_t wrong = pattern_find_wrong(pattern, sender, receiver, piece);
    if (wrong == pattern_piece_size(pattern, receiver))
        return GDRT_OK;
    return gdrt_task_fail(task,
                          "the piece from worker %u to worker %u is wrong in the word at byte "
                          "%" PRIu64 "; please report this with the command line",
                          sender, receiver, wrong);
}
