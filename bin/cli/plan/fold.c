#include "cli/plan/fold.h"

#include "base/memory.h"
#include "cli/plan/numbers.h"
#include "place/cpus.h"

#include <ctype.h>

/* Up to this many ranks on a node are easily read one by one. */
enum { FEW_RANKS = 8 };

typedef struct folding {
    const place_chart_t *chart;
    uint32_t *ranks;  /* sorted by node */
    uint32_t *starts; /* of each node in `ranks`, and then the end */
    bool *is_shown;   /* for each node */
    uint32_t *group;  /* the nodes that are being folded into one */
    uint32_t n_grouped;
    uint32_t *numbers; /* room for one for each rank */
    fold_line_t *lines;
    size_t n_lines, capacity;
} folding_t;

static uint32_t ranks_on(const folding_t *folding, uint32_t node)
{
    return folding->starts[node + 1] - folding->starts[node];
}

static const place_row_t *row_at(const folding_t *folding, uint32_t node, uint32_t place)
{
    return &folding->chart->rows[folding->ranks[folding->starts[node] + place]];
}

static void sort_by_node(folding_t *folding)
{
    const place_chart_t *chart = folding->chart;
    for (uint32_t rank = 0; rank < chart->n_ranks; rank++)
        folding->starts[chart->rows[rank].node]++;
    for (uint32_t node = 1; node <= chart->n_nodes; node++)
        folding->starts[node] += folding->starts[node - 1];
    for (uint32_t rank = chart->n_ranks; rank-- > 0;)
        folding->ranks[--folding->starts[chart->rows[rank].node]] = rank;
}

static bool alike_but_for_cpus(const place_row_t *a, const place_row_t *b)
{
    return a->works == b->works && strcmp(a->gpu, b->gpu) == 0 &&
           a->seat.threads == b->seat.threads && strcmp(a->seat.nic, b->seat.nic) == 0 &&
           memcmp(&a->seat.numa, &b->seat.numa, sizeof a->seat.numa) == 0;
}

static bool nodes_are_alike(const folding_t *folding, uint32_t a, uint32_t b)
{
    if (ranks_on(folding, a) != ranks_on(folding, b))
        return false;
    for (uint32_t place = 0; place < ranks_on(folding, a); place++) {
        const place_row_t *first = row_at(folding, a, place), *second = row_at(folding, b, place);
        if (!alike_but_for_cpus(first, second) ||
            !cpus_equal(&first->seat.cpus, &second->seat.cpus))
            return false;
    }
    return true;
}

static void gather_group(folding_t *folding, uint32_t first)
{
    folding->n_grouped = 0;
    for (uint32_t node = first; node < folding->chart->n_nodes; node++) {
        if (!folding->is_shown[node] && nodes_are_alike(folding, first, node)) {
            folding->is_shown[node] = true;
            folding->group[folding->n_grouped++] = node;
        }
    }
}

static const char *host_of(const folding_t *folding, uint32_t member)
{
    return row_at(folding, folding->group[member], 0)->host;
}

/* As Slurm would, such as "nid[001-016].site". False if they differ in more than one number. */
static bool write_host_range(const folding_t *folding, char text[FOLD_TEXT_SIZE])
{
    const char *first = host_of(folding, 0);
    size_t end = strcspn(first, "."), start = end;
    while (start > 0 && isdigit((unsigned char)first[start - 1]))
        start--;
    const int digits = first[start] == '0' ? (int)(end - start) : 1;
    for (uint32_t i = 0; i < folding->n_grouped; i++) {
        const char *host = host_of(folding, i);
        char rebuilt[PLACE_NAME_SIZE] = "";
        folding->numbers[i] = (uint32_t)strtoul(host + strnlen(host, start), NULL, 10);
        text_append(rebuilt, sizeof rebuilt, "%.*s%0*u%s", (int)start, first, digits,
                    folding->numbers[i], first + end);
        if (strcmp(rebuilt, host) != 0)
            return false;
    }
    text_append(text, FOLD_TEXT_SIZE, "%.*s[", (int)start, first);
    numbers_append(text, FOLD_TEXT_SIZE, folding->numbers, folding->n_grouped, digits);
    text_append(text, FOLD_TEXT_SIZE, "]%s", first + end);
    return true;
}

static void write_nodes(const folding_t *folding, char text[FOLD_TEXT_SIZE])
{
    const uint32_t count = folding->n_grouped;
    const char *first = host_of(folding, 0);
    if (!*first)
        numbers_append(text, FOLD_TEXT_SIZE, folding->group, count, 1);
    else if (count == 1)
        text_append(text, FOLD_TEXT_SIZE, "%s", first);
    else if (!write_host_range(folding, text))
        text_append(text, FOLD_TEXT_SIZE, count == 2 ? "%s,%s" : "%s,...,%s (%u)", first,
                    host_of(folding, count - 1), count);
}

/* Of the ranks at `count` places from `from` on, on each node of the group. */
static bool add_line(folding_t *folding, uint32_t from, uint32_t count)
{
    if (!ARRAY_RESERVE(folding->lines, folding->capacity, folding->n_lines + 1))
        return false;
    fold_line_t *line = &folding->lines[folding->n_lines++];
    line->row = row_at(folding, *folding->group, from);
    line->ranks_per_node = count;
    uint32_t n_ranks = 0;
    for (uint32_t place = from; place < from + count; place++) {
        cpus_add_all(&line->cpus, &row_at(folding, *folding->group, place)->seat.cpus);
        for (uint32_t i = 0; i < folding->n_grouped; i++)
            folding->numbers[n_ranks++] =
                folding->ranks[folding->starts[folding->group[i]] + place];
    }
    numbers_append(line->ranks, sizeof line->ranks, folding->numbers, n_ranks, 1);
    write_nodes(folding, line->nodes);
    return true;
}

static bool add_group(folding_t *folding, uint32_t node)
{
    const uint32_t n_ranks = ranks_on(folding, node);
    gather_group(folding, node);
    for (uint32_t from = 0, to = 1; from < n_ranks; from = to++) {
        while (n_ranks > FEW_RANKS && to < n_ranks &&
               alike_but_for_cpus(row_at(folding, node, from), row_at(folding, node, to)))
            to++;
        if (!add_line(folding, from, to - from))
            return false;
    }
    return true;
}

static bool add_each_rank(folding_t *folding, uint32_t node)
{
    *folding->group = node;
    folding->n_grouped = 1;
    for (uint32_t place = 0; place < ranks_on(folding, node); place++)
        if (!add_line(folding, place, 1))
            return false;
    return true;
}

fold_line_t *fold_chart(const place_chart_t *chart, bool folds, size_t *n_lines)
{
    folding_t folding = {.chart = chart,
                         .ranks = array_new(chart->n_ranks, sizeof(uint32_t)),
                         .starts = array_new(chart->n_nodes + 1, sizeof(uint32_t)),
                         .is_shown = array_new(chart->n_nodes, sizeof(bool)),
                         .group = array_new(chart->n_nodes, sizeof(uint32_t)),
                         .numbers = array_new(chart->n_ranks, sizeof(uint32_t))};
    bool ok =
        folding.ranks && folding.starts && folding.is_shown && folding.group && folding.numbers;
    if (ok)
        sort_by_node(&folding);
    for (uint32_t node = 0; ok && node < chart->n_nodes; node++)
        if (!folding.is_shown[node])
            ok = folds ? add_group(&folding, node) : add_each_rank(&folding, node);
    free(folding.ranks);
    free(folding.starts);
    free(folding.is_shown);
    free(folding.group);
    free(folding.numbers);
    *n_lines = folding.n_lines;
    if (ok)
        return folding.lines;
    free(folding.lines);
    return NULL;
}
