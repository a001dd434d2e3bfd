/* Tables travel through the GPU's pinned mailbox. CUDA may turn a copy from pageable memory into a
 * wait for the whole stream, and does not promise when it has finished with the source. */
#include "device/cuda/operation.h"

#include <string.h>

static bool reclaim_mailbox(operation_t *op)
{
    op->mailbox_used = 0;
    return gpu_check(cudaEventSynchronize(op->gpu->mailbox_read), "finish the queued work",
                     op->fault);
}

bool operation_begin(operation_t *op, device_t *device, const kernel_env_t *env, fault_t *fault)
{
    *op = (operation_t){.gpu = (gpu_t *)device, .env = env, .stream = env->stream, .fault = fault};
    /* This waits for the previous operator's last upload only, not for the kernels behind it. */
    return gpu_make_current(op->gpu, fault) && reclaim_mailbox(op);
}

void *operation_scratch(operation_t *op, size_t size)
{
    return op->env->scratch_alloc(op->env->owner, size, op->fault);
}

void *operation_zeroed_scratch(operation_t *op, size_t size)
{
    void *block = operation_scratch(op, size);
    if (block && gpu_check(cudaMemsetAsync(block, 0, size, op->stream), "clear memory", op->fault))
        return block;
    return NULL;
}

static bool upload_piece(operation_t *op, char *to, const char *from, size_t size)
{
    if (size > GPU_MAILBOX_BYTES - op->mailbox_used && !reclaim_mailbox(op))
        return false;
    char *pinned = op->gpu->mailbox + op->mailbox_used;
    op->mailbox_used += size;
    memcpy(pinned, from, size);
    return gpu_check(cudaMemcpyAsync(to, pinned, size, cudaMemcpyHostToDevice, op->stream),
                     "copy to the GPU", op->fault) &&
           gpu_check(cudaEventRecord(op->gpu->mailbox_read, op->stream), "record an event",
                     op->fault);
}

void *operation_upload(operation_t *op, const void *table, size_t size)
{
    char *block = operation_scratch(op, size);
    for (size_t done = 0; block && done < size; done += GPU_MAILBOX_BYTES)
        if (!upload_piece(op, block + done, (const char *)table + done,
                          smaller_of(size - done, GPU_MAILBOX_BYTES)))
            return NULL;
    return block;
}

/* Stream order puts this behind every upload that reads the mailbox. */
static bool download_piece(operation_t *op, char *to, const char *from, size_t size)
{
    char *pinned = op->gpu->mailbox;
    if (!gpu_check(cudaMemcpyAsync(pinned, from, size, cudaMemcpyDeviceToHost, op->stream),
                   "copy from the GPU", op->fault) ||
        !gpu_check(cudaStreamSynchronize(op->stream), "finish the queued work", op->fault))
        return false;
    op->mailbox_used = 0;
    memcpy(to, pinned, size);
    return true;
}

bool operation_download(operation_t *op, void *to, const void *from, size_t size)
{
    for (size_t done = 0; done < size; done += GPU_MAILBOX_BYTES)
        if (!download_piece(op, (char *)to + done, (const char *)from + done,
                            smaller_of(size - done, GPU_MAILBOX_BYTES)))
            return false;
    return true;
}

bool operation_check_launches(operation_t *op)
{
    return gpu_check(cudaGetLastError(), "launch a kernel", op->fault);
}
