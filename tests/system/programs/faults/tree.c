/* Nested tasks. A branch blends its children, itself or in a further task. Some leaves are put. */
#include "blend.h"
#include "sabotage.h"
#include "workloads.h"

#include <stdlib.h>
#include <string.h>

enum { CHILDREN = MOST_INPUTS };

typedef struct branch {
    blend_t blend;
    uint64_t height;
} branch_t;

static branch_t child_of(const branch_t *branch, uint64_t index)
{
    return (branch_t){{scramble(branch->blend.salt + index), branch->blend.n_words},
                      branch->height - 1};
}

static uint64_t *solve_branch(const branch_t *branch)
{
    const uint32_t n_children = branch->height ? CHILDREN : 0;
    uint64_t *results[CHILDREN], *out = allocate(branch->blend.n_words, sizeof *out);
    words_t inputs[CHILDREN] = {0};
    for (uint32_t i = 0; i < n_children; i++) {
        const branch_t child = child_of(branch, i);
        results[i] = solve_branch(&child);
        inputs[i] = (words_t){results[i], child.blend.n_words};
    }
    blend_words(branch->blend, inputs, n_children, out);
    for (uint32_t i = 0; i < n_children; i++)
        free(results[i]);
    return out;
}

static gdrt_future_t *submit_child(gdrt_t *rt, branch_t child)
{
    if (child.height || draw(child.blend.salt, 0, 4))
        return gdrt_call(rt, "branch", &child, sizeof child);
    uint64_t *words = blend_of_nothing(child.blend);
    gdrt_future_t *put = gdrt_put(rt, words, child.blend.n_words * sizeof *words);
    free(words);
    return put;
}

static gdrt_status_t blend_here(gdrt_task_t *task, blend_t blend, gdrt_future_t **children)
{
    words_t inputs[CHILDREN];
    for (uint32_t i = 0; i < CHILDREN; i++) {
        const void *data;
        size_t size;
        TRY(gdrt_view(children[i], &data, &size));
        inputs[i] = (words_t){data, size / sizeof(uint64_t)};
    }
    return return_blend(task, blend, inputs, CHILDREN);
}

static gdrt_status_t blend_in_a_task(gdrt_task_t *task, blend_t blend, gdrt_future_t **children)
{
    const size_t size = blend.n_words * sizeof(uint64_t);
    void *out;
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, size, &out));
    gdrt_future_t *blended = submit_blend(gdrt_task_runtime(task), blend, children, CHILDREN);
    const gdrt_status_t status = gdrt_get(blended, out, size);
    gdrt_release(blended);
    return status;
}

static gdrt_status_t grow_branch(gdrt_task_t *task)
{
    const branch_t *branch = gdrt_task_args(task);
    if (!branch->height)
        return return_blend(task, branch->blend, NULL, 0);
    gdrt_future_t *children[CHILDREN];
    for (uint32_t i = 0; i < CHILDREN; i++)
        children[i] = submit_child(gdrt_task_runtime(task), child_of(branch, i));
    sabotage_in_task();
    const gdrt_status_t status = draw(branch->blend.salt, 1, 2)
                                     ? blend_here(task, branch->blend, children)
                                     : blend_in_a_task(task, branch->blend, children);
    gdrt_release_all(children, CHILDREN);
    return status;
}

void run_nested(gdrt_t *rt, round_t round)
{
    const branch_t root = {{round.seed, draw(round.seed, 0, 4) ? 4 * KIB : 1}, 4};
    const size_t size = root.blend.n_words * sizeof(uint64_t);
    void *answer = allocate(1, size);
    sabotage_begin_round(round.number);
    gdrt_future_t *future = gdrt_call(rt, "branch", &root, sizeof root);
    REQUIRE_OK(gdrt_get(future, answer, size));
    sabotage_end_round();
    gdrt_release(future);
    uint64_t *expected = solve_branch(&root);
    REQUIRE(memcmp(answer, expected, size) == 0);
    free(expected);
    free(answer);
}

void register_branch(void)
{
    gdrt_register("branch", grow_branch);
}
