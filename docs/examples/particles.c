/* particles_plain.c with libgdrt inside it. An exchange redistributes the particles, and tasks
 * analyse the snapshots. On as many simulating ranks, it prints the same to the last bit.
 *
 *   mpirun -n 4 particles [PARTICLES [STEPS [WORKERS]]]
 *
 * With no WORKERS, every rank simulates, and runs tasks in a phase at each snapshot. Otherwise the
 * last ranks only run tasks, and the others simulate on while their snapshots are analysed. */
#include "particles.h"

#include <gdrt/mpi.h>
#include <string.h>

typedef struct simulation {
    gdrt_t *rt;
    MPI_Comm comm;
    gdrt_exchange_t *exchange;
    int rank, n_ranks, n_overflows;
    size_t count, capacity;
    particle_t *particles;
    int32_t *owners;
} simulation_t;

/* A copy of the particles, which workers analyse while the simulation goes on. */
typedef struct snapshot {
    int step;
    particle_t *particles;
    gdrt_future_t *summary, *returned; /* NULL unless an analysis is under way */
} snapshot_t;

static void check(gdrt_status_t status)
{
    if (status != GDRT_OK)
        die(gdrt_last_error());
}

static gdrt_status_t analyse(gdrt_task_t *task)
{
    const void *particles;
    size_t size;
    const gdrt_status_t status = gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &particles, &size);
    if (status != GDRT_OK)
        return status;
    const summary_t summary = summarize(particles, size / sizeof(particle_t));
    return gdrt_task_return(task, &summary, sizeof summary);
}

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

static void redistribute(simulation_t *sim)
{
    gdrt_exchange_start_route(
        sim->exchange,
        &GDRT_ROUTE_DESC(.record_size = sizeof(particle_t), .records = sim->particles,
                         .destinations = sim->owners, .n_records = sim->count,
                         .recv = sim->particles, .recv_capacity = sim->capacity));
    uint64_t count;
    const gdrt_status_t status = gdrt_exchange_wait(sim->exchange, GDRT_FOREVER, &count);
    if (status != GDRT_ERR_OVERFLOW)
        check(status);
    sim->count = count;
    if (status == GDRT_ERR_OVERFLOW) {
        /* The exchange has kept what came, so the other ranks need not know. */
        make_room(sim);
        memcpy(sim->particles, gdrt_exchange_items(sim->exchange), count * sizeof(particle_t));
        sim->n_overflows++;
    }
}

/* If this or the publishing has failed, the future does. */
static gdrt_future_t *submit_analysis(gdrt_t *rt, gdrt_future_t *particles)
{
    gdrt_future_t *summary;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "analyse", .inputs = &particles, .n_inputs = 1),
                &summary);
    return summary;
}

static summary_t take_summary(gdrt_future_t *future)
{
    summary_t summary;
    check(gdrt_get_into(future, &summary, sizeof summary, GDRT_MEMORY_HOST, NULL));
    gdrt_release(future);
    return summary;
}

/* The particles stand still in the phase, so tasks can read the simulation's own array. */
static void analyse_in_a_phase(const simulation_t *sim, int step)
{
    check(gdrt_phase_begin(sim->rt));
    gdrt_future_t *published = gdrt_publish(
        sim->rt, sim->particles, sim->count * sizeof(particle_t), GDRT_MEMORY_HOST, NULL);
    gdrt_future_t *summary = submit_analysis(sim->rt, published);
    gdrt_release(published);
    check(gdrt_phase_end(sim->rt)); /* runs the tasks, and gives the array back */
    report(sim->comm, step, take_summary(summary));
}

static void finish_analysis(const simulation_t *sim, snapshot_t *snapshot)
{
    if (!snapshot->summary)
        return;
    report(sim->comm, snapshot->step, take_summary(snapshot->summary));
    check(gdrt_wait(snapshot->returned, GDRT_FOREVER)); /* the copy is ours again */
    gdrt_release(snapshot->returned);
    free(snapshot->particles);
    *snapshot = (snapshot_t){0};
}

static void analyse_in_the_background(const simulation_t *sim, int step, snapshot_t *snapshot)
{
    finish_analysis(sim, snapshot);
    const size_t size = sim->count * sizeof(particle_t);
    snapshot->step = step;
    snapshot->particles = memcpy(renew(NULL, size), sim->particles, size);
    gdrt_future_t *published =
        gdrt_publish(sim->rt, snapshot->particles, size, GDRT_MEMORY_HOST, NULL);
    snapshot->summary = submit_analysis(sim->rt, published);
    snapshot->returned = gdrt_withdraw(published);
}

static void set_up(simulation_t *sim, int n_particles)
{
    MPI_Comm_rank(sim->comm, &sim->rank);
    MPI_Comm_size(sim->comm, &sim->n_ranks);
    check(gdrt_exchange_new(sim->rt, sim->comm, &sim->exchange));
    sim->count = first_count(n_particles, sim->rank, sim->n_ranks);
    make_room(sim);
    for (size_t i = 0; i < sim->count; i++)
        sim->particles[i] = new_particle(i * sim->n_ranks + sim->rank);
}

static void simulate(gdrt_t *rt, MPI_Comm comm, options_t options)
{
    simulation_t sim = {.rt = rt, .comm = comm};
    snapshot_t snapshot = {0};
    set_up(&sim, options.n_particles);
    for (int step = 1; step <= options.n_steps; step++) {
        advance(&sim);
        redistribute(&sim);
        if (step % STEPS_PER_SNAPSHOT != 0)
            continue;
        if (options.n_workers > 0)
            analyse_in_the_background(&sim, step, &snapshot);
        else
            analyse_in_a_phase(&sim, step);
    }
    finish_analysis(&sim, &snapshot);
    report_overflows(comm, sim.n_overflows);
    gdrt_exchange_free(sim.exchange);
    free(sim.particles);
    free(sim.owners);
}

int main(int argc, char **argv)
{
    start_mpi(&argc, &argv);
    const options_t options = read_options(argc, argv);
    int rank, n_ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    const bool simulates = rank < n_ranks - options.n_workers;
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, simulates, rank, &comm);

    gdrt_start_desc_t desc = GDRT_START_DESC(.role = GDRT_ROLE_HYBRID);
    if (options.n_workers > 0)
        desc.role = simulates ? GDRT_ROLE_CLIENT : GDRT_ROLE_WORKER;
    gdrt_t *rt;
    gdrt_register("analyse", analyse);
    check(gdrt_start(MPI_COMM_WORLD, &desc, &rt));
    if (simulates)
        simulate(rt, comm, options);
    check(gdrt_stop(rt)); /* a worker runs its tasks in here */

    MPI_Comm_free(&comm);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
