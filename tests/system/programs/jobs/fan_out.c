/* 360 tasks read one large input.
 *
 * fan_out read MEMORY BYTES SOURCE...   one round for each source, with pinned readers and with
 * free fan_out kill MEMORY BYTES SOURCE      one round, and then every rank is killed
 *
 * A source is broadcast, put, task (whose readers are submitted before it ends) or ended-task. */
#include "scenario.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N_READERS = 360, FIRST_SOURCE = 2, SAMPLE_STRIDE = 4093 };

typedef struct sighting {
    uint32_t worker;
    long segment;
} sighting_t;

/* The System V segment that the kernel has mapped at an address, or -1. */
static long segment_at(const void *address)
{
    long segment = -1;
    char line[PATH_MAX + 128];
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps)) {
        char *field;
        const uintptr_t start = strtoull(line, &field, 16), end = strtoull(field + 1, &field, 16);
        if ((uintptr_t)address < start || (uintptr_t)address >= end || !strstr(field, "/SYSV"))
            continue;
        for (int i = 0; i < 3; i++) /* past the permissions, offset and device, to the inode */
            field += 1 + strcspn(field + 1, " ");
        segment = strtol(field, NULL, 10);
    }
    fclose(maps);
    return segment;
}

static gdrt_status_t read_samples(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    const void *data;
    size_t size;
    TRY(gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &data, &size));
    REQUIRE(size == pattern->size);
    const uint8_t *bytes = data;
    for (size_t i = (size - 1) % SAMPLE_STRIDE; i < size; i += SAMPLE_STRIDE)
        REQUIRE(bytes[i] == pattern_byte(*pattern, i));

    /* Reading the maps is slow, and an input seldom moves. */
    static sighting_t sighting;
    static const void *last_data;
    static uint64_t last_start;
    if (data != last_data || pattern->start != last_start)
        sighting = (sighting_t){gdrt_task_worker(task), segment_at(data)};
    last_data = data;
    last_start = pattern->start;
    return gdrt_task_return(task, &sighting, sizeof sighting);
}

static gdrt_future_t *make_input(gdrt_t *rt, const char *source, pattern_t pattern)
{
    if (strstr(source, "task")) {
        gdrt_future_t *made = submit_make(rt, GDRT_ON_WORKER(0), pattern, memory_argument(0));
        if (strcmp(source, "ended-task") == 0)
            REQUIRE_OK(gdrt_wait(made, GDRT_FOREVER));
        return made;
    }
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    gdrt_future_t *input = strcmp(source, "put") == 0 ? gdrt_put(rt, bytes, pattern.size)
                                                      : gdrt_broadcast(rt, bytes, pattern.size);
    free(bytes);
    return input;
}

static void report_workers(gdrt_t *rt, const char *round, const sighting_t *sightings)
{
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    for (uint32_t w = 0; w < stats->n_workers; w++) {
        const gdrt_worker_stats_t *worker = stats->workers[w];
        say("worker round=%s rank=%u host=%s host_bytes=%" PRIu64, round, worker->rank,
            worker->host, worker->host_used_bytes);
        for (uint32_t i = 0; i < worker->n_links; i++)
            say("link round=%s source=%u target=%u bytes=%" PRIu64, round,
                worker->links[i]->from_rank, worker->rank, worker->links[i]->bytes);
    }
    for (uint32_t i = 0; i < N_READERS; i++)
        say("reader round=%s rank=%u segment=%ld", round, stats->workers[sightings[i].worker]->rank,
            sightings[i].segment);
    gdrt_stats_free(stats);
}

/* The future is returned, so that the copies are still there when they are counted. */
static gdrt_future_t *run_round(gdrt_t *rt, const char *source, bool is_pinned)
{
    static uint64_t seed;
    const pattern_t pattern = pattern_of(++seed, number_argument(1));
    char round[64];
    snprintf(round, sizeof round, "%s/%s", source, is_pinned ? "pinned" : "free");
    char gate[32];
    snprintf(gate, sizeof gate, "submitted-%" PRIu64, seed);
    if (strcmp(source, "task") == 0)
        hold_every_worker(rt, gate);

    gdrt_future_t *input = make_input(rt, source, pattern), *readers[N_READERS];
    for (uint32_t i = 0; i < N_READERS; i++) {
        const uint32_t where = is_pinned ? GDRT_ON_WORKER(i % gdrt_worker_count(rt)) : ANY_WORKER;
        readers[i] = submit_one(rt, "read_samples", where, input, &pattern, sizeof pattern);
    }
    flag_raise(gate);
    sighting_t sightings[N_READERS];
    REQUIRE_OK(gdrt_gather(readers, N_READERS, sightings, sizeof sightings));
    for (uint32_t i = 0; i < N_READERS; i++)
        gdrt_release(readers[i]);
    report_workers(rt, round, sightings);
    return input;
}

static uint64_t bytes_in_use(gdrt_t *rt)
{
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    uint64_t bytes = 0;
    for (uint32_t w = 0; w < stats->n_workers; w++)
        bytes += stats->workers[w]->host_used_bytes + stats->workers[w]->device_used_bytes;
    gdrt_stats_free(stats);
    return bytes;
}

static void release_every_copy(gdrt_t *rt, gdrt_future_t *input)
{
    gdrt_release(input);
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (bytes_in_use(rt) >= number_argument(1))
        REQUIRE(seconds_now() < deadline);
}

static int read_from_each_source(gdrt_t *rt)
{
    say("driver host=%s", own_host());
    for (int i = FIRST_SOURCE; *argument(i); i++) {
        release_every_copy(rt, run_round(rt, argument(i), true));
        release_every_copy(rt, run_round(rt, argument(i), false));
    }
    return EXIT_SUCCESS;
}

static int read_and_die(gdrt_t *rt)
{
    run_round(rt, argument(FIRST_SOURCE), true);
    say("ready");
    REQUIRE(flag_await("go"));
    kill_every_rank(rt);
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"read", read_from_each_source}, {"kill", read_and_die}};
    gdrt_register("read_samples", read_samples);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
