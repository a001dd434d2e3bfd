#include "shuffle/tasks.h"

#include "harness/steps.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>

enum { WORD = sizeof(uint64_t) };

static bool is_on_gpu(gdrt_task_t *task)
{
    return gdrt_task_stream(task) != NULL;
}

/* Whether a buffer, and the pieces that arrive, can be whole in that memory with room to spare. */
static bool is_ample(const gdrt_task_t *task, const pattern_t *pattern, gdrt_memory_t memory)
{
    return pattern->bytes <= gdrt_task_budget(task, memory) / 3;
}

static gdrt_status_t append_piece(gdrt_task_t *task, const pattern_t *pattern, uint32_t receiver,
                                  void *scratch)
{
    const uint64_t size = pattern_piece_size(pattern, receiver), step = step_bytes(task);
    gdrt_status_t status = GDRT_OK;
    for (uint64_t offset = 0; status == GDRT_OK && offset < size; offset += step) {
        const pattern_part_t part = {gdrt_task_worker(task), receiver, offset,
                                     min_u64(step, size - offset)};
        pattern_fill_part(pattern, part, scratch);
        status = gdrt_task_append(task, 0, GDRT_MEMORY_HOST, scratch, part.size);
    }
    return status;
}

static gdrt_status_t fill_in_steps(gdrt_task_t *task, const pattern_t *pattern)
{
    void *scratch = NULL;
    gdrt_status_t status = gdrt_task_alloc(task, GDRT_MEMORY_HOST, step_bytes(task), &scratch);
    for (uint32_t receiver = 0; status == GDRT_OK && receiver < pattern->n_workers; receiver++)
        status = append_piece(task, pattern, receiver, scratch);
    return status;
}

static gdrt_status_t fill_buffer(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    if (!is_ample(task, pattern, GDRT_MEMORY_HOST))
        return fill_in_steps(task, pattern);
    void *bytes;
    const gdrt_status_t status =
        gdrt_task_output(task, 0, GDRT_MEMORY_HOST, pattern->bytes, &bytes);
    if (status == GDRT_OK)
        pattern_fill(pattern, gdrt_task_worker(task), bytes);
    return status;
}

static gdrt_status_t upload_in_steps(gdrt_task_t *task, uint64_t size)
{
    const uint64_t step = step_bytes(task);
    void *scratch = NULL;
    gdrt_status_t status = gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, step, &scratch);
    for (uint64_t offset = 0; status == GDRT_OK && offset < size; offset += step) {
        const uint64_t length = min_u64(step, size - offset);
        status = gdrt_task_read(task, 0, offset, GDRT_MEMORY_DEVICE, scratch, length);
        if (status == GDRT_OK)
            status = gdrt_task_append(task, 0, GDRT_MEMORY_DEVICE, scratch, length);
    }
    return status;
}

/* Reading an input is how a program that does not link CUDA gets its bytes onto a GPU. */
static gdrt_status_t place_buffer(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    if (!is_on_gpu(task) || !pattern->bytes)
        return gdrt_task_forward(task, 0, 0, 0, pattern->bytes);
    if (!is_ample(task, pattern, GDRT_MEMORY_DEVICE))
        return upload_in_steps(task, pattern->bytes);
    void *bytes;
    const gdrt_status_t status =
        gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, pattern->bytes, &bytes);
    return status == GDRT_OK ? gdrt_task_read(task, 0, 0, GDRT_MEMORY_DEVICE, bytes, pattern->bytes)
                             : status;
}

static gdrt_status_t split_buffer(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    gdrt_status_t status = GDRT_OK;
    for (uint32_t i = 0; status == GDRT_OK && i < pattern->n_workers; i++)
        status = gdrt_task_forward(task, i, 0, pattern_piece_start(pattern, i),
                                   pattern_piece_size(pattern, i));
    return status;
}

/* Checks up to `length` bytes of a piece, from `offset` on. */
static gdrt_status_t read_and_check(gdrt_task_t *task, uint32_t sender, uint64_t offset,
                                    uint64_t length, void *scratch)
{
    const pattern_part_t part = {sender, gdrt_task_index(task), offset,
                                 min_u64(length, gdrt_task_input_size(task, sender) - offset)};
    const gdrt_status_t status =
        gdrt_task_read(task, sender, offset, GDRT_MEMORY_HOST, scratch, part.size);
    return status == GDRT_OK ? pattern_check_part(gdrt_task_args(task), task, part, scratch)
                             : status;
}

static gdrt_status_t check_samples(gdrt_task_t *task, const pattern_t *pattern, uint32_t sender)
{
    const uint64_t last = (gdrt_task_input_size(task, sender) - 1) / WORD * WORD;
    const uint64_t stride = pattern_stride(pattern, gdrt_task_index(task));
    uint64_t word;
    gdrt_status_t status = GDRT_OK;
    for (uint64_t offset = 0; status == GDRT_OK && offset < last + stride; offset += stride)
        status = read_and_check(task, sender, min_u64(offset, last), WORD, &word);
    return status;
}

static gdrt_status_t check_in_steps(gdrt_task_t *task, uint32_t sender)
{
    const uint64_t size = gdrt_task_input_size(task, sender), step = step_bytes(task);
    void *scratch = NULL;
    gdrt_status_t status = gdrt_task_alloc(task, GDRT_MEMORY_HOST, step, &scratch);
    for (uint64_t offset = 0; status == GDRT_OK && offset < size; offset += step)
        status = read_and_check(task, sender, offset, step, scratch);
    return status == GDRT_OK ? gdrt_task_free(task, scratch) : status;
}

static gdrt_status_t check_bytes(gdrt_task_t *task, const pattern_t *pattern, uint32_t sender)
{
    if (!is_ample(task, pattern, GDRT_MEMORY_HOST))
        return pattern->scrutiny == CHECK_SAMPLES ? check_samples(task, pattern, sender)
                                                  : check_in_steps(task, sender);
    const void *piece;
    size_t size;
    const gdrt_status_t status = gdrt_task_input(task, sender, GDRT_MEMORY_HOST, &piece, &size);
    return status == GDRT_OK ? pattern_check(pattern, task, sender, gdrt_task_index(task), piece)
                             : status;
}

static gdrt_status_t check_piece(gdrt_task_t *task, const pattern_t *pattern, uint32_t sender)
{
    const uint32_t receiver = gdrt_task_index(task);
    const size_t size = gdrt_task_input_size(task, sender);
    if (size != pattern_piece_size(pattern, receiver))
        return gdrt_task_fail(task,
                              "the piece from worker %u to worker %u has %zu bytes, not %" PRIu64
                              "; please report this with the command line",
                              sender, receiver, size, pattern_piece_size(pattern, receiver));
    if (!size)
        return GDRT_OK;
    if (pattern->scrutiny == CHECK_EVERY_BYTE || !is_on_gpu(task))
        return check_bytes(task, pattern, sender);
    const void *piece; /* the clock runs until it is on the GPU, if there is room */
    return is_ample(task, pattern, GDRT_MEMORY_DEVICE)
               ? gdrt_task_input(task, sender, GDRT_MEMORY_DEVICE, &piece, NULL)
               : GDRT_OK;
}

static gdrt_status_t check_pieces(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    gdrt_status_t status = GDRT_OK;
    for (uint32_t sender = 0; status == GDRT_OK && sender < pattern->n_workers; sender++)
        status = check_piece(task, pattern, sender);
    return status;
}

void shuffle_register_tasks(void)
{
    gdrt_register("shuffle.fill", fill_buffer);
    gdrt_register("shuffle.place", place_buffer);
    gdrt_register("shuffle.split", split_buffer);
    gdrt_register("shuffle.check", check_pieces);
}

bool shuffle_make_buffers(gdrt_t *rt, const pattern_t *pattern, futures_t *buffers)
{
    if (!futures_reserve(buffers, pattern->n_workers))
        return false;
    for (uint32_t i = 0; i < buffers->count; i++) {
        gdrt_task_desc_t desc =
            GDRT_TASK_DESC(.kind = "shuffle.fill", .args = pattern, .args_size = sizeof *pattern);
        futures_submit(buffers, i, rt, desc);
        gdrt_future_t *filled = buffers->at[i];
        desc.kind = "shuffle.place";
        desc.inputs = &filled;
        desc.n_inputs = 1;
        futures_submit(buffers, i, rt, desc);
        gdrt_release(filled);
    }
    return futures_wait(buffers, "filling the buffers");
}

bool shuffle_exchange(gdrt_t *rt, const pattern_t *pattern, const futures_t *buffers)
{
    futures_t checks;
    if (!futures_reserve(&checks, pattern->n_workers))
        return false;
    gdrt_shuffle(rt,
                 &GDRT_SHUFFLE_DESC(.split = "shuffle.split", .combine = "shuffle.check",
                                    .args = pattern, .args_size = sizeof *pattern,
                                    .inputs = buffers->at, .n_inputs = buffers->count,
                                    .n_partitions = checks.count),
                 checks.at);
    const bool ok = futures_wait(&checks, "shuffling");
    futures_release(&checks);
    return ok;
}
