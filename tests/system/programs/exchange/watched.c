/* Periods in which one kind of thing is done, for a test to look up in the spy's log. The
 * scheduler's rank stays out of the exchange, so whatever it receives is a word to the scheduler.
 */
#include "route.h"

enum { N_STEPS = 20 };

static double period_began;

static void period_begin(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    period_began = seconds_now();
}

static void period_end(const char *name, uint64_t bytes_to_others)
{
    say("period name=%s rank=%d began=%.9f ended=%.9f steps=%d sent=%ju", name, own_rank(),
        period_began, seconds_now(), N_STEPS, (uintmax_t)bytes_to_others);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void repeat_step(step_t *step, const char *name)
{
    const team_t *team = &step->team;
    const uint64_t kept = plan_piece(&step->plan, team->rank, team->rank).size;
    period_begin();
    for (int i = 0; i < N_STEPS; i++) {
        CHECK_OK(step_start(step));
        step_await(step, GDRT_OK);
    }
    period_end(name, N_STEPS * (step->send.size - kept));
}

static void watch_plan(const team_t *team, const plan_t *plan, const char *name)
{
    step_t *step = step_new(team, plan, PLAIN);
    repeat_step(step, name);
    step_free(step);
}

static void watch_routes(const team_t *team)
{
    route_t *route = route_new(team, (cargo_t){.record_size = 256, .n_records = 1000});
    const uint64_t n_leaving = route->desc.n_records - route->due_counts[team->rank];
    period_begin();
    for (int i = 0; i < N_STEPS; i++) {
        CHECK_OK(route_start(route));
        route_await(route, GDRT_OK);
    }
    period_end("routes", N_STEPS * n_leaving * route->desc.record_size);
    route_free(route);
}

/* One buffer is unpinned, and the other is left for the freeing of the exchange. */
static void watch_pinning(team_t *team)
{
    step_t *step = step_dense(team, 4, LARGE_PIECE, PLAIN);
    const gdrt_memory_t memory = team->space.memory;
    period_begin();
    CHECK_OK(gdrt_exchange_pin(team->exchange, step->send.data, step->send.size, memory));
    CHECK_OK(gdrt_exchange_pin(team->exchange, step->recv.data, step->recv.size, memory));
    period_end("pin", step->send.size + step->recv.size);
    repeat_step(step, "pinned");
    period_begin();
    CHECK_OK(gdrt_exchange_unpin(team->exchange, step->send.data));
    period_end("unpin", 0);
    repeat_step(step, "half-pinned");
    period_begin();
    team_free_exchange(team);
    period_end("free", 0);
    step_free(step);
}

static void periods_of_each_kind(team_t *all)
{
    MPI_Comm comm;
    MPI_Comm_split(all->comm, all->rank == 0, 0, &comm);
    team_t team = team_new(rt, comm);
    const plan_t empty = {.item_size = 1};
    const plan_t small = plan_dense(1, 4 * KIB), large = plan_dense(2, LARGE_PIECE);
    plan_t one_pair = {.seed = 3, .item_size = 1};
    one_pair.counts[0][1] = LARGE_PIECE;
    one_pair.counts[1][0] = SMALL_PIECE;
    watch_plan(&team, &small, "small");
    watch_plan(&team, &large, "large");
    watch_plan(&team, &empty, "empty");
    watch_plan(&team, &one_pair, "one-pair");
    watch_routes(&team);
    watch_pinning(&team);
    team_free(&team);
    MPI_Comm_free(&comm);
}

const case_t watched_cases[] = {CASE(periods_of_each_kind, 3), {0}};
