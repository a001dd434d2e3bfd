#include "shuffle/tasks.h"

#include "base/text.h"

#include <gdrt/gdrt.h>
#include <inttypes.h>
#include <stdlib.h>

static bool is_on_gpu(gdrt_task_t *task)
{
    return gdrt_task_stream(task) != NULL;
}

/* A table of one column is how a program that does not link CUDA gets its bytes onto a GPU. */
static gdrt_status_t make_gpu_buffer(gdrt_task_t *task, const pattern_t *pattern)
{
    static const char *const name = "byte";
    static const gdrt_type_t type = GDRT_UINT8;
    void *bytes = malloc(pattern->bytes);
    if (!bytes)
        return gdrt_task_fail(task, "no host memory to prepare %s; lower --bytes",
                              size_text(pattern->bytes).text);
    pattern_fill(pattern, gdrt_task_worker(task), bytes);
    const void *column = bytes;
    const gdrt_batch_t batch = GDRT_BATCH(.n_rows = pattern->bytes, .n_columns = 1, .names = &name,
                                          .types = &type, .data = &column);
    const gdrt_status_t status = gdrt_task_return_batch(task, 0, &batch);
    free(bytes);
    return status;
}

static gdrt_status_t make_buffer(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    if (is_on_gpu(task))
        return make_gpu_buffer(task, pattern);
    void *bytes;
    const gdrt_status_t status =
        gdrt_task_output(task, 0, GDRT_MEMORY_HOST, pattern->bytes, &bytes);
    if (status == GDRT_OK)
        pattern_fill(pattern, gdrt_task_worker(task), bytes);
    return status;
}

gdrt_status_t shuffle_open_buffer(gdrt_task_t *task, gdrt_memory_t memory, const void **bytes,
                                  size_t *offset)
{
    *offset = 0;
    gdrt_status_t status = gdrt_task_input(task, 0, memory, bytes, NULL);
    if (status != GDRT_OK || !is_on_gpu(task))
        return status;
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    status = gdrt_task_input_batch(task, 0, memory, &batch);
    if (status == GDRT_OK) {
        *offset = (uintptr_t)batch.data[0] - (uintptr_t)*bytes;
        *bytes = batch.data[0];
    }
    return status;
}

static gdrt_status_t split_buffer(gdrt_task_t *task)
{
    const pattern_t *pattern = gdrt_task_args(task);
    const void *bytes;
    size_t offset;
    gdrt_status_t status = shuffle_open_buffer(task, GDRT_MEMORY_DEVICE, &bytes, &offset);
    for (uint32_t i = 0; status == GDRT_OK && i < pattern->n_workers; i++)
        status = gdrt_task_forward(task, i, 0, offset + pattern_piece_start(pattern, i),
                                   pattern_piece_size(pattern, i));
    return status;
}

static gdrt_status_t check_piece(gdrt_task_t *task, const pattern_t *pattern, uint32_t sender)
{
    const bool is_read = pattern->scrutiny == CHECK_EVERY_BYTE || !is_on_gpu(task);
    const uint32_t receiver = gdrt_task_index(task);
    const void *piece;
    size_t size;
    const gdrt_status_t status = gdrt_task_input(
        task, sender, is_read ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE, &piece, &size);
    if (status != GDRT_OK)
        return status;
    if (size != pattern_piece_size(pattern, receiver))
        return gdrt_task_fail(task,
                              "the piece from worker %u to worker %u has %zu bytes, not %" PRIu64
                              "; please report this with the command line",
                              sender, receiver, size, pattern_piece_size(pattern, receiver));
    return is_read ? pattern_check(pattern, task, sender, receiver, piece) : GDRT_OK;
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
    gdrt_register("shuffle.make", make_buffer);
    gdrt_register("shuffle.split", split_buffer);
    gdrt_register("shuffle.check", check_pieces);
}

bool shuffle_make_buffers(gdrt_t *rt, const pattern_t *pattern, futures_t *buffers)
{
    if (!futures_reserve(buffers, pattern->n_workers))
        return false;
    for (uint32_t i = 0; i < buffers->count; i++)
        futures_submit(
            buffers, i, rt,
            GDRT_TASK_DESC(.kind = "shuffle.make", .args = pattern, .args_size = sizeof *pattern));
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
