/* The matching, against trying every assignment. */
#include "machine.h"
#include "place/matching.h"

enum { MAX_SIDE = 6, IMPOSSIBLE = 1000000 };

typedef struct problem {
    unsigned n_rows, n_columns;
    int32_t costs[MAX_SIDE][MAX_SIDE];
} problem_t;

static problem_t random_problem(uint64_t seed)
{
    problem_t problem = {.n_rows = 1 + random_below(&seed, MAX_SIDE)};
    problem.n_columns = random_below(&seed, MAX_SIDE + 1);
    for (unsigned row = 0; row < problem.n_rows; row++)
        for (unsigned column = 0; column < problem.n_columns; column++)
            problem.costs[row][column] =
                random_below(&seed, 3) == 0 ? IMPOSSIBLE : (int32_t)random_below(&seed, 5);
    return problem;
}

static int32_t least_cost(const problem_t *problem, unsigned row, unsigned taken)
{
    if (row == problem->n_rows)
        return 0;
    int32_t least = IMPOSSIBLE;
    for (unsigned column = 0; column < problem->n_columns; column++) {
        if (taken & 1U << column)
            continue;
        const int32_t cost =
            problem->costs[row][column] + least_cost(problem, row + 1, taken | 1U << column);
        least = cost < least ? cost : least;
    }
    return least;
}

static int32_t cost_of(const problem_t *problem, const matching_t *matching)
{
    int32_t cost = 0;
    bool taken[MAX_SIDE] = {false};
    for (unsigned row = 0; row < problem->n_rows; row++) {
        const int32_t column = matching_column(matching, row);
        assert_in_range(column, 0, problem->n_columns - 1);
        assert_false(taken[column]);
        taken[column] = true;
        cost += problem->costs[row][column];
    }
    return cost;
}

static int32_t matched_cost(const problem_t *problem)
{
    fault_t fault;
    matching_t *matching = matching_new(problem->n_rows, problem->n_columns, &fault);
    assert_non_null(matching);
    bool complete = true;
    for (unsigned row = 0; row < problem->n_rows && complete; row++) {
        for (unsigned column = 0; column < problem->n_columns; column++)
            if (problem->costs[row][column] != IMPOSSIBLE)
                matching_allow(matching, row, column, problem->costs[row][column]);
        complete = matching_add_row(matching, row);
    }
    const int32_t cost = complete ? cost_of(problem, matching) : IMPOSSIBLE;
    matching_free(matching);
    return cost;
}

static void finds_the_cheapest_assignment_whenever_there_is_one(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 20000; seed++) {
        const problem_t problem = random_problem(seed);
        const int32_t found = matched_cost(&problem), least = least_cost(&problem, 0, 0);
        if (found != least)
            fail_msg("seed %u: cost %d, but the least is %d", seed, found, least);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_cheapest_assignment_whenever_there_is_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
