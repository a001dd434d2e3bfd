/* A particle swarm fits a cubic to noisy observations. The observations are broadcast once. Each
 * generation is a map of fitness tasks, and each task is an OpenMP loop on its worker's cores.
 *
 *   swarm [--serial] [PARTICLES [GENERATIONS [OBSERVATIONS]]]
 *
 * With --serial it uses neither libgdrt nor threads, and prints the same to the last bit. */
#include <gdrt/gdrt.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIMENSIONS = 4, BLOCKS = 64 };

typedef struct point {
    double at[DIMENSIONS];
} point_t;

typedef struct observation {
    double x, y;
} observation_t;

typedef struct particle {
    point_t velocity, best;
    double best_error;
} particle_t;

typedef struct swarm {
    size_t n_particles, n_generations, n_observations;
    observation_t *observations;
    particle_t *particles;
    point_t *positions;
    double *errors;
    size_t leader;
    unsigned short seed[3];
} swarm_t;

static double cubic(const point_t *point, double x)
{
    return ((point->at[3] * x + point->at[2]) * x + point->at[1]) * x + point->at[0];
}

/* Summed in fixed blocks, so that the result does not depend on the number of threads. */
static double mean_error(const point_t *point, const observation_t *observations, size_t count,
                         bool in_parallel)
{
    double sums[BLOCKS], total = 0;
#pragma omp parallel for if (in_parallel)
    for (size_t block = 0; block < BLOCKS; block++) {
        double sum = 0;
        for (size_t i = count * block / BLOCKS; i < count * (block + 1) / BLOCKS; i++) {
            const double miss = cubic(point, observations[i].x) - observations[i].y;
            sum += miss * miss;
        }
        sums[block] = sum;
    }
    for (size_t block = 0; block < BLOCKS; block++)
        total += sums[block];
    return total / (double)count;
}

static gdrt_status_t fitness(gdrt_task_t *task)
{
    const void *observations;
    size_t size;
    const gdrt_status_t status = gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &observations, &size);
    if (status != GDRT_OK)
        return status;
    const double error =
        mean_error(gdrt_task_args(task), observations, size / sizeof(observation_t), true);
    return gdrt_task_return(task, &error, sizeof error);
}

static void move(swarm_t *swarm)
{
    for (size_t i = 0; i < swarm->n_particles; i++) {
        particle_t *particle = &swarm->particles[i];
        if (swarm->errors[i] < particle->best_error) {
            particle->best = swarm->positions[i];
            particle->best_error = swarm->errors[i];
        }
        if (particle->best_error < swarm->particles[swarm->leader].best_error)
            swarm->leader = i;
    }
    const point_t *goal = &swarm->particles[swarm->leader].best;
    for (size_t i = 0; i < swarm->n_particles; i++) {
        particle_t *particle = &swarm->particles[i];
        for (size_t d = 0; d < DIMENSIONS; d++) {
            double *position = &swarm->positions[i].at[d], *velocity = &particle->velocity.at[d];
            const double own = 1.4 * erand48(swarm->seed), shared = 1.4 * erand48(swarm->seed);
            *velocity = 0.5 * *velocity + own * (particle->best.at[d] - *position) +
                        shared * (goal->at[d] - *position);
            *position += *velocity;
        }
    }
}

static void fly_serially(swarm_t *swarm)
{
    for (size_t generation = 0; generation < swarm->n_generations; generation++) {
        for (size_t i = 0; i < swarm->n_particles; i++)
            swarm->errors[i] =
                mean_error(&swarm->positions[i], swarm->observations, swarm->n_observations, false);
        move(swarm);
    }
}

static bool fly(gdrt_t *rt, swarm_t *swarm, gdrt_future_t **errors)
{
    const size_t count = swarm->n_particles;
    gdrt_future_t *observed =
        gdrt_broadcast(rt, swarm->observations, swarm->n_observations * sizeof(observation_t));
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "fitness", .inputs = &observed, .n_inputs = 1);
    bool ok = true;
    for (size_t generation = 0; ok && generation < swarm->n_generations; generation++) {
        gdrt_map(rt, &desc, swarm->positions, sizeof(point_t), count, errors);
        ok = gdrt_gather(errors, count, swarm->errors, count * sizeof(double)) == GDRT_OK;
        for (size_t i = 0; i < count; i++)
            gdrt_release(errors[i]);
        move(swarm);
    }
    gdrt_release(observed);
    if (!ok)
        fprintf(stderr, "swarm: %s\n", gdrt_last_error());
    return ok;
}

static void populate(swarm_t *swarm)
{
    const point_t truth = {{1, -2, 0.5, 3}};
    for (size_t i = 0; i < swarm->n_observations; i++) {
        const double x = 2 * erand48(swarm->seed) - 1;
        swarm->observations[i] =
            (observation_t){x, cubic(&truth, x) + 0.1 * (erand48(swarm->seed) - 0.5)};
    }
    for (size_t i = 0; i < swarm->n_particles; i++) {
        swarm->particles[i].best_error = INFINITY;
        for (size_t d = 0; d < DIMENSIONS; d++)
            swarm->positions[i].at[d] = 10 * erand48(swarm->seed) - 5;
    }
}

static bool read_sizes(swarm_t *swarm, int argc, char **argv)
{
    size_t *sizes[] = {&swarm->n_particles, &swarm->n_generations, &swarm->n_observations};
    for (int i = 1; i < argc; i++) {
        char *end;
        const long long size = strtoll(argv[i], &end, 10);
        if (i > 3 || *end || size < 1) {
            fprintf(stderr, "usage: swarm [--serial] [PARTICLES [GENERATIONS [OBSERVATIONS]]]\n");
            return false;
        }
        *sizes[i - 1] = (size_t)size;
    }
    return true;
}

/* Serially, if there is no runtime. */
static int drive(gdrt_t *rt, int argc, char **argv)
{
    swarm_t swarm = {.n_particles = 120, .n_generations = 40, .n_observations = 40000, .seed = {1}};
    if (!read_sizes(&swarm, argc, argv))
        return 2;
    swarm.observations = calloc(swarm.n_observations, sizeof(observation_t));
    swarm.particles = calloc(swarm.n_particles, sizeof(particle_t));
    swarm.positions = calloc(swarm.n_particles, sizeof(point_t));
    swarm.errors = calloc(swarm.n_particles, sizeof(double));
    gdrt_future_t **futures = calloc(swarm.n_particles, sizeof(gdrt_future_t *));
    bool ok = swarm.observations && swarm.particles && swarm.positions && swarm.errors && futures;
    if (ok) {
        populate(&swarm);
        if (rt)
            ok = fly(rt, &swarm, futures);
        else
            fly_serially(&swarm);
    } else {
        perror("swarm");
    }
    if (ok) {
        const particle_t *leader = &swarm.particles[swarm.leader];
        printf("y = %.2f %+.2f x %+.2f x^2 %+.2f x^3\nmean squared error %.17g\n",
               leader->best.at[0], leader->best.at[1], leader->best.at[2], leader->best.at[3],
               leader->best_error);
    }
    free(swarm.observations);
    free(swarm.particles);
    free(swarm.positions);
    free(swarm.errors);
    free(futures);
    return !ok;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--serial") == 0)
        return drive(NULL, argc - 1, argv + 1);
    gdrt_register("fitness", fitness);
    return gdrt_main(argc, argv, drive);
}
