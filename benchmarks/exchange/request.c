#include "exchange/request.h"

#include "terminal/console.h"

#include "base/memory.h"
#include "base/text.h"

#include <limits.h>

enum { SMALLEST_SIZE = 4 << 10, LARGEST_SIZE = 256 << 20, SIZE_FACTOR = 4 };
enum { RECORDS = 10 * 1000 * 1000, RECORD_SIZE = 32, MAX_RECORD_SIZE = 1 << 20 };

#define NOT_GIVEN UINT64_MAX

static options_t options;
static uint64_t bytes = NOT_GIVEN, max_bytes = NOT_GIVEN, factor = NOT_GIVEN;
static uint64_t n_records = NOT_GIVEN, record_size = NOT_GIVEN, steps;
static double stay = -1;
static const char *pattern, *memory = "host";
static bool compare_mpi, route, phase, pin;

static const char about[] =
    "Every rank of an MPI program sends pieces of one buffer to its peers, and finds out how much\n"
    "it got. Sizes go from 4KiB to 256MiB per rank, dense (to every rank, itself included) and to\n"
    "the two neighbours on a ring. A time is that of one step, on the slowest rank. Each run has\n"
    "new data, of which every byte is checked off the clock. A first, untimed step connects.";

static const flag_t flags[] = {
    {"--compare-mpi", 0, FLAG_ON, &compare_mpi,
     .help = "follow each run with MPI_Alltoall of the counts and MPI_Alltoallv"},
    {"--bytes", 0, FLAG_BYTES, &bytes, "SIZE", .help = "only this size, which each rank sends"},
    {"--max-bytes", 0, FLAG_BYTES, &max_bytes, "SIZE",
     .help = "where the sweep ends (default 256MiB)"},
    {"--factor", 0, FLAG_COUNT, &factor, "N", "from one size to the next (default 4)", 2, 1 << 16},
    {"--pattern", 0, FLAG_CHOICE, &pattern, "dense|neighbours", .help = "only this pattern"},
    {"--memory", 0, FLAG_CHOICE, &memory, "host|device",
     .help = "where the buffers are (default host)"},
    {"--pin", 0, FLAG_ON, &pin, .help = "register the buffers with gdrt_exchange_pin"},
    {"--route", 0, FLAG_ON, &route,
     .help = "instead, route host records, beside a count, pack and MPI_Alltoallv"},
    {"--records", 0, FLAG_COUNT, &n_records, "N", "on each rank (default 10_000_000)", 1, INT_MAX},
    {"--record-size", 0, FLAG_COUNT, &record_size, "N", "in bytes (default 32)", 1,
     MAX_RECORD_SIZE},
    {"--stay", 0, FLAG_FRACTION, &stay, "F",
     .help = "share of the records that stay (default: every rank is as likely)"},
    {"--phase", 0, FLAG_ON, &phase, .help = "instead, time an empty task phase beside MPI_Barrier"},
    {"--steps", 0, FLAG_COUNT, &steps, "N", "in each run (default: enough for 20 ms)", 1, INT_MAX},
    {0}};

static uint64_t given_or(uint64_t value, uint64_t otherwise)
{
    return value == NOT_GIVEN ? otherwise : value;
}

static bool is_on_device(void)
{
    return strcmp(memory, "device") == 0;
}

/* A flag that would be ignored is refused, lest a figure be taken for something that it is not. */
static bool flags_go_together(void)
{
    const char *mode = phase ? "--phase" : route ? "--route" : NULL;
    const char *no_sweep = mode ? mode : bytes != NOT_GIVEN ? "--bytes" : NULL;
    const bool on_cpus = options.worker_type && strcmp(options.worker_type, "cpu") == 0;
    const struct {
        bool is_given;
        const char *flag, *rival;
    } clashes[] = {{route, "--route", phase ? "--phase" : NULL},
                   {pin, "--pin", phase ? "--phase" : NULL},
                   {bytes != NOT_GIVEN, "--bytes", mode},
                   {pattern != NULL, "--pattern", mode},
                   {max_bytes != NOT_GIVEN, "--max-bytes", no_sweep},
                   {factor != NOT_GIVEN, "--factor", no_sweep},
                   {is_on_device(), "--memory device", on_cpus ? "--type cpu" : mode}};
    for (size_t i = 0; i < COUNT_OF(clashes); i++)
        if (clashes[i].is_given && clashes[i].rival)
            return console_refuse("%s does not go with %s; drop one of them", clashes[i].flag,
                                  clashes[i].rival);
    return route || (n_records == NOT_GIVEN && record_size == NOT_GIVEN && stay < 0) ||
           console_refuse("--records, --record-size and --stay are for routing; add --route");
}

static bool is_sound(void)
{
    if (!flags_go_together())
        return false;
    if (max_bytes < SMALLEST_SIZE)
        return console_refuse("--max-bytes is %s, but a sweep starts at %s; use --bytes",
                              size_text(max_bytes).text, size_text(SMALLEST_SIZE).text);
    return !is_on_device() || gdrt_configure("GDRT_DEVICE", "cuda") == GDRT_OK ||
           console_refuse("--memory device: %s", gdrt_last_error());
}

bool request_read(int argc, char **argv, int *status)
{
    return options_read(&options, flags, about, argc, argv, status) && is_sound();
}

static void plan_sizes(scores_t *scores, peers_t peers)
{
    const uint64_t last = given_or(bytes, given_or(max_bytes, LARGEST_SIZE));
    const uint64_t growth = given_or(factor, SIZE_FACTOR);
    for (uint64_t size = given_or(bytes, SMALLEST_SIZE);;) {
        scores->rows[scores->n_rows++].pieces = (pieces_case_t){peers, size, scores->buffers};
        if (size == last)
            return;
        size = size > last / growth ? last : size * growth;
    }
}

void request_plan(scores_t *scores, uint32_t n_ranks)
{
    scores->rules = (rules_t){&options, steps, compare_mpi || route || phase};
    scores->n_ranks = n_ranks;
    scores->buffers = (buffer_kind_t){is_on_device() ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST, pin};
    scores->route = (route_case_t){given_or(n_records, RECORDS), given_or(record_size, RECORD_SIZE),
                                   stay < 0 ? 1.0 / n_ranks : stay, pin};
    if (route || phase) {
        scores->subject = route ? SUBJECT_ROUTE : SUBJECT_PHASE;
        scores->n_rows = 1;
        return;
    }
    scores->subject = SUBJECT_PIECES;
    for (peers_t peers = PEERS_DENSE; peers < N_PEER_PATTERNS; peers++)
        if (!pattern || strcmp(pattern, peers_name(peers)) == 0)
            plan_sizes(scores, peers);
}

const char *request_size_flag(void)
{
    return bytes == NOT_GIVEN ? "--max-bytes" : "--bytes";
}
