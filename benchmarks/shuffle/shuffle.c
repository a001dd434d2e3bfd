#include "shuffle/shuffle.h"

#include "harness/connect.h"
#include "harness/report.h"
#include "shuffle/alltoallv.h"
#include "shuffle/tasks.h"

#include "base/text.h"

#include <gdrt/gdrt.h>
#include <stdlib.h>
#include <string.h>

typedef struct mpi_times {
    samples_t whole;  /* the plain call */
    samples_t remote; /* without each worker's own piece, which libgdrt does not copy either */
} mpi_times_t;

typedef struct shuffle {
    gdrt_t *rt;
    pattern_t pattern;
    futures_t buffers;
    series_t series;
    mpi_times_t mpi, mpi_warmup;
} shuffle_t;

static options_t options;
static uint64_t bytes_per_worker = UINT64_C(256) << 20;
static bool compare_mpi;

static const char about[] =
    "Every worker sends an equal piece of one buffer to every worker. The clock covers submitting\n"
    "the shuffle and waiting for it. Each run has new data; a last, untimed one checks every byte.";

static const flag_t flags[] = {{"--bytes", 0, FLAG_BYTES, &bytes_per_worker, "SIZE",
                                .help = "each worker's buffer (default 256MiB)"},
                               {"--compare-mpi", 0, FLAG_ON, &compare_mpi,
                                .help = "follow each run with MPI_Alltoallv on the same buffers"},
                               {0}};

static bool is_on_host(const shuffle_t *shuffle)
{
    return strcmp(series_device(&shuffle->series), "host") == 0;
}

static const char *describe_checks(const shuffle_t *shuffle)
{
    return is_on_host(shuffle)
               ? "every byte of a last, untimed run; samples of each piece in the rest"
               : "every byte of a last, untimed run; each piece's size in the rest";
}

/* Above 1, libgdrt is the faster. */
static double speed_ratio(const shuffle_t *shuffle, const samples_t *mpi_seconds)
{
    return samples_median(mpi_seconds) / samples_median(&shuffle->series.seconds);
}

static void print_comparison(page_t *page, const shuffle_t *shuffle)
{
    static const column_t columns[] = {
        {"Run", -13}, {"libgdrt", 13}, {"MPI", 13}, {"MPI, own piece left out", 23}, {0}};
    const samples_t *const sides[] = {&shuffle->series.seconds, &shuffle->mpi.whole,
                                      &shuffle->mpi.remote, NULL};
    page_table(page, "Beside MPI_Alltoallv (libgdrt does not copy a worker's own piece)", columns);
    for (size_t run = 0; run < shuffle->series.seconds.count; run++) {
        page_cell(page, "%zu", run + 1);
        for (const samples_t *const *side = sides; *side; side++)
            page_cell(page, "%.3f ms", (*side)->at[run] * 1e3);
    }
    page_cell(page, "median");
    for (const samples_t *const *side = sides; *side; side++)
        page_cell(page, "%.3f ms", samples_median(*side) * 1e3);
    page_cell(page, "libgdrt speed");
    for (const samples_t *const *side = sides; *side; side++)
        page_cell(page, "%.2fx", speed_ratio(shuffle, *side));
    page_end_table(page);
}

static void print_report(const shuffle_t *shuffle)
{
    page_t page = {.markdown = options.markdown};
    page_title(&page, "Shuffle benchmark");
    page_fields(&page, "Settings");
    page_field(&page, "Bytes per worker", "%s", size_text(bytes_per_worker).text);
    report_settings(&page, &shuffle->series);
    if (compare_mpi)
        page_field(&page, "MPI's buffers", "%s",
                   is_on_host(shuffle) ? "the same pool" : "the host pool, not the GPU");
    page_end_table(&page);
    report_cluster(&page, &shuffle->series);
    report_runs(&page, &shuffle->series);
    if (compare_mpi)
        print_comparison(&page, shuffle);
    page_fields(&page, "Result");
    page_field(&page, "Verified", "%s", describe_checks(shuffle));
    report_summary(&page, &shuffle->series);
    page_end_table(&page);
}

/* clang-format off */
static json_t *add_comparison(json_t *own, const shuffle_t *shuffle)
{
    const mpi_times_t *mpi = &shuffle->mpi;
    json_t *all = json_pack("{ss so so sf sf}",
                            "mpi_memory", "host",
                            "mpi_alltoallv_seconds", report_json_samples(&mpi->whole),
                            "mpi_alltoallv_remote_seconds", report_json_samples(&mpi->remote),
                            "speed_vs_mpi", speed_ratio(shuffle, &mpi->whole),
                            "speed_vs_mpi_remote", speed_ratio(shuffle, &mpi->remote));
    return report_json_merge(all, own);
}
/* clang-format on */

static bool print_as_json(const shuffle_t *shuffle, bool verified)
{
    json_t *own = json_pack("{sI ss}", "bytes", (json_int_t)bytes_per_worker, "checks",
                            describe_checks(shuffle));
    if (compare_mpi && verified)
        own = add_comparison(own, shuffle);
    return report_json(&shuffle->series, "shuffle", verified, own);
}

/* With new data each time, a piece that never arrived cannot pass as the previous run's. */
static bool renew_buffers(void *context)
{
    shuffle_t *shuffle = context;
    futures_release(&shuffle->buffers);
    shuffle->pattern.round++;
    return shuffle_make_buffers(shuffle->rt, &shuffle->pattern, &shuffle->buffers);
}

static bool exchange(void *context)
{
    const shuffle_t *shuffle = context;
    return shuffle_exchange(shuffle->rt, &shuffle->pattern, &shuffle->buffers);
}

/* MPI's buffers are renewed too, so that both sides find the caches in the same state. */
static bool time_mpi(shuffle_t *shuffle, own_piece_t own_piece, samples_t *seconds)
{
    return renew_buffers(shuffle) &&
           alltoallv_time(shuffle->rt, &shuffle->pattern, &shuffle->buffers, own_piece, seconds);
}

static bool follow_with_mpi(void *context, bool is_timed)
{
    shuffle_t *shuffle = context;
    mpi_times_t *times = is_timed ? &shuffle->mpi : &shuffle->mpi_warmup;
    return !compare_mpi || (time_mpi(shuffle, OWN_PIECE_COPIED, &times->whole) &&
                            time_mpi(shuffle, OWN_PIECE_LEFT_OUT, &times->remote));
}

static bool check_every_byte(shuffle_t *shuffle)
{
    shuffle->pattern.scrutiny = CHECK_EVERY_BYTE;
    return renew_buffers(shuffle) && exchange(shuffle);
}

static bool measure(shuffle_t *shuffle)
{
    const workload_t workload = {shuffle, renew_buffers, exchange, follow_with_mpi};
    const uint64_t input_bytes = bytes_per_worker * shuffle->pattern.n_workers;
    return (!compare_mpi || alltoallv_is_possible(&shuffle->pattern)) &&
           series_start(&shuffle->series, shuffle->rt, &options, input_bytes) &&
           series_measure(&shuffle->series, shuffle->rt, &workload) && check_every_byte(shuffle);
}

static void free_mpi_times(mpi_times_t *times)
{
    samples_free(&times->whole);
    samples_free(&times->remote);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    shuffle_t shuffle = {
        .rt = rt, .pattern = {bytes_per_worker, options.seed, .n_workers = gdrt_worker_count(rt)}};
    bool ok = measure(&shuffle);
    if (options.json && shuffle.series.latest)
        ok = print_as_json(&shuffle, ok) && ok;
    else if (ok)
        print_report(&shuffle);
    futures_release(&shuffle.buffers);
    free_mpi_times(&shuffle.mpi);
    free_mpi_times(&shuffle.mpi_warmup);
    series_free(&shuffle.series);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int shuffle_main(int argc, char **argv)
{
    int status;
    if (!options_read(&options, flags, about, argc, argv, &status))
        return status;
    connect_register_tasks();
    shuffle_register_tasks();
    if (compare_mpi)
        alltoallv_start_mpi(&argc, &argv);
    status = gdrt_main(argc, argv, drive);
    /* After a failure some rank may be dead, and finalising would wait for it. */
    if (compare_mpi && status == EXIT_SUCCESS)
        alltoallv_stop_mpi();
    return status;
}
