/* Successive shortest paths. A new row takes a column, whose holder moves to another, and so on
 * until a free column is reached. Choosing the cheapest such chain keeps the matching optimal. */
#include "place/matching.h"

#include <stdlib.h>

typedef struct column {
    int32_t holder;      /* a row, or MATCHING_NONE */
    int64_t chain_cost;  /* of the cheapest chain found that ends here */
    int32_t chain_taker; /* the row that takes this column in that chain */
} column_t;

struct matching {
    uint32_t n_columns;
    int64_t *costs; /* row by row */
    int32_t *column_of_row;
    column_t *columns;
};

matching_t *matching_new(uint32_t n_rows, uint32_t n_columns, fault_t *fault)
{
    const size_t n_pairs = (size_t)n_rows * n_columns;
    matching_t *matching = calloc(1, sizeof *matching);
    if (matching) {
        matching->n_columns = n_columns;
        /* One spare each, since allocating nothing may give NULL. */
        matching->costs = calloc(n_pairs + 1, sizeof *matching->costs);
        matching->column_of_row = calloc(n_rows + 1, sizeof *matching->column_of_row);
        matching->columns = calloc(n_columns + 1, sizeof *matching->columns);
    }
    if (!matching || !matching->costs || !matching->column_of_row || !matching->columns) {
        matching_free(matching);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    for (size_t pair = 0; pair < n_pairs; pair++)
        matching->costs[pair] = MATCHING_FORBIDDEN;
    for (uint32_t row = 0; row < n_rows; row++)
        matching->column_of_row[row] = MATCHING_NONE;
    for (uint32_t column = 0; column < n_columns; column++)
        matching->columns[column].holder = MATCHING_NONE;
    return matching;
}

void matching_free(matching_t *matching)
{
    if (!matching)
        return;
    free(matching->costs);
    free(matching->column_of_row);
    free(matching->columns);
    free(matching);
}

static int64_t *costs_of(const matching_t *matching, uint32_t row)
{
    return &matching->costs[(size_t)row * matching->n_columns];
}

void matching_allow(matching_t *matching, uint32_t row, uint32_t column, int64_t cost)
{
    costs_of(matching, row)[column] = cost;
}

int32_t matching_column(const matching_t *matching, uint32_t row)
{
    return matching->column_of_row[row];
}

/* Tries each column for `row`, as the next link of a chain that has cost `so_far`. */
static bool extend_chains(matching_t *matching, uint32_t row, int64_t so_far)
{
    const int64_t *costs = costs_of(matching, row);
    bool improved = false;
    for (uint32_t i = 0; i < matching->n_columns; i++) {
        column_t *column = &matching->columns[i];
        if (costs[i] == MATCHING_FORBIDDEN || so_far + costs[i] >= column->chain_cost)
            continue;
        column->chain_cost = so_far + costs[i];
        column->chain_taker = (int32_t)row;
        improved = true;
    }
    return improved;
}

static bool move_holders(matching_t *matching)
{
    bool improved = false;
    for (uint32_t i = 0; i < matching->n_columns; i++) {
        const column_t *column = &matching->columns[i];
        if (column->holder == MATCHING_NONE || column->chain_cost == MATCHING_FORBIDDEN)
            continue;
        const uint32_t holder = (uint32_t)column->holder;
        const int64_t refund = costs_of(matching, holder)[i];
        improved |= extend_chains(matching, holder, column->chain_cost - refund);
    }
    return improved;
}

static int32_t cheapest_free_column(const matching_t *matching)
{
    int32_t best = MATCHING_NONE;
    int64_t best_cost = MATCHING_FORBIDDEN;
    for (uint32_t i = 0; i < matching->n_columns; i++) {
        const column_t *column = &matching->columns[i];
        if (column->holder == MATCHING_NONE && column->chain_cost < best_cost) {
            best = (int32_t)i;
            best_cost = column->chain_cost;
        }
    }
    return best;
}

static void follow_chain_back(matching_t *matching, int32_t end)
{
    for (int32_t taken = end; taken != MATCHING_NONE;) {
        const int32_t row = matching->columns[taken].chain_taker;
        const int32_t vacated = matching->column_of_row[row];
        matching->columns[taken].holder = row;
        matching->column_of_row[row] = taken;
        taken = vacated;
    }
}

bool matching_add_row(matching_t *matching, uint32_t row)
{
    for (uint32_t i = 0; i < matching->n_columns; i++)
        matching->columns[i].chain_cost = MATCHING_FORBIDDEN;
    extend_chains(matching, row, 0);
    int32_t end = cheapest_free_column(matching);
    /* No chain beats a free column that costs nothing, which is the usual case. */
    if (end == MATCHING_NONE || matching->columns[end].chain_cost > 0) {
        while (move_holders(matching))
            continue;
        end = cheapest_free_column(matching);
    }
    follow_chain_back(matching, end);
    return end != MATCHING_NONE;
}
