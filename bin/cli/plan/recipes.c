/* Every line takes whole nodes and leaves the ranks unbound, since the planner, unlike a launcher,
 * knows which cores are next to each GPU. */
#include "cli/plan/recipes.h"

#include "base/memory.h"

#include <ctype.h>

typedef struct cook {
    FILE *line;
    node_t *node;
    shape_t shape;
    uint32_t n_cores;
} cook_t;

shape_t recipes_shape(const node_t *node, uint32_t n_nodes, uint32_t wanted)
{
    const uint32_t places = node->worker.n_gpus * (uint32_t)node->settings.workers_per_gpu;
    const uint32_t n_cores = place_count_cores(node->topology, &node->worker.job_cpus);
    /* Launchers start as many ranks on each node, so only a single one has room for an extra. */
    const bool adds_scheduler = places && n_nodes == 1 && !node->settings.scheduler_works;
    uint32_t count = places + adds_scheduler;
    if (!places)
        count = wanted ? wanted : n_cores;
    else if (node->settings.host_workers && wanted > count)
        count = wanted;
    return (shape_t){n_nodes, count, !adds_scheduler};
}

static void write_quoted(FILE *line, const char *text)
{
    bool is_plain = *text, has_control = false;
    for (const char *c = text; *c; c++) {
        is_plain &= isalnum((unsigned char)*c) || strchr("_-+.,:/@%", *c);
        has_control |= iscntrl((unsigned char)*c) != 0;
    }
    fputs(is_plain ? "" : has_control ? "$'" : "'", line);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (has_control && (iscntrl(*c) || *c == '\'' || *c == '\\'))
            fprintf(line, "\\%03o", *c);
        else if (*c == '\'')
            fputs("'\\''", line);
        else
            fputc(*c, line);
    }
    fputs(is_plain ? "" : "'", line);
}

static void write_variable(const cook_t *cook, const char *flag, const char *name,
                           const char *value)
{
    if (!value)
        return;
    fprintf(cook->line, "%s%s=", flag, name);
    write_quoted(cook->line, value);
    fputc(' ', cook->line);
}

static const char *value_to_pass(const cook_t *cook, const char *name)
{
    if (strcmp(name, "GDRT_SCHEDULER_WORKS") == 0)
        return cook->shape.scheduler_works ? "1" : NULL;
    /* A batch system may show the ranks GPUs that are hidden here. */
    if (strcmp(name, "GDRT_DEVICE") == 0 && !cook->node->worker.n_gpus)
        return "host";
    const char *value = getenv(name);
    return value && !text_is_word(value, "") ? value : NULL;
}

static void write_settings(const cook_t *cook, const char *flag)
{
    for (const setting_t *setting = settings_table; setting->name; setting++)
        write_variable(cook, flag, setting->name, value_to_pass(cook, setting->name));
    write_variable(cook, flag, "UCX_NET_DEVICES", cook->node->ucx_devices);
}

static void write_srun(const cook_t *cook)
{
    const shape_t *shape = &cook->shape;
    const place_request_t *worker = &cook->node->worker;
    write_settings(cook, "");
    fprintf(cook->line, "srun --mpi=pmix --nodes=%u --ntasks-per-node=%u ", shape->n_nodes,
            shape->ranks_per_node);
    if (worker->n_gpus)
        fprintf(cook->line, "--gpus-per-node=%u ", worker->n_gpus);
    fprintf(cook->line, "--exclusive --cpu-bind=none %s./myapp",
            shape->ranks_per_node > cook->n_cores ? "--overcommit " : "");
}

static void write_mpirun_flags(const cook_t *cook)
{
    const shape_t *shape = &cook->shape;
    fprintf(cook->line, "-n %u --map-by ppr:%u:node%s --bind-to none ",
            shape->n_nodes * shape->ranks_per_node, shape->ranks_per_node,
            shape->ranks_per_node > cook->n_cores ? ":OVERSUBSCRIBE" : "");
    write_settings(cook, "-x ");
}

/* Only here is it the user who picks the GPUs, and not a batch system. */
static void write_mpirun(const cook_t *cook)
{
    fputs("mpirun ", cook->line);
    write_mpirun_flags(cook);
    write_variable(cook, "-x ", "CUDA_VISIBLE_DEVICES", getenv("CUDA_VISIBLE_DEVICES"));
    fputs("./myapp", cook->line);
}

/* 1 if there is no plan, which is for the caller's own plan to explain. */
static uint32_t smallest_team(const cook_t *cook)
{
    shape_t shape = cook->shape;
    shape.n_nodes = 1;
    fault_t ignored;
    place_chart_t *chart = forecast_chart(cook->node, shape, NULL, &ignored);
    uint32_t threads = chart ? cook->n_cores : 1;
    for (uint32_t rank = 0; chart && rank < chart->n_ranks; rank++)
        if (chart->rows[rank].works)
            threads = (uint32_t)min_u64(threads, chart->rows[rank].seat.threads);
    free(chart);
    return threads;
}

/* Without ompthreads, PBS sets OMP_NUM_THREADS to ncpus for every rank. */
static void write_pbs_directive(const cook_t *cook)
{
    const shape_t *shape = &cook->shape;
    fprintf(cook->line, "#PBS -l select=%u:ncpus=%u:mpiprocs=%u:ompthreads=%u", shape->n_nodes,
            cook->n_cores, shape->ranks_per_node, smallest_team(cook));
    if (cook->node->worker.n_gpus)
        fprintf(cook->line, ":ngpus=%u", cook->node->worker.n_gpus);
    fputs(" -l place=scatter:excl", cook->line);
}

static void write_pbs_mpirun(const cook_t *cook)
{
    fputs("mpirun --hostfile \"$PBS_NODEFILE\" ", cook->line);
    write_mpirun_flags(cook);
    fputs("./myapp", cook->line);
}

bool recipes_write(recipes_t *recipes, node_t *node, shape_t shape, fault_t *fault)
{
    static void (*const writers[RECIPE_COUNT])(const cook_t *) = {
        [RECIPE_SRUN] = write_srun,
        [RECIPE_MPIRUN] = write_mpirun,
        [RECIPE_PBS_DIRECTIVE] = write_pbs_directive,
        [RECIPE_PBS_MPIRUN] = write_pbs_mpirun};
    cook_t cook = {.node = node,
                   .shape = shape,
                   .n_cores = place_count_cores(node->topology, &node->worker.job_cpus)};
    recipes->shape = shape;
    for (recipe_t recipe = 0; recipe < RECIPE_COUNT; recipe++) {
        size_t size;
        if (!(cook.line = open_memstream(&recipes->lines[recipe], &size)))
            return FAIL_NO_HEAP(fault);
        writers[recipe](&cook);
        if (fclose(cook.line) != 0)
            return FAIL_NO_HEAP(fault);
    }
    return true;
}

void recipes_free(recipes_t *recipes)
{
    for (recipe_t recipe = 0; recipe < RECIPE_COUNT; recipe++)
        free(recipes->lines[recipe]);
}
