#include "cli/plan/show.h"

#include "terminal/json.h"

static json_t *bits_json(const uint64_t *words, unsigned n_bits)
{
    json_t *array = json_array();
    for (unsigned word = 0; word < n_bits / 64; word++)
        for (uint64_t bits = words[word]; bits; bits &= bits - 1)
            array = append_json(array, json_integer(word * 64 + __builtin_ctzll(bits)));
    return array;
}

static json_t *name_json(const char *name)
{
    return text_json(*name ? name : NULL);
}

static json_t *rank_json(const place_row_t *row, uint32_t rank)
{
    static const char *const policies[] = {[PLACE_MEMORY_KEPT] = "kept",
                                           [PLACE_MEMORY_PREFERRED] = "preferred",
                                           [PLACE_MEMORY_LOCAL] = "local"};
    const place_seat_t *seat = &row->seat;
    // clang-format off
    return json_pack("{sI sI so ss so sI so so ss so so}",
                     "rank", (json_int_t)rank,
                     "node", (json_int_t)row->node,
                     "host", name_json(row->host),
                     "role", row->works ? "worker" : "scheduler",
                     "gpu", name_json(row->gpu),
                     "threads", (json_int_t)seat->threads,
                     "cpus", bits_json(seat->cpus.words, PLACE_MAX_CPUS),
                     "numa", bits_json(seat->numa.words, PLACE_MAX_NUMA),
                     "memory_policy", policies[seat->memory],
                     "nic", name_json(seat->nic),
                     "interface", name_json(seat->interface));
    // clang-format on
}

static json_t *remarks_json(const remarks_t *remarks)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < remarks->count; i++)
        array = append_json(array, text_json(remarks->lines[i]));
    return array;
}

static json_t *recipes_json(const recipes_t *recipes)
{
    char *const *lines = recipes->lines;
    if (!*lines)
        return json_null();
    return json_pack("{so so s[oo]}", "srun", text_json(lines[RECIPE_SRUN]), "mpirun",
                     text_json(lines[RECIPE_MPIRUN]), "pbs", text_json(lines[RECIPE_PBS_DIRECTIVE]),
                     text_json(lines[RECIPE_PBS_MPIRUN]));
}

bool show_json(const plan_t *plan)
{
    const place_chart_t *chart = plan->chart;
    json_t *ranks = json_array();
    for (uint32_t rank = 0; rank < chart->n_ranks; rank++)
        ranks = append_json(ranks, rank_json(&chart->rows[rank], rank));
    return print_json(json_pack("{sI so so so so}", "nodes", (json_int_t)chart->n_nodes, "warnings",
                                remarks_json(&plan->node.warnings), "notes",
                                remarks_json(&plan->node.notes), "launch",
                                recipes_json(&plan->recipes), "ranks", ranks));
}
