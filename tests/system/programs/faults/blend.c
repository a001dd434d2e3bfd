#include "blend.h"

#include "sabotage.h"

void blend_words(blend_t blend, const words_t *inputs, uint32_t n_inputs, uint64_t *out)
{
    uint64_t sum = blend.salt;
    for (uint32_t input = 0; input < n_inputs; input++) {
        for (size_t i = 0; i < inputs[input].count; i++)
            sum += scramble(inputs[input].at[i] + i);
        sum = scramble(sum);
    }
    for (uint64_t i = 0; i < blend.n_words; i++)
        out[i] = scramble(sum + i);
}

gdrt_status_t return_blend(gdrt_task_t *task, blend_t blend, const words_t *inputs,
                           uint32_t n_inputs)
{
    void *out;
    TRY(gdrt_task_output(task, 0, GDRT_MEMORY_HOST, blend.n_words * sizeof(uint64_t), &out));
    sabotage_in_task();
    blend_words(blend, inputs, n_inputs, out);
    return GDRT_OK;
}

static gdrt_status_t blend_inputs(gdrt_task_t *task)
{
    words_t inputs[MOST_INPUTS];
    const uint32_t n_inputs = gdrt_task_input_count(task);
    for (uint32_t i = 0; i < n_inputs; i++) {
        const void *data;
        size_t size;
        TRY(gdrt_task_input(task, i, GDRT_MEMORY_HOST, &data, &size));
        inputs[i] = (words_t){data, size / sizeof(uint64_t)};
    }
    return return_blend(task, *(const blend_t *)gdrt_task_args(task), inputs, n_inputs);
}

gdrt_future_t *submit_blend(gdrt_t *rt, blend_t blend, gdrt_future_t **inputs, uint32_t n)
{
    gdrt_future_t *output;
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "blend", .args = &blend, .args_size = sizeof blend,
                                .inputs = inputs, .n_inputs = n),
                &output);
    return output;
}

uint64_t *blend_of_nothing(blend_t blend)
{
    uint64_t *words = allocate(blend.n_words, sizeof *words);
    blend_words(blend, NULL, 0, words);
    return words;
}

/* So that a dead worker has something to leave behind. */
static gdrt_status_t make_job_folder(gdrt_task_t *task, void **state)
{
    (void)state;
    const char *folder;
    return gdrt_task_folder(task, &folder);
}

void register_blend(void)
{
    gdrt_register_kind(
        &GDRT_KIND_DESC(.name = "blend", .host = blend_inputs, .setup = make_job_folder));
}
