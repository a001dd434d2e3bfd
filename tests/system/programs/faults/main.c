/* faults WORKLOAD SEED ROWS [FAULT...]     does round after round of checked work, under sabotage
 *
 * sabotage.h describes the faults. Once the flag "enough" is up there is one more round, and the
 * driver prints "right rounds=N". */
#include "blend.h"
#include "common/rows.h"
#include "sabotage.h"
#include "workloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_FAULT = 4, N_KEEPSAKES = 8 };

static const struct {
    const char *name;
    void (*run)(gdrt_t *rt, round_t round);
} workloads[] = {
    {"small-map", run_small_map}, {"large-map", run_large_map}, {"chains", run_chains},
    {"nested", run_nested},       {"broadcast", run_broadcast}, {"join", run_join},
    {"group-by", run_group_by},   {"sort", run_sort},
};

static pattern_t keepsake(uint64_t index)
{
    return pattern_of(index, 32 * KIB);
}

/* Results that lie on the workers through every fault, and are read only at the end. */
static void make_keepsakes(gdrt_t *rt, gdrt_future_t **keepsakes)
{
    for (uint32_t i = 0; i < N_KEEPSAKES; i++) {
        gdrt_future_t *made = submit_make(rt, ANY_WORKER, keepsake(i), GDRT_MEMORY_DEVICE);
        keepsakes[i] = submit_copy(rt, ANY_WORKER, made, GDRT_MEMORY_DEVICE);
        gdrt_release(made);
    }
    REQUIRE_OK(gdrt_wait_all(keepsakes, N_KEEPSAKES, GDRT_FOREVER));
}

static void check_keepsakes(gdrt_future_t **keepsakes)
{
    for (uint32_t i = 0; i < N_KEEPSAKES; i++) {
        const void *bytes;
        size_t size;
        REQUIRE_OK(gdrt_view(keepsakes[i], &bytes, &size));
        REQUIRE(size == keepsake(i).size && pattern_match(keepsake(i), bytes) == size);
    }
    gdrt_release_all(keepsakes, N_KEEPSAKES);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc;
    size_t chosen = 0;
    while (strcmp(workloads[chosen].name, argv[1]) != 0)
        REQUIRE(++chosen < COUNT_OF(workloads));
    const uint64_t seed = strtoull(argv[2], NULL, 10);
    round_t round = {.n_rows = strtoull(argv[3], NULL, 10)};

    gdrt_future_t *keepsakes[N_KEEPSAKES];
    make_keepsakes(rt, keepsakes);
    for (bool is_last = false; !is_last; round.number++) {
        is_last = flag_is_up("enough");
        round.seed = scramble(scramble(seed) + round.number);
        workloads[chosen].run(rt, round);
    }
    check_keepsakes(keepsakes);
    say("right rounds=%" PRIu64, round.number);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < FIRST_FAULT)
        return EXIT_FAILURE;
    say("process pid=%d", getpid());
    sabotage_prepare(argc - FIRST_FAULT, argv + FIRST_FAULT);
    register_common_kinds();
    register_row_kinds();
    register_blend();
    register_branch();
    return gdrt_main(argc, argv, drive);
}
