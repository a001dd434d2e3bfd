/* The transport and bandwidth between workers. Each receives from the next on its node, and then
 * from one on the next node. So there are two rounds however large the job is, and in each all
 * workers move data at once, as in a shuffle. */
#include "cli/doctor/trip.h"

enum {
    LARGEST_TRIP = 32 << 20,
    SMALLEST_TRIP = 1 << 20,
    BYTES_PER_NODE = 256 << 20,
    SLOWNESS = 4, /* how many times below the median a trip is worth a warning */
    TRIPS_TO_JUDGE = 4,
    MOST_NAMED = 4,
};

/* The workers, node by node. */
typedef struct lineup {
    uint32_t n_nodes;
    uint32_t *starts; /* one more than there are nodes */
    uint32_t *workers;
} lineup_t;

static lineup_t call_roll(const exam_t *exam)
{
    lineup_t lineup = {.n_nodes = gdrt_node_count(exam->rt)};
    lineup.starts = must_have(array_new(lineup.n_nodes + 1, sizeof *lineup.starts));
    lineup.workers = must_have(array_new(exam->n_workers, sizeof *lineup.workers));
    for (uint32_t node = 0, count = 0; node < lineup.n_nodes; lineup.starts[++node] = count)
        for (uint32_t worker = 0; worker < exam->n_workers; worker++)
            if (exam->workers[worker].node == node)
                lineup.workers[count++] = worker;
    return lineup;
}

static uint32_t node_size(const lineup_t *lineup, uint32_t node)
{
    return lineup->starts[node + 1] - lineup->starts[node];
}

static uint32_t worker_at(const lineup_t *lineup, uint32_t node, uint32_t place)
{
    return lineup->workers[lineup->starts[node] + place % max_u64(node_size(lineup, node), 1)];
}

/* What is sent and what is received must both fit, or it is the disk that would be timed. */
static uint64_t fit_budget(uint64_t bytes, const budget_t *budget)
{
    while (budget->bytes && bytes > budget->bytes / 4)
        bytes /= 2;
    return bytes;
}

static uint64_t choose_size(const exam_t *exam, const lineup_t *lineup)
{
    uint64_t bytes = LARGEST_TRIP;
    for (uint32_t i = 0; i < exam->n_workers; i++)
        bytes = fit_budget(fit_budget(bytes, &exam->workers[i].host_budget),
                           &exam->workers[i].device_budget);
    for (uint32_t node = 0; node < lineup->n_nodes; node++)
        while (bytes > SMALLEST_TRIP && bytes * node_size(lineup, node) > BYTES_PER_NODE)
            bytes /= 2;
    return bytes;
}

static const char *name_memory(const exam_t *exam, uint32_t from, uint32_t to)
{
    const bool from_gpu = *exam->workers[from].gpu, to_gpu = *exam->workers[to].gpu;
    bool is_staged = from_gpu != to_gpu;
    for (uint32_t i = 0; i < exam->n_workers; i++)
        is_staged |= exam->workers[i].stages;
    return !from_gpu && !to_gpu ? "host" : is_staged ? "cuda-staged" : "cuda";
}

static void plan_round(exam_t *exam, const lineup_t *lineup, bool is_local)
{
    for (uint32_t node = 0; node < lineup->n_nodes; node++) {
        const uint32_t source = is_local ? node : (node + 1) % lineup->n_nodes;
        for (uint32_t place = 0; place < node_size(lineup, node); place++) {
            const uint32_t to = worker_at(lineup, node, place);
            const uint32_t from = worker_at(lineup, source, place + is_local);
            if (from != to)
                exam->trips[exam->n_trips++] = (trip_t){.from = from,
                                                        .to = to,
                                                        .is_local = is_local,
                                                        .memory = name_memory(exam, from, to)};
        }
    }
}

static gdrt_status_t name_laggards(const exam_t *exam, const trip_t *trips,
                                   gdrt_future_t *const *futures, uint32_t count)
{
    char text[FAULT_TEXT_MAX] = "";
    uint32_t n_late = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t from = exam->workers[trips[i].from].rank,
                       to = exam->workers[trips[i].to].rank;
        if (gdrt_wait(futures[i], 0) == GDRT_ERR_TIMEOUT && n_late++ < MOST_NAMED)
            text_append(text, sizeof text, "%sfrom %s to %s", *text ? ", " : "",
                        rank_label(from, exam->machines[from].host).text,
                        rank_label(to, exam->machines[to].host).text);
    }
    return fault_report(GDRT_ERR_TIMEOUT, "%u of %u are stuck: %s%s", n_late, count, text,
                        n_late > MOST_NAMED ? ", ..." : "");
}

/* Gives the outcome of the first trip that fails, and leaves its message as the last error. */
static gdrt_status_t run_round(exam_t *exam, trip_t *trips, uint32_t count)
{
    gdrt_future_t **futures = must_have(array_new(count, sizeof(gdrt_future_t *)));
    for (uint32_t i = 0; i < count; i++)
        futures[i] = trip_start(exam, &trips[i]);
    gdrt_status_t status = gdrt_wait_all(futures, count, (double)exam->timeout);
    if (status == GDRT_ERR_TIMEOUT)
        status = name_laggards(exam, trips, futures, count);
    for (uint32_t i = 0; i < count; i++) {
        if (status == GDRT_OK)
            status = trip_finish(exam, futures[i], &trips[i]);
        else
            gdrt_release(futures[i]);
    }
    free(futures);
    return status;
}

static gdrt_status_t run_rounds(exam_t *exam, const lineup_t *lineup)
{
    exam->n_trips = 0;
    plan_round(exam, lineup, true);
    const uint32_t n_local = exam->n_trips;
    plan_round(exam, lineup, false);
    const gdrt_status_t status = run_round(exam, exam->trips, n_local);
    return status != GDRT_OK ? status
                             : run_round(exam, exam->trips + n_local, exam->n_trips - n_local);
}

static void measure(exam_t *exam, const lineup_t *lineup)
{
    if (!exam->trip_bytes)
        exam->trip_bytes = choose_size(exam, lineup);
    const gdrt_status_t status = run_rounds(exam, lineup);
    exam_check(exam, status, "network", "a transfer between workers");
    uint32_t n_done = 0;
    for (uint32_t i = 0; i < exam->n_trips; i++)
        if (exam->trips[i].is_done)
            exam->trips[n_done++] = exam->trips[i];
    exam->n_trips = n_done;
}

static int compare_classes(const trip_t *a, const trip_t *b)
{
    if (a->is_local != b->is_local)
        return b->is_local - a->is_local;
    const int order = strcmp(a->transport, b->transport);
    return order ? order : strcmp(a->memory, b->memory);
}

static int compare_trips(const void *one, const void *other)
{
    const trip_t *a = one, *b = other;
    const int order = compare_classes(a, b);
    return order ? order : (a->rate > b->rate) - (a->rate < b->rate);
}

static void classify(exam_t *exam)
{
    qsort(exam->trips, exam->n_trips, sizeof *exam->trips, compare_trips);
    exam->classes = must_have(array_new(exam->n_trips, sizeof *exam->classes));
    for (uint32_t first = 0, end = 0; first < exam->n_trips; first = end) {
        const trip_t *trips = exam->trips + first;
        while (end < exam->n_trips && compare_classes(trips, &exam->trips[end]) == 0)
            end++;
        const uint32_t count = end - first;
        exam->classes[exam->n_classes++] =
            (trip_class_t){trips, count, trips[count / 2].rate, trips[count - 1].rate};
    }
}

static void review(exam_t *exam, const trip_class_t *class, const trip_t *trip)
{
    const examinee_t *from = &exam->workers[trip->from], *to = &exam->workers[trip->to];
    const subject_t warning = {SEVERITY_WARNING, "network", to->rank};
    const char *scope = trip->is_local ? "within a node" : "between nodes";
    if (!trip->is_intact)
        findings_add(&exam->findings, (subject_t){SEVERITY_ERROR, "network", to->rank},
                     strcmp(trip->memory, "cuda") == 0
                         ? "set GDRT_DEVICE_DIRECT=no, and tell the site"
                         : "leave that transport out with UCX_TLS, and tell the site",
                     "data that came by %s %s has arrived damaged", trip->transport, scope);
    if (trip->tcp_use != NET_TCP_UNUSED) {
        const bool is_rail = trip->tcp_use == NET_TCP_RAIL;
        char message[FAULT_TEXT_MAX] = "";
        text_append(message, sizeof message, "data %s %s by TCP: ", scope,
                    is_rail ? "may go partly" : "goes");
        transports_explain_tcp(&to->transports, &from->transports, trip->is_local, trip->tcp_use,
                               message);
        findings_add_message(
            &exam->findings,
            (subject_t){is_rail ? SEVERITY_NOTE : SEVERITY_WARNING, "network", to->rank}, message,
            "");
    }
    if (class->count >= TRIPS_TO_JUDGE && trip->rate * SLOWNESS < class->median)
        findings_add(
            &exam->findings, warning,
            "run this again; if the same ranks are slow, see with `gdrt plan` whether they "
            "share cores or a NIC, and have the site check their nodes' links",
            "data arrives by %s %s over %d times more slowly than at the median worker",
            trip->transport, scope, SLOWNESS);
}

void trips_examine(exam_t *exam)
{
    lineup_t lineup = call_roll(exam);
    exam->trips = must_have(array_new(2 * (size_t)exam->n_workers, sizeof *exam->trips));
    measure(exam, &lineup);
    free(lineup.starts);
    free(lineup.workers);
    classify(exam);
    for (const trip_class_t *class = exam->classes; class < exam->classes + exam->n_classes;
         class ++)
        for (uint32_t i = 0; i < class->count; i++)
            review(exam, class, class->slowest + i);
}
