#include "table/tasks/divide.h"

enum {
    WIDEST_FAN = 256,
    SMALLEST_SHARE = 16 << 10, /* of a step, for one pile: less is mostly padding and metadata */
};

/* Where nothing can be spilled, dividing only adds copies, and so is the last resort. */
bool divide_may_fit(const operator_call_t *call, uint64_t bytes)
{
    return !store_can_spill(call->store, true) ||
           bytes <= pool_capacity(store_pool(call->store, true)) / 3;
}

bool divide_may_retry(const operator_call_t *call, uint64_t n_effects)
{
    return call->fault->status == GDRT_ERR_MEMORY && call->n_effects == n_effects;
}

bool divide_check_wanted(const operator_call_t *call)
{
    return !call->task->is_cancelled || FAIL(call->fault, GDRT_ERR_CANCELLED, "it was cancelled");
}

uint32_t divide_fan(const operator_call_t *call, uint64_t bytes)
{
    const uint64_t widest = min_u64(call->step_bytes / SMALLEST_SHARE, WIDEST_FAN);
    return (uint32_t)max_u64(2, min_u64(bytes / call->step_bytes + 1, widest));
}

uint32_t divide_bucket_bits(const operator_call_t *call, uint64_t bytes, uint32_t most)
{
    uint32_t bits = 1;
    while (bits < most && bytes >> bits > call->step_bytes + call->step_bytes / 2)
        bits++;
    return bits;
}

bool divide_in_slices(operator_call_t *call, const pile_t *pile, bool keeps_apart, slice_fn *work,
                      void *context)
{
    const uint64_t bytes =
        max_u64(call->step_bytes, divide_may_fit(call, pile->bytes) ? pile->bytes : 0);
    uint64_t most_rows = UINT64_MAX;
    for (uint64_t first = 0; first < pile->rows;) {
        const uint64_t rows = min_u64(most_rows, pile_rows_within(pile, first, bytes, keeps_apart));
        const uint64_t n_effects = call->n_effects;
        slice_t slice = {pile_like(pile), first, first + rows == pile->rows};
        const bool ok = divide_check_wanted(call) &&
                        pile_add_rows(&slice.rows, pile, first, rows, call->fault) &&
                        work(call, &slice, context);
        pile_clear(&slice.rows);
        if (!ok && (rows == 1 || !divide_may_retry(call, n_effects)))
            return false;
        /* It grows again slowly, since the trouble may have been a few large rows. */
        most_rows = !ok                      ? rows / 2
                    : most_rows > pile->rows ? most_rows
                                             : most_rows + most_rows / 4 + 1;
        first += ok ? rows : 0;
    }
    return true;
}

bool spread_open(operator_call_t *call, spread_t *spread, uint32_t count, const pile_t *like)
{
    *spread = (spread_t){count, array_new(count, sizeof(object_t *)),
                         like ? array_new(count, sizeof(pile_t)) : NULL};
    for (uint32_t i = 0; like && spread->piles && i < count; i++)
        spread->piles[i] = pile_like(like);
    return (spread->outputs && (!like || spread->piles)) || FAIL_NO_HEAP(call->fault);
}

bool spread_take(operator_call_t *call, spread_t *spread, bool are_last)
{
    if (!spread->piles)
        return operator_send_parts(call, spread->outputs, are_last);
    bool ok = true;
    call->n_effects++;
    for (uint32_t i = 0; i < spread->count; i++) {
        spread->outputs[i] = object_shelve_part(call->store, spread->outputs[i]);
        ok = ok &&
             (!spread->outputs[i] || pile_add(&spread->piles[i], spread->outputs[i], call->fault));
        object_release(spread->outputs[i]);
        spread->outputs[i] = NULL;
    }
    return ok;
}

void spread_close(spread_t *spread)
{
    for (uint32_t i = 0; spread->piles && i < spread->count; i++)
        pile_clear(&spread->piles[i]);
    free(spread->piles);
    free(spread->outputs);
}

typedef struct hashing {
    const pile_t *whole;
    const partition_spec_t *spec;
    spread_t *spread;
} hashing_t;

static bool hash_slice(operator_call_t *call, const slice_t *slice, void *context)
{
    const hashing_t *job = context;
    step_t step;
    relation_t input;
    step_prepare(&step, call, job->whole->schema, job->spread->outputs, job->spread->count);
    step.notes = &job->whole->rows;
    step.n_notes = 1;
    const bool ok =
        step_load_together(&step, &slice->rows, &input) &&
        call->device->kernels->partition(call->device, &step.env, &input, job->spec, call->fault);
    return step_end(&step, ok) && spread_take(call, job->spread, slice->is_last);
}

bool divide_by_hash(operator_call_t *call, const pile_t *pile, const partition_spec_t *spec,
                    spread_t *spread)
{
    return divide_in_slices(call, pile, true, hash_slice, &(hashing_t){pile, spec, spread});
}
