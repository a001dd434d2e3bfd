#include "exchange/contest.h"

#include <math.h>

static const double SHORTEST_RUN_SECONDS = 0.02;

static side_t last_side(const rules_t *rules)
{
    return rules->compare_mpi ? SIDE_MPI : SIDE_GDRT;
}

/* The reduction also keeps a fast rank's checks from competing with steps that still run. */
static double time_steps(const contest_t *contest, side_t side, uint64_t steps)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = seconds_now();
    for (uint64_t i = 0; i < steps; i++)
        contest->step[side](contest->context);
    double seconds = seconds_now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static double time_slower_side(const contest_t *contest, const rules_t *rules, uint64_t steps)
{
    double seconds = 0;
    for (side_t side = SIDE_GDRT; side <= last_side(rules); side++)
        seconds = fmax(seconds, time_steps(contest, side, steps));
    return seconds;
}

/* A number must be enough twice running, or one interruption would make every run too short. */
static uint64_t choose_steps(const contest_t *contest, const rules_t *rules)
{
    uint64_t steps = 1;
    for (int long_enough = 0; long_enough < 2;) {
        if (time_slower_side(contest, rules, steps) >= SHORTEST_RUN_SECONDS) {
            long_enough++;
        } else {
            long_enough = 0;
            steps *= 2;
        }
    }
    return steps;
}

static bool run_side(const contest_t *contest, team_t *team, side_t side, uint64_t steps,
                     samples_t *samples)
{
    if (contest->prepare && !team_agree(team, contest->prepare(contest->context, side)))
        return false;
    const double seconds = time_steps(contest, side, steps) / (double)steps;
    const bool is_right = !contest->check || contest->check(contest->context, side);
    return team_agree(team, is_right) && team_agree(team, samples_add(samples, seconds));
}

bool contest_run(const contest_t *contest, const rules_t *rules, team_t *team, timings_t *timings)
{
    const options_t *options = rules->options;
    time_slower_side(contest, rules, 1); /* the first step makes the connections */
    timings->steps = rules->steps ? rules->steps : choose_steps(contest, rules);
    for (uint64_t run = 0; run < options->warmup_runs + options->runs; run++) {
        samples_t *samples =
            run < options->warmup_runs ? timings->warmup_seconds : timings->seconds;
        for (side_t side = SIDE_GDRT; side <= last_side(rules); side++)
            if (!run_side(contest, team, side, timings->steps, &samples[side]))
                return false;
    }
    return true;
}

double timings_speed_ratio(const timings_t *timings)
{
    return samples_median(&timings->seconds[SIDE_MPI]) /
           samples_median(&timings->seconds[SIDE_GDRT]);
}

void timings_free(timings_t *timings)
{
    for (side_t side = SIDE_GDRT; side < N_SIDES; side++) {
        samples_free(&timings->warmup_seconds[side]);
        samples_free(&timings->seconds[side]);
    }
}
