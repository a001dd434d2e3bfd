#include "exchange/phase.h"

static void pass_through_phase(void *context)
{
    const team_t *team = context;
    team_require(team, gdrt_phase_begin(team->rt), "opening a phase");
    team_require(team, gdrt_phase_end(team->rt), "ending a phase");
}

static void pass_through_barrier(void *context)
{
    (void)context;
    MPI_Barrier(MPI_COMM_WORLD);
}

bool phase_measure(const rules_t *rules, team_t *team, timings_t *timings)
{
    const contest_t contest = {.context = team, .step = {pass_through_phase, pass_through_barrier}};
    return contest_run(&contest, rules, team, timings);
}
