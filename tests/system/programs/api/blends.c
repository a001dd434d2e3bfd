#include "blends.h"

uint64_t blend_all(uint64_t seed, const uint64_t *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        seed = scramble(seed) + inputs[i];
    return scramble(seed);
}

uint64_t blend_of(uint64_t seed)
{
    return blend_all(seed, NULL, 0);
}

uint64_t blend_with(uint64_t seed, uint64_t input)
{
    return blend_all(seed, &input, 1);
}

static gdrt_status_t blend(gdrt_task_t *task)
{
    uint64_t seed = *(const uint64_t *)gdrt_task_args(task);
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        const void *input;
        size_t size;
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_HOST, &input, &size));
        if (size)
            seed = scramble(seed) + *(const uint64_t *)input;
    }
    for (uint32_t i = 0; i < gdrt_task_output_count(task); i++) {
        void *output;
        TRY(gdrt_task_output(task, i, GDRT_MEMORY_HOST, sizeof seed, &output));
        *(uint64_t *)output = blend_of(seed) + i;
    }
    return GDRT_OK;
}

/* It fails after making its outputs, so that the next attempt must start afresh. */
static gdrt_status_t flaky_blend(gdrt_task_t *task)
{
    const flaky_t *flaky = gdrt_task_args(task);
    TRY(blend(task));
    if (gdrt_task_attempt(task) < flaky->n_failures)
        return gdrt_task_fail(task, "attempt %u went wrong", gdrt_task_attempt(task));
    return GDRT_OK;
}

void register_blend_kinds(void)
{
    gdrt_register("blend", blend);
    gdrt_register("flaky_blend", flaky_blend);
}

gdrt_future_t *submit_blend(gdrt_t *runtime, uint32_t where, uint64_t seed, gdrt_future_t *input)
{
    return submit_one(runtime, "blend", where, input, &seed, sizeof seed);
}

gdrt_future_t *submit_flaky(gdrt_t *runtime, uint32_t where, flaky_t flaky, uint32_t retries,
                            gdrt_future_t *input)
{
    gdrt_future_t *output;
    gdrt_submit(runtime,
                &GDRT_TASK_DESC(.kind = "flaky_blend", .args = &flaky, .args_size = sizeof flaky,
                                .inputs = &input, .n_inputs = input != NULL, .where = where,
                                .retries = retries),
                &output);
    return output;
}

bool gives(gdrt_future_t *future, uint64_t expected)
{
    uint64_t value;
    const bool right = gdrt_wait(future, PATIENCE_SECONDS) == GDRT_OK &&
                       gdrt_get(future, &value, sizeof value) == GDRT_OK && value == expected;
    gdrt_release(future);
    return right;
}
