#include "cli/plan/plan.h"

#include "base/log.h"
#include "cli/plan/masks.h"
#include "cli/plan/show.h"
#include "runtime/survey.h"
#include "terminal/console.h"
#include "terminal/flags.h"

#include <stdlib.h>

static const char usage[] =
    "Usage: [srun -n RANKS | mpirun -n RANKS] gdrt plan [--all] [--json]\n"
    "       gdrt plan [--topology FILE] [--ranks-per-node N] [FLAG]...\n\n"
    "Shows the GPU, cores, memory and NIC of each rank, under the GDRT_ settings in force.\n"
    "The first form starts as your program would. The second plans a job without starting it.";

typedef struct options {
    const char *topology, *allowed_cpus, *rank_cpus;
    uint64_t ranks_per_node, n_nodes; /* 0 if not given */
    bool shows_all, json;
} options_t;

static flags_outcome_t read_options(options_t *options, int argc, char **argv)
{
    const flag_t job_flags[] = {{"--topology", 0, FLAG_TEXT, &options->topology, "FILE",
                                 .help = "a node, from `lstopo node.xml` (default: this machine)"},
                                {"--ranks-per-node", 0, FLAG_COUNT, &options->ranks_per_node, "N",
                                 "rank 0 included (default: as many as fill a node)", 1,
                                 FORECAST_MAX_PER_NODE},
                                {"--nodes", 'N', FLAG_COUNT, &options->n_nodes, "M",
                                 "how many such nodes (default 1)", 1, FORECAST_MAX_NODES},
                                {"--allowed-cpus", 0, FLAG_TEXT, &options->allowed_cpus, "LIST",
                                 .help = "the job's CPUs on each node, such as 0-15,32-47"},
                                {"--rank-cpus", 0, FLAG_TEXT, &options->rank_cpus, "LIST:LIST:...",
                                 .help = "what the launcher binds each rank of a node to"},
                                {0}};
    const flag_t output_flags[] = {
        {"--all", 0, FLAG_ON, &options->shows_all, .help = "a line for each rank, with no folding"},
        {"--json", 0, FLAG_ON, &options->json, .help = "write one JSON object instead of a table"},
        {0}};
    const flag_t *const tables[] = {job_flags, output_flags, NULL};
    const flags_outcome_t outcome = flags_read(tables, argc, argv);
    if (outcome == FLAGS_WANT_HELP && console_is_first_rank()) {
        puts(usage);
        flags_print_help(tables);
    }
    return outcome;
}

static bool describes_a_job(const options_t *options)
{
    return options->topology || options->ranks_per_node || options->n_nodes ||
           options->allowed_cpus || options->rank_cpus;
}

/* A lone process is most likely somebody looking at a machine, who wants to know how to fill it. */
static bool survey(plan_t *plan)
{
    plan->subject = "this job";
    if (!runtime_survey(&plan->chart))
        return false;
    if (!plan->chart || plan->chart->n_ranks > 1)
        return true;
    plan->subject = "one process on this machine";
    fault_t fault;
    return (node_open(&plan->node, NULL, &fault) &&
            recipes_write(&plan->recipes, &plan->node, recipes_shape(&plan->node, 1, 0), &fault)) ||
           console_fail("%s", fault.text);
}

static void log_as_a_job_would(const node_t *node)
{
    char typos[FAULT_TEXT_MAX];
    settings_find_typos(typos);
    log_set_level(settings_log_level(&node->settings));
    if (*typos)
        log_line(LOG_LEVEL_WARN, "%s", typos);
    if (*node->notice)
        log_line(LOG_LEVEL_INFO, "%s", node->notice);
}

static bool forecast(plan_t *plan, const options_t *options, fault_t *fault)
{
    node_t *node = &plan->node;
    plan->subject = options->topology ? options->topology : "this machine";
    if (!node_open(node, options->topology, fault))
        return false;
    log_as_a_job_would(node);
    shape_t shape = {options->n_nodes ? (uint32_t)options->n_nodes : 1,
                     (uint32_t)options->ranks_per_node, node->settings.scheduler_works};
    if (!shape.ranks_per_node && options->rank_cpus)
        shape.ranks_per_node = masks_count(options->rank_cpus);
    if (!recipes_write(&plan->recipes, node,
                       recipes_shape(node, shape.n_nodes, shape.ranks_per_node), fault) ||
        (options->allowed_cpus && !masks_allow(node, options->allowed_cpus, fault)))
        return false;
    if (!shape.ranks_per_node)
        shape = recipes_shape(node, shape.n_nodes, 0);
    if (shape.scheduler_works && !node->settings.scheduler_works)
        remarks_add(&node->notes, "to fill the nodes, this plan takes GDRT_SCHEDULER_WORKS=1");
    plan->chart = forecast_chart(node, shape, options->rank_cpus, fault);
    return plan->chart;
}

static bool make_plan(plan_t *plan, const options_t *options)
{
    if (!describes_a_job(options))
        return survey(plan);
    fault_t fault;
    return !console_is_first_rank() || forecast(plan, options, &fault) ||
           console_fail("%s", fault.text);
}

static bool show(plan_t *plan, const options_t *options)
{
    _Static_assert(PLACE_CONCERN_COUNT + 4 <= REMARKS_MAX, "there is room for ours and these");
    for (int concern = 0; concern < PLACE_CONCERN_COUNT; concern++)
        if (*plan->chart->warnings.lines[concern])
            remarks_add(&plan->node.warnings, "%s", plan->chart->warnings.lines[concern]);
    return options->json ? show_json(plan) : show_text(plan, !options->shows_all);
}

int plan_main(int argc, char **argv)
{
    options_t options = {0};
    const flags_outcome_t outcome = read_options(&options, argc, argv);
    if (outcome != FLAGS_READ)
        return outcome == FLAGS_WANT_HELP ? EXIT_SUCCESS : console_refusal_status();
    plan_t plan = {0};
    const bool ok = make_plan(&plan, &options) && (!plan.chart || show(&plan, &options));
    free(plan.chart);
    recipes_free(&plan.recipes);
    node_close(&plan.node);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
