/* Linked into a copy of gdrt-bench with --wrap, this spoils what tasks read, so that tests can see
 * the benchmarks' checks fail. It is for host workers. GDRT_TEST_CORRUPT chooses the fault:
 *
 *   value   one bit of one result row        byte    one bit of a piece, between two samples
 *   swap    two rows exchange a payload      end     one bit of a piece's last byte
 *   drop    a partition loses its last row   text    one bit of a string key's last byte
 *   order   two rows change places           mirror  partitions come in reverse order
 *
 *   link       each input of a chain is one more      shift   observations start one word late
 *   neighbour  so is a stencil task's second input
 *
 * It spoils what an exchange brings to the last rank, too:
 *
 *   arrived   one bit of the last byte       count   the count from rank 0 is one more
 *   stale     after three steps, `recv` is no longer written
 *   mpi       one bit of the first byte from MPI_Alltoallv */
#include <gdrt/mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef gdrt_status_t input_fn(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                               const void **data, size_t *size);
typedef gdrt_status_t next_batch_fn(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                    gdrt_batch_t *batch);

input_fn __real_gdrt_task_input, __wrap_gdrt_task_input;
next_batch_fn __real_gdrt_task_next_batch, __wrap_gdrt_task_next_batch;

enum { SECOND_WORD = 8 };

static bool is_chosen(const char *fault)
{
    const char *chosen = getenv("GDRT_TEST_CORRUPT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void swap_first_two(int64_t *values)
{
    const int64_t first = values[0];
    values[0] = values[1];
    values[1] = first;
}

gdrt_status_t __wrap_gdrt_task_next_batch(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                          gdrt_batch_t *batch)
{
    const gdrt_status_t status = __real_gdrt_task_next_batch(task, index, memory, batch);
    if (status != GDRT_OK || batch->n_rows < 2)
        return status;
    int64_t *payloads = (int64_t *)batch->data[batch->n_columns - 1];
    if (is_chosen("value"))
        payloads[0] ^= 1;
    if (is_chosen("swap") || is_chosen("order"))
        swap_first_two(payloads);
    if (is_chosen("order"))
        swap_first_two((int64_t *)batch->data[0]);
    if (is_chosen("text"))
        ((char *)batch->data[0])[batch->offsets[0][1] - 1] ^= 1;
    if (is_chosen("drop"))
        batch->n_rows--;
    return status;
}

__typeof__(gdrt_table_partition) __real_gdrt_table_partition, __wrap_gdrt_table_partition;

gdrt_future_t *__wrap_gdrt_table_partition(const gdrt_table_t *table, uint32_t index)
{
    const uint32_t last = gdrt_table_partition_count(table) - 1;
    return __real_gdrt_table_partition(table, is_chosen("mirror") ? last - index : index);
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

__typeof__(gdrt_task_read) __real_gdrt_task_read, __wrap_gdrt_task_read;

gdrt_status_t __wrap_gdrt_task_read(gdrt_task_t *task, uint32_t index, size_t offset,
                                    gdrt_memory_t memory, void *out, size_t size)
{
    const gdrt_status_t status = __real_gdrt_task_read(task, index, offset, memory, out, size);
    if (status != GDRT_OK || index != 1)
        return status;
    unsigned char *part = out;
    if (is_chosen("byte") && offset == 0 && size > SECOND_WORD)
        part[SECOND_WORD] ^= 1;
    if (is_chosen("end") && offset + size == gdrt_task_input_size(task, index))
        part[size - 1] ^= 1;
    return status;
}

__typeof__(gdrt_exchange_start) __real_gdrt_exchange_start, __wrap_gdrt_exchange_start;
__typeof__(gdrt_exchange_start_route) __real_gdrt_exchange_start_route,
    __wrap_gdrt_exchange_start_route;
__typeof__(gdrt_exchange_wait) __real_gdrt_exchange_wait, __wrap_gdrt_exchange_wait;
__typeof__(MPI_Alltoallv) __real_MPI_Alltoallv, __wrap_MPI_Alltoallv;

static struct {
    unsigned number;
    unsigned char *recv;
    uint64_t *counts;
    size_t item_size;
} step;

static bool is_chosen_here(const char *fault)
{
    int rank, n_ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    return is_chosen(fault) && rank == n_ranks - 1;
}

/* Returns where the step should receive. */
static void *note_step(void *recv, uint64_t *counts, size_t item_size)
{
    enum { GOOD_STEPS = 3 };
    step.recv = recv;
    step.counts = counts;
    step.item_size = item_size;
    return ++step.number > GOOD_STEPS && is_chosen_here("stale") ? NULL : recv;
}

gdrt_status_t __wrap_gdrt_exchange_start(gdrt_exchange_t *exchange,
                                         const gdrt_exchange_desc_t *desc)
{
    gdrt_exchange_desc_t changed = *desc;
    changed.recv = note_step(desc->recv, desc->recv_counts, desc->item_size);
    changed.recv_capacity = changed.recv ? desc->recv_capacity : 0;
    return __real_gdrt_exchange_start(exchange, &changed);
}

gdrt_status_t __wrap_gdrt_exchange_start_route(gdrt_exchange_t *exchange,
                                               const gdrt_route_desc_t *desc)
{
    gdrt_route_desc_t changed = *desc;
    changed.recv = note_step(desc->recv, desc->recv_counts, desc->record_size);
    changed.recv_capacity = changed.recv ? desc->recv_capacity : 0;
    return __real_gdrt_exchange_start_route(exchange, &changed);
}

gdrt_status_t __wrap_gdrt_exchange_wait(gdrt_exchange_t *exchange, double timeout_seconds,
                                        uint64_t *n_received)
{
    const gdrt_status_t status = __real_gdrt_exchange_wait(exchange, timeout_seconds, n_received);
    if (status == GDRT_OK && *n_received && is_chosen_here("arrived"))
        step.recv[*n_received * step.item_size - 1] ^= 1;
    if (status == GDRT_OK && is_chosen_here("count"))
        step.counts[0]++;
    return status;
}

int __wrap_MPI_Alltoallv(const void *send, const int *send_counts, const int *send_starts,
                         MPI_Datatype send_type, void *recv, const int *recv_counts,
                         const int *recv_starts, MPI_Datatype recv_type, MPI_Comm comm)
{
    const int error = __real_MPI_Alltoallv(send, send_counts, send_starts, send_type, recv,
                                           recv_counts, recv_starts, recv_type, comm);
    if (recv_counts[0] && is_chosen_here("mpi"))
        *(unsigned char *)recv ^= 1;
    return error;
}
