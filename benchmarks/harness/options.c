#include "harness/options.h"

#include "terminal/console.h"

#include "base/memory.h"
#include "base/text.h"

#include <gdrt/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RUNS = 10000 };

static bool refuse_attaching(const options_t *options, const char *command)
{
    const char *reason =
        "--scheduler-file: only merge, groupby and sort can attach to a running job";
    if (options->scheduler_address)
        reason = "--scheduler-address: rank 0 of the job is the scheduler, and needs no address";
    return console_refuse("%s; drop the flag and launch with 'srun -n N gdrt-bench %s ...' or "
                          "'mpirun -n N gdrt-bench %s ...', where N is the workers plus one",
                          reason, command, command);
}

static bool configure(const char *flag, const char *setting, const char *value)
{
    return !value || gdrt_configure(setting, value) == GDRT_OK ||
           console_refuse("%s: %s", flag, gdrt_last_error());
}

/* A worker's pool and the point at which it spills are one budget, so the smaller governs. */
static bool configure_device_memory(const options_t *options)
{
    const char *pool = options->leave_pool_alone ? NULL : options->pool_size;
    const char *limit = options->device_memory_limit;
    amount_t of_pool, of_limit;
    if (!pool || !text_to_amount(pool, &of_pool))
        return configure("--device-memory-limit", "GDRT_DEVICE_MEMORY", limit);
    if (!limit || !text_to_amount(limit, &of_limit))
        return configure("--rmm-pool-size", "GDRT_DEVICE_MEMORY", pool);
    if (!of_pool.bytes != !of_limit.bytes)
        return console_refuse("the smaller of --rmm-pool-size %.100s and --device-memory-limit "
                              "%.100s governs, but which that is depends on the GPU; give both as "
                              "sizes or both as shares, or drop one",
                              pool, limit);
    return of_pool.bytes < of_limit.bytes || of_pool.share < of_limit.share
               ? configure("--rmm-pool-size", "GDRT_DEVICE_MEMORY", pool)
               : configure("--device-memory-limit", "GDRT_DEVICE_MEMORY", limit);
}

static bool configure_runtime(const options_t *options)
{
    if (strcmp(options->protocol, "tcp") == 0 && setenv("UCX_TLS", "tcp", false) != 0)
        return console_refuse("--protocol tcp: out of memory setting UCX_TLS");
    return configure("--type", "GDRT_DEVICE", options->worker_type) &&
           configure("--interface", "GDRT_INTERFACE", options->interface) &&
           configure("--host-memory-limit", "GDRT_HOST_MEMORY", options->host_memory_limit) &&
           configure_device_memory(options);
}

/* Scripts that were written for Dask give these along with the file. */
static void drop_worker_flags(options_t *options)
{
    const char **values[] = {&options->worker_type, &options->pool_size,
                             &options->device_memory_limit, &options->host_memory_limit};
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        has_any |= *values[i] != NULL;
        *values[i] = NULL;
    }
    if (has_any)
        console_refuse("warning: --type and the memory flags do nothing with --scheduler-file; "
                       "give the cluster GDRT_DEVICE, GDRT_DEVICE_MEMORY or GDRT_HOST_MEMORY");
}

static bool apply(options_t *options, const char *command, bool can_attach)
{
    if (options->scheduler_address || (options->scheduler_file && !can_attach))
        return refuse_attaching(options, command);
    if (options->scheduler_file)
        drop_worker_flags(options);
    return configure_runtime(options);
}

static bool read_options(options_t *options, const flag_t *own_flags, const char *about,
                         bool can_attach, int argc, char **argv, int *status)
{
    *options = (options_t){.runs = 3, .warmup_runs = 1, .seed = 1, .protocol = "ucx"};
    const flag_t run_flags[] = {
        {"--runs", 0, FLAG_COUNT, &options->runs, "N", "timed runs (default 3)", 1, MAX_RUNS},
        {"--warmup-runs", 0, FLAG_COUNT, &options->warmup_runs, "N",
         "runs before those, shown apart (default 1)", 0, MAX_RUNS},
        {"--seed", 0, FLAG_COUNT, &options->seed, "N", "seed of the data (default 1)", 0,
         INT64_MAX},
        {"--all-to-all", 0, FLAG_ON, &options->connect_first,
         .help = "connect every pair of workers before the first run"},
        {"--markdown", 0, FLAG_ON, &options->markdown, .help = "write the report in Markdown"},
        {"--json", 0, FLAG_ON, &options->json, .help = "write one JSON object instead of a report"},
        {0}};
    const flag_t cluster_flags[] = {
        {"--type", 't', FLAG_CHOICE, &options->worker_type, "cpu|gpu",
         .help = "kind of worker (default: GPUs if there are any)"},
        {"--protocol", 'p', FLAG_CHOICE, &options->protocol, "ucx|tcp",
         .help = "tcp sets UCX_TLS=tcp, unless you have set UCX_TLS"},
        {"--interface", 0, FLAG_TEXT, &options->interface, "NAME",
         .help = "network interface, such as ib0 or hsn0"},
        {"--rmm-pool-size", 0, FLAG_AMOUNT, &options->pool_size, "SIZE",
         .help = "each worker's GPU pool, such as 38GB or 80%; it spills and does not grow"},
        {"--disable-rmm-pool", 0, FLAG_ON, &options->leave_pool_alone,
         .help = "ignore --rmm-pool-size, and leave the pool to the workers' settings"},
        {"--device-memory-limit", 0, FLAG_LIMIT, &options->device_memory_limit, "SIZE",
         .help = "spill to the host beyond this, or beyond a smaller --rmm-pool-size"},
        {"--host-memory-limit", 0, FLAG_LIMIT, &options->host_memory_limit, "SIZE",
         .help = "each worker's host memory; it spills to disk beyond this"},
        {"--memory-limit", 0, FLAG_LIMIT, &options->host_memory_limit, "SIZE",
         .help = "the same, by Dask's name"},
        {"--scheduler-address", 0, FLAG_TEXT, &options->scheduler_address, .value_name = "ADDRESS"},
        {"--scheduler-file", 0, FLAG_TEXT, &options->scheduler_file, "FILE",
         .help = can_attach ? "use the workers of the `gdrt cluster` that wrote this" : NULL},
        {0}};
    const flag_t *const tables[] = {own_flags, run_flags, cluster_flags, NULL};

    const flags_outcome_t outcome = flags_read(tables, argc, argv);
    if (outcome == FLAGS_WANT_HELP && console_is_first_rank()) {
        printf("Usage: [srun -n RANKS | mpirun -n RANKS] gdrt-bench %s [FLAG]...\n\n%s\n", argv[1],
               about);
        flags_print_help(tables);
    }
    *status = outcome == FLAGS_WANT_HELP ? EXIT_SUCCESS : console_refusal_status();
    return outcome == FLAGS_READ && apply(options, argv[1], can_attach);
}

bool options_read(options_t *options, const flag_t *own_flags, const char *about, int argc,
                  char **argv, int *status)
{
    return read_options(options, own_flags, about, false, argc, argv, status);
}

bool options_read_or_attach(options_t *options, const flag_t *own_flags, const char *about,
                            int argc, char **argv, int *status)
{
    return read_options(options, own_flags, about, true, argc, argv, status);
}
