/* Linked into a copy of gdrt-bench with --wrap, this spoils what tasks read, so that tests can see
 * the benchmarks' checks fail. It is for host workers. GDRT_TEST_CORRUPT chooses the fault:
 *
 *   value   one bit of one joined row        byte    one bit of a piece, between two samples
 *   swap    two rows exchange a payload      end     one bit of a piece's last byte
 *   drop    a partition loses its last row
 *
 *   link       each input of a chain is one more      shift   observations start one word late
 *   neighbour  so is a stencil task's second input */
#include <gdrt/gdrt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef gdrt_status_t input_fn(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                               const void **data, size_t *size);
typedef gdrt_status_t input_batch_fn(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                     gdrt_batch_t *batch);

input_fn __real_gdrt_task_input, __wrap_gdrt_task_input;
input_batch_fn __real_gdrt_task_input_batch, __wrap_gdrt_task_input_batch;

static bool is_chosen(const char *fault)
{
    const char *chosen = getenv("GDRT_TEST_CORRUPT");
    return chosen && strcmp(chosen, fault) == 0;
}

gdrt_status_t __wrap_gdrt_task_input_batch(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                           gdrt_batch_t *batch)
{
    const gdrt_status_t status = __real_gdrt_task_input_batch(task, index, memory, batch);
    if (status != GDRT_OK || batch->n_rows < 2)
        return status;
    int64_t *payloads = (int64_t *)batch->data[batch->n_columns - 1];
    const int64_t first = payloads[0];
    if (is_chosen("value"))
        payloads[0] ^= 1;
    if (is_chosen("swap")) {
        payloads[0] = payloads[1];
        payloads[1] = first;
    }
    if (is_chosen("drop"))
        batch->n_rows--;
    return status;
}

/* These inputs can be shared with other tasks, so only the pointer is changed. */
static const void *spoil_words(uint32_t index, const uint64_t *words)
{
    static uint64_t spoiled;
    if ((is_chosen("link") && index == 0) || (is_chosen("neighbour") && index == 1)) {
        spoiled = *words + 1;
        return &spoiled;
    }
    return words;
}

gdrt_status_t __wrap_gdrt_task_input(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                     const void **data, size_t *size)
{
    enum { SECOND_WORD = 8 };
    const gdrt_status_t status = __real_gdrt_task_input(task, index, memory, data, size);
    if (status == GDRT_OK && size && *size == sizeof(uint64_t))
        *data = spoil_words(index, *data);
    /* Only a generation's tasks do not ask for the size. */
    if (status == GDRT_OK && !size && is_chosen("shift"))
        *data = (const uint64_t *)*data + 1;
    /* Only a combine task has an input 1 of more than a word. */
    if (status != GDRT_OK || index != 1 || !size || *size <= SECOND_WORD)
        return status;
    unsigned char *piece = (unsigned char *)*data;
    if (is_chosen("byte"))
        piece[SECOND_WORD] ^= 1;
    if (is_chosen("end"))
        piece[*size - 1] ^= 1;
    return status;
}
