/* A particle swarm fits a cubic to noisy observations. The observations are broadcast once. Each
 * generation is a map of fitness tasks, and each task is an OpenMP loop on its worker's cores.
 *
 *   swarm [--serial] [PARTICLES [GENERATIONS [OBSERVATIONS]]]
 *
 * With --serial it uses neither libgdrt nor threads, and prints the same to the last bit.
 * With GDRT_CHECKPOINT_DIR, a run that was cut short goes on where it stopped. To see that, name a
 * file in SWARM_TALLY: each task that runs adds a line to it. */
#include <gdrt/gdrt.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DIMENSIONS = 4, BLOCKS = 64 };
enum { VERSION = 1 }; /* raise it when the arithmetic changes, so that nothing saved is used */

typedef struct point {
    double at[DIMENSIONS];
} point_t;

typedef struct observation {
    double x, y;
} observation_t;

typedef struct particle {
    point_t position, velocity, best;
    double best_error;
} particle_t;

/* All that one generation hands to the next. */
typedef struct flock {
    size_t generation, leader;
    unsigned short seed[3];
    particle_t particles[];
} flock_t;

typedef struct swarm {
    size_t n_particles, n_generations, n_observations;
    observation_t *observations;
    flock_t *flock;
    size_t flock_size;
    point_t *positions;
    double *errors;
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

static void tally(uint32_t particle, const point_t *point)
{
    const char *path = getenv("SWARM_TALLY");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) {
        fprintf(file, "%u %a %a %a %a\n", particle, point->at[0], point->at[1], point->at[2],
                point->at[3]);
        fclose(file);
    }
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
    tally(gdrt_task_index(task), gdrt_task_args(task));
    return gdrt_task_return(task, &error, sizeof error);
}

static void move(swarm_t *swarm)
{
    flock_t *flock = swarm->flock;
    for (size_t i = 0; i < swarm->n_particles; i++) {
        particle_t *particle = &flock->particles[i];
        if (swarm->errors[i] < particle->best_error) {
            particle->best = particle->position;
            particle->best_error = swarm->errors[i];
        }
        if (particle->best_error < flock->particles[flock->leader].best_error)
            flock->leader = i;
    }
    const point_t *goal = &flock->particles[flock->leader].best;
    for (size_t i = 0; i < swarm->n_particles; i++) {
        particle_t *particle = &flock->particles[i];
        for (size_t d = 0; d < DIMENSIONS; d++) {
            double *position = &particle->position.at[d], *velocity = &particle->velocity.at[d];
            const double own = 1.4 * erand48(flock->seed), shared = 1.4 * erand48(flock->seed);
            *velocity = 0.5 * *velocity + own * (particle->best.at[d] - *position) +
                        shared * (goal->at[d] - *position);
            *position += *velocity;
        }
    }
    flock->generation++;
}

static void fly_serially(swarm_t *swarm)
{
    while (swarm->flock->generation < swarm->n_generations) {
        for (size_t i = 0; i < swarm->n_particles; i++)
            swarm->errors[i] = mean_error(&swarm->flock->particles[i].position, swarm->observations,
                                          swarm->n_observations, false);
        move(swarm);
    }
}

/* GDRT_SAVE keeps each error as it arrives, so a rerun repeats only the tasks that were running. */
static bool judge(gdrt_t *rt, swarm_t *swarm, gdrt_future_t *observed, gdrt_future_t **errors)
{
    const size_t count = swarm->n_particles;
    for (size_t i = 0; i < count; i++)
        swarm->positions[i] = swarm->flock->particles[i].position;
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = "fitness", .inputs = &observed, .n_inputs = 1, .flags = GDRT_SAVE);
    gdrt_map(rt, &desc, swarm->positions, sizeof(point_t), count, errors);
    const bool ok = gdrt_gather(errors, count, swarm->errors, count * sizeof(double)) == GDRT_OK;
    gdrt_release_all(errors, count);
    return ok;
}

/* The saved flock spares a rerun the earlier generations. Its name has the version and the
 * sizes, so that a run with others starts afresh. */
static bool fly(gdrt_t *rt, swarm_t *swarm, gdrt_future_t **errors)
{
    char name[128];
    snprintf(name, sizeof name, "flock %d %zu %zu %zu", VERSION, swarm->n_particles,
             swarm->n_generations, swarm->n_observations);
    size_t found;
    bool ok = gdrt_load_state(rt, name, swarm->flock, swarm->flock_size, &found) == GDRT_OK;
    gdrt_future_t *observed =
        gdrt_broadcast(rt, swarm->observations, swarm->n_observations * sizeof(observation_t));
    while (ok && swarm->flock->generation < swarm->n_generations) {
        ok = judge(rt, swarm, observed, errors);
        if (ok) {
            move(swarm);
            gdrt_save_state(rt, name, swarm->flock, swarm->flock_size); /* it warns if it fails */
        }
    }
    gdrt_release(observed);
    if (!ok)
        fprintf(stderr, "swarm: %s\n", gdrt_last_error());
    return ok;
}

static void populate(swarm_t *swarm)
{
    const point_t truth = {{1, -2, 0.5, 3}};
    flock_t *flock = swarm->flock;
    flock->seed[0] = 1;
    for (size_t i = 0; i < swarm->n_observations; i++) {
        const double x = 2 * erand48(flock->seed) - 1;
        swarm->observations[i] =
            (observation_t){x, cubic(&truth, x) + 0.1 * (erand48(flock->seed) - 0.5)};
    }
    for (size_t i = 0; i < swarm->n_particles; i++) {
        flock->particles[i].best_error = INFINITY;
        for (size_t d = 0; d < DIMENSIONS; d++)
            flock->particles[i].position.at[d] = 10 * erand48(flock->seed) - 5;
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
    swarm_t swarm = {.n_particles = 120, .n_generations = 40, .n_observations = 40000};
    if (!read_sizes(&swarm, argc, argv))
        return 2;
    swarm.observations = calloc(swarm.n_observations, sizeof(observation_t));
    swarm.flock_size = sizeof(flock_t) + swarm.n_particles * sizeof(particle_t);
    swarm.flock = calloc(1, swarm.flock_size);
    swarm.positions = calloc(swarm.n_particles, sizeof(point_t));
    swarm.errors = calloc(swarm.n_particles, sizeof(double));
    gdrt_future_t **futures = calloc(swarm.n_particles, sizeof(gdrt_future_t *));
    bool ok = swarm.observations && swarm.flock && swarm.positions && swarm.errors && futures;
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
        const particle_t *leader = &swarm.flock->particles[swarm.flock->leader];
        printf("y = %.2f %+.2f x %+.2f x^2 %+.2f x^3\nmean squared error %.17g\n",
               leader->best.at[0], leader->best.at[1], leader->best.at[2], leader->best.at[3],
               leader->best_error);
    }
    free(swarm.observations);
    free(swarm.flock);
    free(swarm.positions);
    free(swarm.errors);
    free(futures);
    return !ok;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--serial") == 0)
        return drive(NULL, argc - 1, argv + 1);
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "fitness", .host = fitness, .version = VERSION));
    return gdrt_main(argc, argv, drive);
}
