#include "exchange/plain.h"

#include "base/memory.h"

bool plain_make(plain_t *plain, team_t *team, size_t item_size)
{
    const size_t n = team->n_ranks;
    int *arrays = array_new(5 * n, sizeof *arrays);
    if (!arrays)
        return team_complain(team, "rank %u has no memory for MPI's counts", team->rank);
    *plain = (plain_t){.n_ranks = team->n_ranks,
                       .item_size = item_size,
                       .send_counts = arrays,
                       .send_starts = arrays + n,
                       .recv_counts = arrays + 2 * n,
                       .recv_starts = arrays + 3 * n,
                       .cursors = arrays + 4 * n};
    MPI_Type_contiguous((int)item_size, MPI_BYTE, &plain->item);
    MPI_Type_commit(&plain->item);
    return true;
}

void plain_free(plain_t *plain)
{
    if (plain->send_counts)
        MPI_Type_free(&plain->item);
    free(plain->send_counts);
    *plain = (plain_t){0};
}

static void lay_end_to_end(const plain_t *plain, const int *counts, int *starts)
{
    int start = 0;
    for (uint32_t rank = 0; rank < plain->n_ranks; rank++) {
        starts[rank] = start;
        start += counts[rank];
    }
}

void plain_exchange(plain_t *plain, const void *send, void *recv)
{
    MPI_Alltoall(plain->send_counts, 1, MPI_INT, plain->recv_counts, 1, MPI_INT, MPI_COMM_WORLD);
    lay_end_to_end(plain, plain->send_counts, plain->send_starts);
    lay_end_to_end(plain, plain->recv_counts, plain->recv_starts);
    MPI_Alltoallv(send, plain->send_counts, plain->send_starts, plain->item, recv,
                  plain->recv_counts, plain->recv_starts, plain->item, MPI_COMM_WORLD);
}

void plain_count(plain_t *plain, const int32_t *destinations, size_t n_records)
{
    int *restrict counts = plain->send_counts;
    memset(counts, 0, plain->n_ranks * sizeof *counts);
    for (size_t i = 0; i < n_records; i++)
        counts[destinations[i]]++;
}

__attribute__((always_inline)) static inline void pack_sized(int *restrict cursors,
                                                             const char *restrict records,
                                                             const int32_t *restrict destinations,
                                                             size_t n_records,
                                                             char *restrict packed, size_t size)
{
    for (size_t i = 0; i < n_records; i++)
        memcpy(packed + (size_t)cursors[destinations[i]]++ * size, records + i * size, size);
}

/* A program assigns a struct, whose size the compiler knows. So does it here, for the usual ones.
 */
static void pack(plain_t *plain, const void *records, const int32_t *destinations, size_t n_records,
                 void *packed)
{
#define PACK(size) pack_sized(plain->cursors, records, destinations, n_records, packed, size)
#define CASE(size)                                                                                 \
    case size:                                                                                     \
        PACK(size);                                                                                \
        break
    switch (plain->item_size) {
        CASE(1);
        CASE(2);
        CASE(4);
        CASE(8);
        CASE(12);
        CASE(16);
        CASE(24);
        CASE(32);
        CASE(40);
        CASE(48);
        CASE(56);
        CASE(64);
        CASE(96);
        CASE(128);
    default:
        PACK(plain->item_size);
    }
#undef CASE
#undef PACK
}

void plain_route(plain_t *plain, const void *records, const int32_t *destinations, size_t n_records,
                 void *packed, void *recv)
{
    plain_count(plain, destinations, n_records);
    lay_end_to_end(plain, plain->send_counts, plain->cursors);
    pack(plain, records, destinations, n_records, packed);
    plain_exchange(plain, packed, recv);
}
