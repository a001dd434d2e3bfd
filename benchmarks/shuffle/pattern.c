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

static pattern_part_t whole_piece(const pattern_t *pattern, uint32_t sender, uint32_t receiver)
{
    return (pattern_part_t){sender, receiver, .size = pattern_piece_size(pattern, receiver)};
}

static uint64_t piece_seed(const pattern_t *pattern, pattern_part_t part)
{
    return random_at(random_at(random_at(pattern->seed, pattern->round), part.sender),
                     part.receiver);
}

void pattern_fill_part(const pattern_t *pattern, pattern_part_t part, void *bytes)
{
    const uint64_t seed = piece_seed(pattern, part), first = part.offset / WORD;
    const uint64_t n_words = part.size / WORD, tail = random_at(seed, first + n_words);
    for (uint64_t i = 0; i < n_words; i++) {
        const uint64_t word = random_at(seed, first + i);
        memcpy((unsigned char *)bytes + i * WORD, &word, WORD);
    }
    memcpy((unsigned char *)bytes + n_words * WORD, &tail, part.size % WORD);
}

void pattern_fill(const pattern_t *pattern, uint32_t sender, void *buffer)
{
    for (uint32_t receiver = 0; receiver < pattern->n_workers; receiver++)
        pattern_fill_part(pattern, whole_piece(pattern, sender, receiver),
                          (unsigned char *)buffer + pattern_piece_start(pattern, receiver));
}

uint64_t pattern_stride(const pattern_t *pattern, uint32_t receiver)
{
    const uint64_t n_words = pattern_piece_size(pattern, receiver) / WORD;
    const uint64_t skipped = pattern->scrutiny == CHECK_SAMPLES ? n_words / SAMPLES_PER_PIECE : 0;
    return (skipped + 1) * WORD;
}

static bool is_right(uint64_t seed, uint64_t offset, const unsigned char *bytes, size_t length)
{
    const uint64_t word = random_at(seed, offset / WORD);
    return memcmp(bytes, &word, length) == 0;
}

/* Returns the offset in the part of a wrong word, or the part's size. */
static uint64_t find_wrong_word(const pattern_t *pattern, pattern_part_t part,
                                const unsigned char *bytes)
{
    if (!part.size)
        return 0;
    const uint64_t seed = piece_seed(pattern, part),
                   stride = pattern_stride(pattern, part.receiver);
    const uint64_t last = (part.size - 1) / WORD * WORD;
    for (uint64_t i = 0; i < last; i += stride)
        if (!is_right(seed, part.offset + i, bytes + i, WORD))
            return i;
    return is_right(seed, part.offset + last, bytes + last, part.size - last) ? part.size : last;
}

uint64_t pattern_find_wrong(const pattern_t *pattern, uint32_t sender, uint32_t receiver,
                            const void *piece)
{
    return find_wrong_word(pattern, whole_piece(pattern, sender, receiver), piece);
}

gdrt_status_t pattern_check_part(const pattern_t *pattern, gdrt_task_t *task, pattern_part_t part,
                                 const void *bytes)
{
    const uint64_t wrong = find_wrong_word(pattern, part, bytes);
    if (wrong == part.size)
        return GDRT_OK;
    return gdrt_task_fail(task,
                          "the piece from worker %u to worker %u is wrong in the word at byte "
                          "%" PRIu64 "; please report this with the command line",
                          part.sender, part.receiver, part.offset + wrong);
}

gdrt_status_t pattern_check(const pattern_t *pattern, gdrt_task_t *task, uint32_t sender,
                            uint32_t receiver, const void *piece)
{
    return pattern_check_part(pattern, task, whole_piece(pattern, sender, receiver), piece);
}
