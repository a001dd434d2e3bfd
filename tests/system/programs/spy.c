/* Preloaded into each rank, it logs calls to MPI, UCX and the kernel, so that tests need not take
 * the runtime's word for how data moves. Each line of $GDRT_TEST_SPY/RANK is "TIME EVENT BYTES". */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <ucp/api/ucp.h>

static int log_file = -1;

__attribute__((constructor)) static void open_log(void)
{
    const char *folder = getenv("GDRT_TEST_SPY");
    const char *rank = getenv(getenv("PMIX_RANK") ? "PMIX_RANK" : "PMI_RANK");
    if (!folder || !rank)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, rank);
    log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static void note(const char *event, size_t bytes)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(log_file, "%ld.%09ld %s %zu\n", (long)now.tv_sec, now.tv_nsec, event, bytes);
}

static ssize_t note_moved(const char *event, ssize_t bytes)
{
    if (bytes > 0)
        note(event, (size_t)bytes);
    return bytes;
}

#define NEXT(function) (__extension__(__typeof__(function) *) dlsym(RTLD_NEXT, #function))

/* A test checks that these are all the MPI functions that libgdrt imports. */
#define WATCH_MPI(name, parameters, arguments)                                                     \
    int name parameters                                                                            \
    {                                                                                              \
        note(#name, 0);                                                                            \
        return P##name arguments;                                                                  \
    }

// clang-format off
WATCH_MPI(MPI_Abort, (MPI_Comm comm, int code), (comm, code))
WATCH_MPI(MPI_Allgather,
          (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
           MPI_Datatype recvtype, MPI_Comm comm),
          (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm))
WATCH_MPI(MPI_Allreduce,
          (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm),
          (sendbuf, recvbuf, count, type, op, comm))
WATCH_MPI(MPI_Bcast, (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
          (buffer, count, type, root, comm))
WATCH_MPI(MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *newcomm),
          (comm, group, tag, newcomm))
WATCH_MPI(MPI_Comm_create_keyval,
          (MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *drop, int *key,
           void *state),
          (copy, drop, key, state))
WATCH_MPI(MPI_Comm_set_attr, (MPI_Comm comm, int key, void *value), (comm, key, value))
WATCH_MPI(MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *newcomm), (comm, newcomm))
WATCH_MPI(MPI_Comm_free, (MPI_Comm *comm), (comm))
WATCH_MPI(MPI_Comm_free_keyval, (int *key), (key))
WATCH_MPI(MPI_Comm_group, (MPI_Comm comm, MPI_Group *group), (comm, group))
WATCH_MPI(MPI_Comm_rank, (MPI_Comm comm, int *rank), (comm, rank))
WATCH_MPI(MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler), (comm, handler))
WATCH_MPI(MPI_Comm_size, (MPI_Comm comm, int *size), (comm, size))
WATCH_MPI(MPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *newcomm),
          (comm, color, key, newcomm))
WATCH_MPI(MPI_Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *newcomm),
          (comm, type, key, info, newcomm))
WATCH_MPI(MPI_Comm_test_inter, (MPI_Comm comm, int *flag), (comm, flag))
WATCH_MPI(MPI_Finalize, (void), ())
WATCH_MPI(MPI_Finalized, (int *flag), (flag))
WATCH_MPI(MPI_Group_free, (MPI_Group *group), (group))
WATCH_MPI(MPI_Group_incl, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup),
          (group, n, ranks, newgroup))
WATCH_MPI(MPI_Iallgather,
          (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
           MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request),
          (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request))
WATCH_MPI(MPI_Iallreduce,
          (const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm, MPI_Request *request),
          (sendbuf, recvbuf, count, type, op, comm, request))
WATCH_MPI(MPI_Ibcast,
          (void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm,
           MPI_Request *request),
          (buffer, count, type, root, comm, request))
WATCH_MPI(MPI_Igather,
          (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
           MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request),
          (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm, request))
WATCH_MPI(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
          (argc, argv, required, provided))
WATCH_MPI(MPI_Initialized, (int *flag), (flag))
WATCH_MPI(MPI_Recv_init,
          (void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
           MPI_Request *request),
          (buffer, count, type, source, tag, comm, request))
WATCH_MPI(MPI_Request_free, (MPI_Request *request), (request))
WATCH_MPI(MPI_Iprobe, (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
          (source, tag, comm, flag, status))
WATCH_MPI(MPI_Is_thread_main, (int *flag), (flag))
WATCH_MPI(MPI_Query_thread, (int *provided), (provided))
WATCH_MPI(MPI_T_cvar_get_index, (const char *name, int *index), (name, index))
WATCH_MPI(MPI_T_finalize, (void), ())
WATCH_MPI(MPI_T_init_thread, (int required, int *provided), (required, provided))
WATCH_MPI(MPI_Test, (MPI_Request *request, int *flag, MPI_Status *status), (request, flag, status))
// clang-format on

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    const int is_rendezvous =
        param->op_attr_mask & UCP_OP_ATTR_FIELD_FLAGS && param->flags & UCP_AM_SEND_FLAG_RNDV;
    note(is_rendezvous ? "rendezvous-send" : "eager-send", count);
    return NEXT(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, param);
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                      size_t count, const ucp_request_param_t *param)
{
    note("rendezvous-receive", count);
    return NEXT(ucp_am_recv_data_nbx)(worker, data_desc, buffer, count, param);
}

/* The arrival of each active message is noted on its way to the handler. */
typedef struct handler {
    ucp_am_recv_callback_t function;
    void *argument;
} handler_t;

static ucs_status_t on_arrival(void *argument, const void *header, size_t header_length, void *data,
                               size_t length, const ucp_am_recv_param_t *param)
{
    const handler_t *handler = argument;
    note("arrival", param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV ? 0 : length);
    return handler->function(handler->argument, header, header_length, data, length, param);
}

ucs_status_t ucp_worker_set_am_recv_handler(ucp_worker_h worker,
                                            const ucp_am_handler_param_t *param)
{
    static handler_t handlers[1024];
    static atomic_size_t n_handlers;
    if (!param->cb)
        return NEXT(ucp_worker_set_am_recv_handler)(worker, param);
    const size_t index = n_handlers++;
    if (index >= sizeof handlers / sizeof *handlers)
        return UCS_ERR_NO_MEMORY;
    handlers[index] = (handler_t){param->cb, param->arg};
    ucp_am_handler_param_t watched = *param;
    watched.field_mask |= UCP_AM_HANDLER_PARAM_FIELD_ARG;
    watched.cb = on_arrival;
    watched.arg = &handlers[index];
    return NEXT(ucp_worker_set_am_recv_handler)(worker, &watched);
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    note("memory-map", params->length);
    return NEXT(ucp_mem_map)(context, params, memh_p);
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh)
{
    note("memory-unmap", 0);
    return NEXT(ucp_mem_unmap)(context, memh);
}

#ifndef MPI_Comm_f2c /* a cast in MPICH */
WATCH_MPI(MPI_Comm_c2f, (MPI_Comm comm), (comm))

MPI_Comm MPI_Comm_f2c(MPI_Fint comm)
{
    note("MPI_Comm_f2c", 0);
    return PMPI_Comm_f2c(comm);
}
#endif

#define WATCH_CMA(name, event)                                                                     \
    ssize_t name(pid_t pid, const struct iovec *local, unsigned long n_local,                      \
                 const struct iovec *remote, unsigned long n_remote, unsigned long flags)          \
    {                                                                                              \
        return note_moved(event, NEXT(name)(pid, local, n_local, remote, n_remote, flags));        \
    }

WATCH_CMA(process_vm_readv, "cma-read")
WATCH_CMA(process_vm_writev, "cma-write")

ssize_t send(int socket, const void *buffer, size_t size, int flags)
{
    return note_moved("socket-send", NEXT(send)(socket, buffer, size, flags));
}

ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    return note_moved("socket-send", NEXT(sendmsg)(socket, message, flags));
}
