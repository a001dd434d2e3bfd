#include "exchange/exchange.h"

#include "exchange/gpu.h"
#include "exchange/phase.h"
#include "exchange/request.h"

#include <stdlib.h>

static bool is_possible(const scores_t *scores, team_t *team)
{
    if (scores->subject == SUBJECT_ROUTE)
        return route_is_possible(&scores->route, team);
    for (size_t i = 0; scores->subject == SUBJECT_PIECES && i < scores->n_rows; i++)
        if (!pieces_are_possible(&scores->rows[i].pieces, &scores->rules, team,
                                 request_size_flag()))
            return false;
    return scores->buffers.memory == GDRT_MEMORY_HOST || gpu_choose(team);
}

static bool measure_row(scores_t *scores, row_t *row, team_t *team)
{
    const rules_t *rules = &scores->rules;
    switch (scores->subject) {
    case SUBJECT_ROUTE:
        return route_measure(&scores->route, rules, team, &row->timings, &scores->n_records_moved);
    case SUBJECT_PHASE:
        return phase_measure(rules, team, &row->timings);
    default:
        return pieces_measure(&row->pieces, rules, team, &row->timings);
    }
}

static void measure(scores_t *scores, team_t *team)
{
    size_t n_tried = 0;
    do
        scores->verified = measure_row(scores, &scores->rows[n_tried++], team);
    while (scores->verified && n_tried < scores->n_rows);
    scores->n_rows = n_tried;
}

static bool report(const scores_t *scores)
{
    if (scores->rules.options->json)
        return scores_print_json(scores) && scores->verified;
    if (scores->verified)
        scores_print(scores);
    return scores->verified;
}

int exchange_main(int argc, char **argv)
{
    int status;
    if (!request_read(argc, argv, &status))
        return status;
    team_t team;
    scores_t scores = {0};
    team_gather(&team, &argc, &argv);
    request_plan(&scores, team.n_ranks);
    const bool started =
        team_agree(&team, is_possible(&scores, &team)) && team_start_runtime(&team);
    if (started)
        measure(&scores, &team);
    /* Only rank 0 fails, or the launcher could kill it before it has printed. */
    const bool ok = team.rank != 0 || (started && report(&scores));
    for (size_t i = 0; i < scores.n_rows; i++)
        timings_free(&scores.rows[i].timings);
    team_disband(&team);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
