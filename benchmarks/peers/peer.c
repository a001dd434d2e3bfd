#include "peers/peer.h"

#include "harness/samples.h"
#include "tasks/overhead.h"
#include "terminal/console.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIGURES_MAX = 8 };

static const char usage[] = "give RUNS, TASKS and CHAIN_LENGTH, each from 1 to 2147483647";

/* In place of the harness's own, which would bring libgdrt and UCX's memory hooks into a peer. */
bool console_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vwarnx(format, args);
    va_end(args);
    return false;
}

void peer_require(bool condition, const char *complaint)
{
    if (condition)
        return;
    console_fail("%s", complaint);
    exit(EXIT_FAILURE);
}

static uint64_t read_count(const char *text)
{
    char *end;
    const long long count = strtoll(text, &end, 10);
    peer_require(!*end && count >= 1 && count <= INT32_MAX, usage);
    return (uint64_t)count;
}

peer_request_t peer_read_request(int argc, char **argv)
{
    peer_require(argc == 4, usage);
    return (peer_request_t){read_count(argv[1]), read_count(argv[2]), read_count(argv[3])};
}

double peer_round_trip_us(void (*round_trip)(uint64_t index))
{
    double trips[ROUND_TRIPS];
    for (uint64_t i = 0; i < ROUND_TRIPS; i++) {
        const double start = seconds_now();
        round_trip(i);
        trips[i] = seconds_now() - start;
    }
    return samples_median(&(samples_t){trips, ROUND_TRIPS}) * 1e6;
}

static void print_samples(const char *key, const samples_t *samples)
{
    printf("\"%s\": [", key);
    for (size_t i = 0; i < samples->count; i++)
        printf("%s%.9g", i ? ", " : "", samples->at[i]);
    putchar(']');
}

void peer_run(const peer_request_t *request, unsigned n_workers, const peer_figure_t *figures)
{
    samples_t samples[FIGURES_MAX] = {0};
    for (uint64_t run = 0; run <= request->runs; run++)
        for (size_t i = 0; figures[i].key; i++) {
            peer_require(i < FIGURES_MAX, "too many figures");
            const double value = figures[i].measure(request);
            peer_require(run == 0 || samples_add(&samples[i], value), "out of memory");
        }

    printf("{\"workers\": %u, \"samples\": {", n_workers);
    for (size_t i = 0; figures[i].key; i++) {
        fputs(i ? ", " : "", stdout);
        print_samples(figures[i].key, &samples[i]);
        samples_free(&samples[i]);
    }
    puts("}}");
}
