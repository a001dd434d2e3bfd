/* An MPI+OpenMP particle code before it adopts libgdrt. It redistributes its particles at every
 * step, and stops to analyse a snapshot at every fourth. Compare it with particles.c.
 *
 *   mpirun -n 4 particles_plain [PARTICLES [STEPS]] */
#include "particles.h"

typedef struct simulation {
    MPI_Comm comm;
    MPI_Datatype particle_type;
    int rank, n_ranks, n_overflows;
    size_t count, capacity;
    particle_t *particles, *packed;
    int32_t *owners;
    int *send_counts, *send_offsets, *recv_counts, *recv_offsets;
} simulation_t;

static void make_room(simulation_t *sim)
{
    sim->capacity = capacity_for(sim->count);
    sim->particles = renew(sim->particles, sim->capacity * sizeof *sim->particles);
    sim->owners = renew(sim->owners, sim->capacity * sizeof *sim->owners);
}

static void advance(simulation_t *sim)
{
#pragma omp parallel for
    for (size_t i = 0; i < sim->count; i++)
        sim->owners[i] = push(&sim->particles[i], sim->n_ranks);
}

/* Returns the total. */
static size_t lay_end_to_end(const int *counts, int *offsets, int n_ranks)
{
    int total = 0;
    for (int rank = 0; rank < n_ranks; rank++) {
        offsets[rank] = total;
        total += counts[rank];
    }
    return (size_t)total;
}

static void pack(simulation_t *sim)
{
    for (int rank = 0; rank < sim->n_ranks; rank++)
        sim->send_counts[rank] = 0;
    for (size_t i = 0; i < sim->count; i++)
        sim->send_counts[sim->owners[i]]++;
    lay_end_to_end(sim->send_counts, sim->send_offsets, sim->n_ranks);
    for (size_t i = 0; i < sim->count; i++)
        sim->packed[sim->send_offsets[sim->owners[i]]++] = sim->particles[i];
    lay_end_to_end(sim->send_counts, sim->send_offsets, sim->n_ranks);
}

static void redistribute(simulation_t *sim)
{
    pack(sim);
    MPI_Alltoall(sim->send_counts, 1, MPI_INT, sim->recv_counts, 1, MPI_INT, sim->comm);
    sim->count = lay_end_to_end(sim->recv_counts, sim->recv_offsets, sim->n_ranks);
    const bool overflows = sim->count > sim->capacity;
    if (overflows)
        make_room(sim);
    MPI_Alltoallv(sim->packed, sim->send_counts, sim->send_offsets, sim->particle_type,
                  sim->particles, sim->recv_counts, sim->recv_offsets, sim->particle_type,
                  sim->comm);
    if (overflows) {
        sim->packed = renew(sim->packed, sim->capacity * sizeof *sim->packed);
        sim->n_overflows++;
    }
}

static void set_up(simulation_t *sim, int n_particles)
{
    MPI_Comm_rank(sim->comm, &sim->rank);
    MPI_Comm_size(sim->comm, &sim->n_ranks);
    MPI_Type_contiguous(sizeof(particle_t), MPI_BYTE, &sim->particle_type);
    MPI_Type_commit(&sim->particle_type);
    sim->send_counts = renew(NULL, 4 * sizeof(int) * sim->n_ranks);
    sim->send_offsets = sim->send_counts + sim->n_ranks;
    sim->recv_counts = sim->send_offsets + sim->n_ranks;
    sim->recv_offsets = sim->recv_counts + sim->n_ranks;
    sim->count = first_count(n_particles, sim->rank, sim->n_ranks);
    make_room(sim);
    sim->packed = renew(NULL, sim->capacity * sizeof *sim->packed);
    for (size_t i = 0; i < sim->count; i++)
        sim->particles[i] = new_particle(i * sim->n_ranks + sim->rank);
}

static void simulate(MPI_Comm comm, options_t options)
{
    simulation_t sim = {.comm = comm};
    set_up(&sim, options.n_particles);
    for (int step = 1; step <= options.n_steps; step++) {
        advance(&sim);
        redistribute(&sim);
        if (step % STEPS_PER_SNAPSHOT == 0)
            report(comm, step, summarize(sim.particles, sim.count));
    }
    report_overflows(comm, sim.n_overflows);
    MPI_Type_free(&sim.particle_type);
    free(sim.particles);
    free(sim.packed);
    free(sim.owners);
    free(sim.send_counts);
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    const options_t options = read_options(argc, argv);
    if (options.n_workers > 0)
        die("the plain version has no workers");
    simulate(MPI_COMM_WORLD, options);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
