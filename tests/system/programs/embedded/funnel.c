/* Holds libgdrt to MPI_THREAD_FUNNELED, by standing in front of the MPI functions with which it
 * makes and frees communicators, agrees and waits. */
#include "ranks.h"

static void assert_may_call_mpi(void)
{
    int is_main;
    PMPI_Is_thread_main(&is_main);
    assert_true(is_main);
}

#define FUNNELLED(name, parameters, ...)                                                           \
    __attribute__((visibility("default"))) int MPI_##name parameters                               \
    {                                                                                              \
        assert_may_call_mpi();                                                                     \
        return PMPI_##name(__VA_ARGS__);                                                           \
    }

FUNNELLED(Comm_free, (MPI_Comm * comm), comm)
FUNNELLED(Comm_group, (MPI_Comm comm, MPI_Group *group), comm, group)
FUNNELLED(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made), comm, colour, key, made)
FUNNELLED(Allreduce,
          (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm), in,
          out, count, type, op, comm)
FUNNELLED(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), comm, group,
          tag, made)
FUNNELLED(Test, (MPI_Request * request, int *is_done, MPI_Status *status), request, is_done, status)
FUNNELLED(Iprobe, (int source, int tag, MPI_Comm comm, int *has_come, MPI_Status *status), source,
          tag, comm, has_come, status)
