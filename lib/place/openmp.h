/* The application's OpenMP, if it has one. That is its dependency and not ours, so the functions
 * are looked up at run time. */
#ifndef GDRT_PLACE_OPENMP_H
#define GDRT_PLACE_OPENMP_H

#include "place/place.h"

/* libgomp cuts the launcher's mask into places, and binds the main thread to the first of them
 * before main. Widens that thread's `mask` to what the rank was given. True if OpenMP binds. */
bool openmp_undo_narrowing(place_cpus_t *mask);

typedef struct openmp_team {
    uint32_t threads;
    int (*get_threads)(void); /* these are NULL without OpenMP */
    void (*set_threads)(int threads);
    int (*is_in_region)(void);
    int previous_threads;
} openmp_team_t;

/* Changes nothing. `threads` is OMP_NUM_THREADS, or else `cores`. */
openmp_team_t openmp_find_team(uint32_t cores);
/* Gives the calling thread's parallel regions `cores` threads, with its CPU mask. The user's
 * OMP_NUM_THREADS and OpenMP's own places win. */
openmp_team_t openmp_take_team(uint32_t cores);
/* On the same thread, once it has its old mask again. */
void openmp_restore_team(const openmp_team_t *team);

#endif
