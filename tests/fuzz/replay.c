/* Runs a fuzz target without libFuzzer, the same way every time.
 *
 *   replay-TARGET --mutations N    the seeds, and then N mutations of them
 *   replay-TARGET --seeds FOLDER   writes the seeds there
 *   replay-TARGET FILE...          those inputs, such as one that libFuzzer found */
#include "fuzz.h"

#include "base/memory.h"

#include <limits.h>
#include <stdio.h>

enum { MOST_EDITS = 4, LONGEST_RUN = 32 };

typedef struct input {
    uint8_t *data;
    size_t size;
} input_t;

static input_t *seeds;
static size_t n_seeds, seeds_capacity;

static void keep_seed(const void *data, size_t size)
{
    FUZZ_CHECK(ARRAY_RESERVE(seeds, seeds_capacity, n_seeds + 1));
    seeds[n_seeds] = (input_t){duplicate_bytes(data, size), size};
    FUZZ_CHECK(seeds[n_seeds].data);
    n_seeds++;
}

/* A copy of exactly that size lets ASan see a read past the end. */
static void feed(const void *data, size_t size)
{
    uint8_t *copy = duplicate_bytes(data, size);
    FUZZ_CHECK(copy);
    (void)LLVMFuzzerTestOneInput(copy, size);
    free(copy);
}

/* SplitMix64. */
static size_t random_below(size_t limit)
{
    static uint64_t state;
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (bits ^ (bits >> 31)) % limit;
}

static void write_extreme_number(uint8_t *at, size_t room)
{
    static const uint64_t extremes[] = {0, 1, INT8_MAX, INT32_MAX, 1U << 31, INT64_MAX, UINT64_MAX};
    size_t width = (size_t)1 << random_below(4);
    memcpy(at, &extremes[random_below(COUNT_OF(extremes))], min_u64(width, room));
}

/* The input is not empty, and has room for LONGEST_RUN more bytes. */
static void edit(input_t *input)
{
    enum { FLIP, REPLACE, EXTREME, CUT, DROP, REPEAT, N_EDITS };
    size_t offset = random_below(input->size), rest = input->size - offset;
    size_t run = 1 + random_below(min_u64(rest, LONGEST_RUN));
    uint8_t *at = input->data + offset;
    switch (random_below(N_EDITS)) {
    case FLIP:
        *at ^= (uint8_t)(1U << random_below(CHAR_BIT));
        break;
    case REPLACE:
        *at = (uint8_t)random_below(UINT8_MAX + 1);
        break;
    case EXTREME:
        write_extreme_number(at, rest);
        break;
    case CUT:
        input->size = offset;
        break;
    case DROP:
        memmove(at, at + run, rest - run);
        input->size -= run;
        break;
    default:
        memmove(at + run, at, rest);
        input->size += run;
    }
}

static void feed_mutation(const input_t *seed)
{
    input_t input = {malloc(seed->size + (size_t)MOST_EDITS * LONGEST_RUN), seed->size};
    FUZZ_CHECK(input.data);
    copy_bytes(input.data, seed->data, seed->size);
    for (size_t edits = 1 + random_below(MOST_EDITS); edits && input.size; edits--)
        edit(&input);
    feed(input.data, input.size);
    free(input.data);
}

static void replay(size_t mutations)
{
    feed(NULL, 0);
    for (size_t i = 0; i < n_seeds; i++)
        feed(seeds[i].data, seeds[i].size);
    for (size_t i = 0; n_seeds && i < mutations; i++)
        feed_mutation(&seeds[i % n_seeds]);
    printf("%zu seeds and %zu mutations\n", n_seeds, mutations);
}

static void write_seeds(const char *folder)
{
    for (size_t i = 0; i < n_seeds; i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/seed-%zu", folder, i);
        FILE *file = fopen(path, "wb");
        FUZZ_CHECK(file && fwrite(seeds[i].data, 1, seeds[i].size, file) == seeds[i].size);
        FUZZ_CHECK(fclose(file) == 0);
    }
}

int main(int argc, char **argv)
{
    fuzz_seeds(keep_seed);
    FUZZ_CHECK(n_seeds > 0);
    if (argc == 3 && strcmp(argv[1], "--mutations") == 0) {
        replay(strtoull(argv[2], NULL, 10));
    } else if (argc == 3 && strcmp(argv[1], "--seeds") == 0) {
        write_seeds(argv[2]);
    } else if (argc > 1 && argv[1][0] != '-') {
        for (int i = 1; i < argc; i++)
            fuzz_read_file(argv[i], feed);
    } else {
        (void)fprintf(stderr, "usage: %s --mutations N | --seeds FOLDER | FILE...\n", argv[0]);
        return 2;
    }
    return 0;
}
