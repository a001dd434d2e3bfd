/* What Fortran cannot call as it is. */
#include <gdrt/mpi.h>

#include <string.h>

/* MPI aborts on a conversion before its start or after its end. */
static int mpi_is_up(void)
{
    int has_started = 0, has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    return has_started && !has_ended;
}

static MPI_Comm comm_from(MPI_Fint comm)
{
    return mpi_is_up() ? MPI_Comm_f2c(comm) : MPI_COMM_NULL;
}

gdrt_status_t gdrt_start_f(MPI_Fint comm, const gdrt_start_desc_t *desc, gdrt_t **rt)
{
    return gdrt_start(comm_from(comm), desc, rt);
}

MPI_Fint gdrt_task_comm_f(const gdrt_task_t *task)
{
    return mpi_is_up() ? MPI_Comm_c2f(gdrt_task_comm(task)) : -1;
}

gdrt_status_t gdrt_exchange_new_f(gdrt_t *rt, MPI_Fint comm, gdrt_exchange_t **exchange)
{
    return gdrt_exchange_new(rt, comm_from(comm), exchange);
}

gdrt_status_t gdrt_task_fail_text(gdrt_task_t *task, const char *message)
{
    return gdrt_task_fail(task, "%s", message ? message : "no message was given");
}

/* Each compiler has its own CFI_cdesc_t, but the standard fixes these first members. */
size_t gdrt_element_size_f(const void *descriptor)
{
    struct {
        void *base_addr;
        size_t elem_len;
    } head = {0};
    if (descriptor)
        memcpy(&head, descriptor, sizeof head);
    return head.elem_len;
}
