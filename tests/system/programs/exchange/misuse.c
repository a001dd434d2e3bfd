/* Calls that are refused. */
#include "route.h"

#include <stdio.h>
#include <string.h>

typedef enum step_flaw {
    NO_STRUCT_SIZE,
    NO_ITEM_SIZE,
    UNKNOWN_MEMORY,
    NO_SEND,
    NO_SEND_COUNTS,
    OFFSETS_WITHOUT_COUNTS,
    RECV_OVER_SEND,
    VAST_CAPACITY,
    VAST_COUNT,
    COUNT_THAT_WRAPS_IN_BYTES,
    COUNTS_THAT_WRAP_IN_SUM,
    VAST_SEND_OFFSET,
    SEND_OFFSET_THAT_WRAPS_IN_BYTES,
    VAST_RECV_OFFSET,
    RECV_OFFSET_THAT_WRAPS_IN_BYTES,
    N_STEP_FLAWS
} step_flaw_t;

static void spoil_step(step_t *step, step_flaw_t flaw)
{
    /* The items have 12 bytes, so this many of them come to 0 bytes. */
    const uint64_t wrapping = UINT64_C(1) << 62;
    const int last = step->team.size - 1;
    // clang-format off
    switch (flaw) {
    case NO_STRUCT_SIZE:                  step->desc.struct_size = 0; break;
    case NO_ITEM_SIZE:                    step->desc.item_size = 0; break;
    case UNKNOWN_MEMORY:                  step->desc.memory = (gdrt_memory_t)7; break;
    case NO_SEND:                         step->desc.send = NULL; break;
    case NO_SEND_COUNTS:                  step->desc.send_counts = NULL; break;
    case OFFSETS_WITHOUT_COUNTS:          step->desc.expected_counts = NULL; break;
    case RECV_OVER_SEND:                  step->desc.recv_offsets = NULL;
                                          step->desc.recv = step->send.data; break;
    case VAST_CAPACITY:                   step->desc.recv_capacity += wrapping; break;
    case VAST_COUNT:                      step->send_counts[last] = UINT64_MAX; break;
    case COUNT_THAT_WRAPS_IN_BYTES:       step->send_counts[0] += wrapping; break;
    case VAST_SEND_OFFSET:                step->send_offsets[last] = UINT64_MAX; break;
    case SEND_OFFSET_THAT_WRAPS_IN_BYTES: step->send_offsets[0] += wrapping; break;
    case VAST_RECV_OFFSET:                step->recv_offsets[last] = UINT64_MAX; break;
    case RECV_OFFSET_THAT_WRAPS_IN_BYTES: step->recv_offsets[0] += wrapping; break;
    default:
        step->desc.send_offsets = NULL;
        step->send_counts[0] = UINT64_MAX / 24 + 1;
        step->send_counts[last] += UINT64_MAX / 24 + 1;
    }
    // clang-format on
}

/* Every rank is told whose call it was. */
static void check_names_the_culprit(const team_t *team, int culprit)
{
    char name[32];
    snprintf(name, sizeof name, "rank %d", culprit);
    CHECK(team->rank == culprit || strstr(gdrt_last_error(), name));
}

static void a_refused_start_fails_the_step_everywhere(team_t *team)
{
    for (step_flaw_t flaw = 0; flaw < N_STEP_FLAWS; flaw++) {
        const int culprit = (int)flaw % team->size;
        step_t *step =
            step_dense(team, flaw, flaw % 3 ? SMALL_PIECE : 3 * EAGER_LIMIT, SEND_GAPS | RECV_GAPS);
        if (team->rank == culprit)
            spoil_step(step, flaw);
        CHECK_STATUS(step_start(step), team->rank == culprit ? GDRT_ERR_INVALID : GDRT_OK);
        step_await(step, GDRT_ERR_INVALID);
        check_names_the_culprit(team, culprit);
        step_free(step);
        check_still_works(team);
    }
}

typedef enum route_flaw {
    NO_ROUTE_STRUCT_SIZE,
    NO_RECORD_SIZE,
    UNKNOWN_RECORD_MEMORY,
    NO_RECORDS,
    NO_DESTINATIONS,
    RECORDS_THAT_WRAP_IN_BYTES,
    N_ROUTE_FLAWS
} route_flaw_t;

static void spoil_route(gdrt_route_desc_t *desc, route_flaw_t flaw)
{
    // clang-format off
    switch (flaw) {
    case NO_ROUTE_STRUCT_SIZE:  desc->struct_size = 0; break;
    case NO_RECORD_SIZE:        desc->record_size = 0; break;
    case UNKNOWN_RECORD_MEMORY: desc->memory = (gdrt_memory_t)7; break;
    case NO_RECORDS:            desc->records = NULL; break;
    case NO_DESTINATIONS:       desc->destinations = NULL; break;
    default:                    desc->n_records += UINT64_C(1) << 62;
    }
    // clang-format on
}

static void a_refused_route_fails_the_step_everywhere(team_t *team)
{
    for (route_flaw_t flaw = 0; flaw < N_ROUTE_FLAWS; flaw++) {
        const int culprit = (int)flaw % team->size;
        const cargo_t cargo = {
            .seed = flaw, .record_size = 64, .n_records = 1000, .landing = (landing_t)(flaw % 2)};
        route_t *route = route_new(team, cargo);
        if (team->rank == culprit)
            spoil_route(&route->desc, flaw);
        CHECK_STATUS(route_start(route), team->rank == culprit ? GDRT_ERR_INVALID : GDRT_OK);
        route_await(route, GDRT_ERR_INVALID);
        check_names_the_culprit(team, culprit);
        route_free(route);
    }
    check_still_works(team);
}

static void a_missing_descriptor_fails_the_step_everywhere(team_t *team)
{
    for (int round = 0; round < 2; round++) {
        step_t *step = step_dense(team, 1, SMALL_PIECE, PLAIN);
        if (team->rank != 0)
            CHECK_OK(step_start(step));
        else if (round == 0)
            CHECK_STATUS(gdrt_exchange_start(team->exchange, NULL), GDRT_ERR_INVALID);
        else
            CHECK_STATUS(gdrt_exchange_start_route(team->exchange, NULL), GDRT_ERR_INVALID);
        step_await(step, GDRT_ERR_INVALID);
        step_free(step);
    }
    check_still_works(team);
}

static void device_memory_needs_a_gpu(team_t *team)
{
    if (has_gpu())
        return;
    step_t *step = step_dense(team, 1, SMALL_PIECE, PLAIN);
    step->desc.memory = GDRT_MEMORY_DEVICE;
    CHECK_STATUS(gdrt_exchange_pin(team->exchange, step->send.data, 1, GDRT_MEMORY_DEVICE),
                 GDRT_ERR_INVALID);
    CHECK_STATUS(step_start(step), GDRT_ERR_INVALID);
    step_await(step, GDRT_ERR_INVALID);
    CHECK(strstr(gdrt_last_error(), "GPU"));
    step_free(step);
    check_still_works(team);
}

static void memory_of_the_other_kind_is_refused(team_t *team)
{
    if (!has_gpu())
        return;
    const team_t on_host = team_on_host(team);
    for (int round = 0; round < 2; round++) {
        step_t *step = step_dense(round ? team : &on_host, 1, SMALL_PIECE, PLAIN);
        if (team->rank == 0)
            step->desc.memory = round ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE;
        CHECK_STATUS(step_start(step), team->rank == 0 ? GDRT_ERR_INVALID : GDRT_OK);
        step_await(step, GDRT_ERR_INVALID);
        step_free(step);
    }
    check_still_works(team);
}

/* Only one rank tries, so a step that it did start would be out of turn with the others. */
static void a_second_start_before_the_wait_starts_nothing(team_t *team)
{
    step_t *step = step_dense(team, 1, LARGE_PIECE, PLAIN);
    step_t *extra = step_dense(team, 2, SMALL_PIECE, PLAIN);
    CHECK_OK(step_start(step));
    if (team->rank == 0) {
        CHECK_STATUS(step_start(extra), GDRT_ERR_INVALID);
        sleep_seconds(A_MOMENT); /* a step that has ended needs its wait too */
        CHECK_STATUS(gdrt_exchange_start_route(team->exchange, &GDRT_ROUTE_DESC(.record_size = 1)),
                     GDRT_ERR_INVALID);
    }
    step_await(step, GDRT_OK);
    step_free(step);
    CHECK(buffer_is_right(&extra->recv));
    step_run(extra, GDRT_OK);
}

static void a_wait_needs_a_step(team_t *team)
{
    CHECK(gdrt_exchange_items(team->exchange) == NULL);
    CHECK_STATUS(gdrt_exchange_wait(team->exchange, GDRT_FOREVER, NULL), GDRT_ERR_INVALID);
    check_still_works(team);
}

static void pinning_is_refused_during_a_step_and_for_bad_arguments(team_t *team)
{
    gdrt_exchange_t *exchange = team->exchange;
    const gdrt_memory_t memory = team->space.memory;
    step_t *step = step_dense(team, 1, LARGE_PIECE, PLAIN);
    const buffer_t *send = &step->send, *recv = &step->recv;
    CHECK_STATUS(gdrt_exchange_pin(exchange, NULL, 1, memory), GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_pin(exchange, send->data, 1, (gdrt_memory_t)7), GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_unpin(exchange, send->data), GDRT_ERR_INVALID);
    CHECK_OK(gdrt_exchange_pin(exchange, send->data, send->size, memory));
    CHECK_STATUS(gdrt_exchange_pin(exchange, send->data, send->size, memory), GDRT_ERR_INVALID);
    CHECK_OK(step_start(step));
    CHECK_STATUS(gdrt_exchange_pin(exchange, recv->data, recv->size, memory), GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_unpin(exchange, send->data), GDRT_ERR_INVALID);
    step_await(step, GDRT_OK);
    CHECK_OK(gdrt_exchange_unpin(exchange, send->data));
    CHECK_STATUS(gdrt_exchange_unpin(exchange, send->data), GDRT_ERR_INVALID);
    step_free(step);
}

static void a_null_exchange_is_refused(team_t *team)
{
    const uint64_t none[MAX_RANKS] = {0};
    CHECK_STATUS(
        gdrt_exchange_start(NULL, &GDRT_EXCHANGE_DESC(.item_size = 1, .send_counts = none)),
        GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_start_route(NULL, &GDRT_ROUTE_DESC(.record_size = 1)),
                 GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_wait(NULL, 0, NULL), GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_pin(NULL, team, sizeof *team, GDRT_MEMORY_HOST), GDRT_ERR_INVALID);
    CHECK_STATUS(gdrt_exchange_unpin(NULL, team), GDRT_ERR_INVALID);
    CHECK(gdrt_exchange_items(NULL) == NULL);
    gdrt_exchange_free(NULL);
}

static void check_not_made(const team_t *team, gdrt_t *runtime, MPI_Comm comm)
{
    gdrt_exchange_t *exchange = team->exchange;
    CHECK_STATUS(gdrt_exchange_new(runtime, comm, &exchange), GDRT_ERR_INVALID);
    CHECK(exchange == NULL);
}

static void a_bad_argument_on_one_rank_makes_no_exchange_on_any(team_t *team)
{
    check_not_made(team, rt, MPI_COMM_NULL);
    check_not_made(team, team->rank == team->size - 1 ? NULL : rt, team->comm);
    if (team->rank == 0)
        CHECK_STATUS(gdrt_exchange_new(rt, team->comm, NULL), GDRT_ERR_INVALID);
    else
        check_not_made(team, rt, team->comm);
    team_t next = team_new(rt, team->comm);
    check_still_works(&next);
    team_free(&next);
}

static void an_exchange_cannot_span_two_runtimes(team_t *team)
{
    MPI_Comm half;
    MPI_Comm_split(team->comm, team->rank % 2, 0, &half);
    runtime_stop();
    CHECK_OK(gdrt_start(half, NULL, &rt));
    check_not_made(team, rt, team->comm);
    team_t own = team_new(rt, half);
    check_still_works(&own);
    team_free(&own);
    runtime_stop();
    MPI_Comm_free(&half);
}

const case_t misuse_cases[] = {CASE(a_refused_start_fails_the_step_everywhere, 1),
                               CASE(a_refused_route_fails_the_step_everywhere, 1),
                               CASE(a_missing_descriptor_fails_the_step_everywhere, 1),
                               CASE(device_memory_needs_a_gpu, 1),
                               CASE(memory_of_the_other_kind_is_refused, 1),
                               CASE(a_second_start_before_the_wait_starts_nothing, 1),
                               CASE(a_wait_needs_a_step, 1),
                               CASE(pinning_is_refused_during_a_step_and_for_bad_arguments, 1),
                               CASE(a_null_exchange_is_refused, 1),
                               CASE(a_bad_argument_on_one_rank_makes_no_exchange_on_any, 1),
                               CASE(an_exchange_cannot_span_two_runtimes, 2),
                               {0}};
