/* Preloaded into each rank, it logs calls to MPI, UCX and the kernel, so that tests need not take
 * the runtime's word for how data moves. Each line of $GDRT_TEST_SPY/RANK is "TIME EVENT BYTES". */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <ucp/api/ucp.h>

static int log_file = -1;

__attribute__((constructor)) static void open_log(void)
{
    const char *folder = getenv("GDRT_TEST_SPY"), *rank = getenv("PMIX_RANK");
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
WATCH_MPI(MPI_Comm_create_keyval,
          (MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *drop, int *key,
           void *state),
          (copy, drop, key, state))
WATCH_MPI(MPI_Comm_set_attr, (MPI_Comm comm, int key, void *value), (comm, key, value))
WATCH_MPI(MPI_Comm_dup, (MPI_Comm comm, MPI_Comm *newcomm), (comm, newcomm))
WATCH_MPI(MPI_Comm_free, (MPI_Comm *comm), (comm))
WATCH_MPI(MPI_Comm_rank, (MPI_Comm comm, int *rank), (comm, rank))
WATCH_MPI(MPI_Comm_set_errhandler, (MPI_Comm comm, MPI_Errhandler handler), (comm, handler))
WATCH_MPI(MPI_Comm_size, (MPI_Comm comm, int *size), (comm, size))
WATCH_MPI(MPI_Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *newcomm),
          (comm, type, key, info, newcomm))
WATCH_MPI(MPI_Finalize, (void), ())
WATCH_MPI(MPI_Finalized, (int *flag), (flag))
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
WATCH_MPI(MPI_Init_thread, (int *argc, char ***argv, int required, int *provided),
          (argc, argv, required, provided))
WATCH_MPI(MPI_Initialized, (int *flag), (flag))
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
