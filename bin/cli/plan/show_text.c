#include "cli/plan/show.h"

#include "base/memory.h"
#include "cli/plan/fold.h"
#include "terminal/console.h"
#include "terminal/page.h"

enum { RANK, NODE, ROLE, GPU, CORES, CPUS, NUMA, NIC, N_COLUMNS };

typedef struct cells {
    char text[N_COLUMNS][FOLD_TEXT_SIZE];
} cells_t;

static void put(cells_t *cells, int column, const char *text)
{
    text_append(cells->text[column], FOLD_TEXT_SIZE, "%s", *text ? text : "-");
}

static cells_t cells_of(const fold_line_t *line)
{
    const place_seat_t *seat = &line->row->seat;
    cells_t cells = {0};
    put(&cells, RANK, line->ranks);
    put(&cells, NODE, line->nodes);
    if (line->ranks_per_node > 1)
        text_append(cells.text[ROLE], FOLD_TEXT_SIZE, "%u workers", line->ranks_per_node);
    else
        put(&cells, ROLE, line->row->works ? "worker" : "scheduler");
    put(&cells, GPU, line->row->gpu);
    text_append(cells.text[CORES], FOLD_TEXT_SIZE, "%u%s", seat->threads,
                line->ranks_per_node > 1 ? " each" : "");
    place_cpus_format(&line->cpus, cells.text[CPUS], FOLD_TEXT_SIZE);
    place_cpus_t numa = {0};
    memcpy(numa.words, seat->numa.words, sizeof seat->numa.words);
    place_cpus_format(&numa, cells.text[NUMA], FOLD_TEXT_SIZE);
    put(&cells, NIC, seat->nic);
    return cells;
}

static void summarize(const place_chart_t *chart, char *text, size_t size)
{
    uint32_t on_gpus = 0, on_hosts = 0;
    for (const place_row_t *row = chart->rows; row < chart->rows + chart->n_ranks; row++) {
        on_gpus += *row->gpu != '\0';
        on_hosts += row->works && !*row->gpu;
    }
    text_append(text, size, "%u rank%s on %u node%s: ", chart->n_ranks, plural(chart->n_ranks),
                chart->n_nodes, plural(chart->n_nodes));
    if (on_gpus)
        text_append(text, size, "%u GPU worker%s, ", on_gpus, plural(on_gpus));
    if (on_hosts)
        text_append(text, size, "%u host worker%s, ", on_hosts, plural(on_hosts));
    text_append(text, size, "and rank 0 %s schedules", chart->rows[0].works ? "also" : "only");
}

static void print_table(const place_chart_t *chart, const fold_line_t *lines, size_t n_lines)
{
    column_t columns[N_COLUMNS + 1] = {{"Rank", 0},  {"Node", 0}, {"Role", 0}, {"GPU", 0},
                                       {"Cores", 0}, {"CPUs", 0}, {"NUMA", 0}, {"NIC", 0}};
    for (size_t i = 0; i < n_lines; i++) {
        const cells_t cells = cells_of(&lines[i]);
        for (int column = 0; column < N_COLUMNS; column++)
            page_fit(&columns[column], cells.text[column]);
    }
    char summary[192] = "";
    summarize(chart, summary, sizeof summary);
    page_t page = {0};
    page_table(&page, summary, columns);
    for (size_t i = 0; i < n_lines; i++) {
        const cells_t cells = cells_of(&lines[i]);
        for (int column = 0; column < N_COLUMNS; column++)
            page_cell(&page, "%s", cells.text[column]);
    }
}

static void print_remarks(const char *label, const remarks_t *remarks)
{
    if (remarks->count)
        putchar('\n');
    for (unsigned i = 0; i < remarks->count; i++)
        page_line("%s: %s", label, remarks->lines[i]);
}

static void print_recipes(const recipes_t *recipes)
{
    const shape_t *shape = &recipes->shape;
    const uint32_t count = shape->ranks_per_node;
    char *const *lines = recipes->lines;
    if (shape->n_nodes == 1)
        printf("\nTo fill the node, start %u rank%s.\n", count, plural(count));
    else
        printf("\nTo fill %u nodes, start %u rank%s on each.\n", shape->n_nodes, count,
               plural(count));
    printf("\nSlurm (in a batch script, move --exclusive to an #SBATCH line):\n  %s\n",
           lines[RECIPE_SRUN]);
    printf("Open MPI:\n  %s\n", lines[RECIPE_MPIRUN]);
    printf("PBS:\n  %s\n  %s\n", lines[RECIPE_PBS_DIRECTIVE], lines[RECIPE_PBS_MPIRUN]);
}

bool show_text(const plan_t *plan, bool folds)
{
    size_t n_lines;
    fold_line_t *lines = fold_chart(plan->chart, folds, &n_lines);
    if (!lines)
        return console_fail("out of memory for the table");
    page_line("Plan for %s", plan->subject);
    print_table(plan->chart, lines, n_lines);
    free(lines);
    print_remarks("warning", &plan->node.warnings);
    print_remarks("note", &plan->node.notes);
    if (*plan->recipes.lines)
        print_recipes(&plan->recipes);
    return true;
}
