/* What the three versions of the particle code share. None of it knows of libgdrt.
 *
 * Particles fall through a well in a periodic box, so they bunch and spread again. Each rank owns
 * a slab of the box. The arithmetic is in integers: any thread count, or a GPU, gives the same. */
#ifndef PARTICLES_H
#define PARTICLES_H

#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __CUDACC__
#define PHYSICS __host__ __device__ static inline
#else
#define PHYSICS static inline
#endif

enum { STEPS_PER_SNAPSHOT = 4 };

typedef struct particle {
    uint64_t id;
    uint32_t position[3]; /* the box is 2^32 wide */
    int32_t velocity[3];
} particle_t;

typedef struct summary {
    unsigned long long count, energy, checksum;
} summary_t;

PHYSICS uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

PHYSICS particle_t new_particle(uint64_t id)
{
    particle_t particle;
    particle.id = id;
    for (int axis = 0; axis < 3; axis++) {
        const uint64_t bits = mix(3 * id + axis + 1);
        particle.position[axis] = (uint32_t)bits;
        particle.velocity[axis] = (int32_t)(bits >> 32) / 64;
    }
    return particle;
}

/* Moves a particle by one step, and returns the rank that owns it now. */
PHYSICS int32_t push(particle_t *particle, int n_ranks)
{
    const uint32_t well = 0x60000000;
    for (int axis = 0; axis < 3; axis++) {
        particle->velocity[axis] += (int32_t)(well - particle->position[axis]) / 64;
        particle->position[axis] += (uint32_t)particle->velocity[axis];
    }
    return (int32_t)((uint64_t)particle->position[0] * n_ranks >> 32);
}

PHYSICS uint64_t energy_of(const particle_t *particle)
{
    uint64_t energy = 0;
    for (int axis = 0; axis < 3; axis++)
        energy += (uint64_t)((int64_t)particle->velocity[axis] * particle->velocity[axis]) >> 32;
    return energy;
}

/* Of every bit of a particle, and of its place in the array. */
PHYSICS uint64_t checksum_of(const particle_t *particle, uint64_t index)
{
    uint64_t sum = mix(mix(index) + particle->id);
    for (int axis = 0; axis < 3; axis++)
        sum = mix(mix(sum + particle->position[axis]) + (uint32_t)particle->velocity[axis]);
    return sum;
}

#ifndef __CUDACC__
static inline summary_t summarize(const particle_t *particles, size_t count)
{
    uint64_t energy = 0, checksum = 0;
#pragma omp parallel for reduction(+ : energy, checksum)
    for (size_t i = 0; i < count; i++) {
        energy += energy_of(&particles[i]);
        checksum += checksum_of(&particles[i], i);
    }
    return (summary_t){count, energy, checksum};
}
#endif

/* Collective. Prints the ranks' summaries of one snapshot as a line. */
static inline void report(MPI_Comm comm, int step, summary_t own)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    unsigned long long parts[] = {own.count, own.energy, mix(own.checksum + rank)}, sums[3], most;
    MPI_Reduce(parts, sums, 3, MPI_UNSIGNED_LONG_LONG, MPI_SUM, 0, comm);
    MPI_Reduce(&own.count, &most, 1, MPI_UNSIGNED_LONG_LONG, MPI_MAX, 0, comm);
    if (rank == 0)
        printf("snapshot step=%d particles=%llu fullest_rank=%llu energy=%llu checksum=%llu\n",
               step, sums[0], most, sums[1], sums[2]);
}

/* Collective. Prints how often the ranks' arrays were too small for the particles that came. */
static inline void report_overflows(MPI_Comm comm, int own)
{
    int rank, sum;
    MPI_Comm_rank(comm, &rank);
    MPI_Reduce(&own, &sum, 1, MPI_INT, MPI_SUM, 0, comm);
    if (rank == 0)
        printf("end overflows=%d\n", sum);
}

/* Particles are first dealt in turn, wherever they are. The first step takes them home. */
static inline size_t first_count(int n_particles, int rank, int n_ranks)
{
    return (size_t)(n_particles / n_ranks) + (rank < n_particles % n_ranks);
}

static inline size_t capacity_for(size_t count)
{
    return count + count / 4 + 1;
}

/* The other ranks would wait for this one in their next collective call, so it ends them all. */
__attribute__((noreturn)) static inline void die(const char *message)
{
    fprintf(stderr, "particles: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

/* Frees a block, and gives another in its place. The contents are not kept. */
static inline void *renew(void *block, size_t size)
{
    free(block);
    block = malloc(size ? size : 1);
    if (!block)
        die("out of memory");
    return block;
}

typedef struct options {
    int n_particles, n_steps, n_workers;
} options_t;

static inline options_t read_options(int argc, char **argv)
{
    options_t options = {100000, 40, 0};
    int *values[] = {&options.n_particles, &options.n_steps, &options.n_workers}, n_ranks;
    for (int i = 1; i < argc; i++) {
        char *end;
        const long value = strtol(argv[i], &end, 10);
        if (i > 3 || end == argv[i] || *end || value < 0 || value > INT_MAX)
            die("the arguments are [PARTICLES [STEPS [WORKERS]]]");
        *values[i - 1] = (int)value;
    }
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    if (options.n_workers >= n_ranks)
        die("WORKERS leaves no rank to simulate");
    return options;
}

static inline void start_mpi(int *argc, char ***argv)
{
    int provided;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    if (provided < MPI_THREAD_FUNNELED)
        die("this MPI does not allow threads");
}

#endif
