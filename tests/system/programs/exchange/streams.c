/* The order between a step and the work on its stream. These need a GPU. */
#include "route.h"

#include <string.h>

/* Work that is queued and held back: it fills a buffer that is to be sent, which has only zeros
 * until then, and saves the old contents of one that is to be received into. */
typedef struct backlog {
    atomic_bool may_run;
    buffer_t source, saved;
} backlog_t;

static void hold_back(void *argument)
{
    backlog_t *backlog = argument;
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (!backlog->may_run) {
        CHECK(seconds_now() < deadline);
        sleep_seconds(0.001);
    }
}

static void take_a_moment(void *unused)
{
    (void)unused;
    sleep_seconds(A_MOMENT);
}

static void backlog_queue(backlog_t *backlog, void (*delay)(void *), const buffer_t *sent,
                          const buffer_t *recv)
{
    const space_t space = sent->space;
    *backlog = (backlog_t){.source = buffer_new(space, sent->size, 0),
                           .saved = buffer_new(space, recv->size, 0)};
    memset(backlog->source.expected, 0, sent->size);
    space_copy(space, sent->data, backlog->source.expected, sent->size);
    memcpy(backlog->source.expected, sent->expected, sent->size);
    buffer_store(&backlog->source);
    space_queue_call(space, delay, backlog);
    space_queue_copy(space, backlog->saved.data, recv->data, recv->size);
    space_queue_copy(space, sent->data, backlog->source.data, sent->size);
}

/* `recv` was blank before the step, as `saved` is expected to be. */
static void backlog_check(backlog_t *backlog)
{
    CHECK(buffer_is_right(&backlog->saved));
    buffer_free(&backlog->source);
    buffer_free(&backlog->saved);
}

static void release_after_a_moment(const team_t *team, backlog_t *backlog)
{
    CHECK_STATUS(gdrt_exchange_wait(team->exchange, A_MOMENT, NULL), GDRT_ERR_TIMEOUT);
    backlog->may_run = true;
}

/* One rank's stream is held, so the pieces of the others come while `recv` is still to be read. */
static void check_steps_follow_the_stream(const team_t *team)
{
    const uint64_t piece_sizes[] = {SMALL_PIECE, LARGE_PIECE};
    for (size_t i = 0; i < COUNT_OF(piece_sizes); i++) {
        step_t *step = step_dense(team, i, piece_sizes[i], i ? RECV_GAPS : PLAIN);
        if (team->rank != (i ? 0 : team->size - 1)) {
            step_run(step, GDRT_OK);
            continue;
        }
        backlog_t backlog;
        backlog_queue(&backlog, hold_back, &step->send, &step->recv);
        CHECK_OK(step_start(step));
        release_after_a_moment(team, &backlog);
        step_await(step, GDRT_OK);
        backlog_check(&backlog);
        step_free(step);
    }
}

static void a_step_follows_its_stream(team_t *team)
{
    check_steps_follow_the_stream(team);
}

static void a_step_follows_the_default_stream(team_t *team)
{
    team_t on_default = *team;
    on_default.space.stream = NULL;
    check_steps_follow_the_stream(&on_default);
}

static void a_step_in_host_memory_follows_its_stream(team_t *team)
{
    team_t on_host = *team;
    on_host.space.memory = GDRT_MEMORY_HOST;
    check_steps_follow_the_stream(&on_host);
}

static void a_step_in_host_memory_ignores_the_default_stream(team_t *team)
{
    const team_t on_host = team_on_host(team);
    const space_t gpu = {GDRT_MEMORY_DEVICE, NULL};
    buffer_t unrelated = buffer_new(gpu, 1, 0);
    backlog_t backlog = {0};
    space_queue_call(gpu, hold_back, &backlog);
    check_still_works(&on_host);
    backlog.may_run = true;
    CHECK(buffer_is_right(&unrelated)); /* which waits for the stream */
    buffer_free(&unrelated);
}

/* The first route has nothing held back, since CUDA may wait for the device to load a kernel. */
static void a_route_follows_its_stream(team_t *team)
{
    const cargo_t cargo = {.record_size = 32, .n_records = 3000};
    route_run(route_new(team, cargo), GDRT_OK);
    for (int round = 0; round < 2; round++) {
        route_t *route = route_new(team, cargo);
        backlog_t backlog;
        backlog_queue(&backlog, hold_back, round ? &route->records : &route->destinations,
                      &route->recv);
        CHECK_OK(route_start(route));
        release_after_a_moment(team, &backlog);
        route_await(route, GDRT_OK);
        backlog_check(&backlog);
        route_free(route);
    }
}

static void host_records_are_packed_after_their_stream(team_t *team)
{
    team_t on_host = *team;
    on_host.space.memory = GDRT_MEMORY_HOST;
    route_t *route = route_new(&on_host, (cargo_t){.record_size = 32, .n_records = 3000});
    backlog_t backlog;
    backlog_queue(&backlog, take_a_moment, &route->destinations, &route->recv);
    CHECK_OK(route_start(route));
    route_await(route, GDRT_OK);
    backlog_check(&backlog);
    route_free(route);
}

/* Work that reads the items is still queued when later steps want their memory. */
static void the_items_may_be_read_by_queued_work(team_t *team)
{
    step_t *steps[3];
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i] = step_dense(team, i, LARGE_PIECE, NO_RECV);
    buffer_t copy = buffer_new(team->space, steps[0]->n_due * steps[0]->plan.item_size, 0);
    CHECK_OK(step_start(steps[0]));
    step_await(steps[0], GDRT_OK);
    space_queue_call(team->space, take_a_moment, NULL);
    space_queue_copy(team->space, copy.data, gdrt_exchange_items(team->exchange), copy.size);
    for (size_t i = 1; i < COUNT_OF(steps); i++) {
        CHECK_OK(step_start(steps[i]));
        CHECK_OK(gdrt_exchange_wait(team->exchange, PATIENCE_SECONDS, NULL));
    }
    step_check_items(steps[0], copy.data);
    buffer_free(&copy);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        step_free(steps[i]);
}

const case_t stream_cases[] = {CASE(a_step_follows_its_stream, 1),
                               CASE(a_step_follows_the_default_stream, 1),
                               CASE(a_step_in_host_memory_follows_its_stream, 1),
                               CASE(a_step_in_host_memory_ignores_the_default_stream, 1),
                               CASE(a_route_follows_its_stream, 1),
                               CASE(host_records_are_packed_after_their_stream, 1),
                               CASE(the_items_may_be_read_by_queued_work, 1),
                               {0}};
