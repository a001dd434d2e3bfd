/* Operations on sets of CPUs and of NUMA nodes. They are plain values, so that planning allocates
 * none. */
#ifndef GDRT_PLACE_CPUS_H
#define GDRT_PLACE_CPUS_H

#include "place/place.h"

enum { PLACE_CPU_WORDS = PLACE_MAX_CPUS / 64 };

static inline bool cpus_has(const place_cpus_t *cpus, unsigned cpu)
{
    return (cpus->words[cpu / 64] >> (cpu % 64)) & 1;
}

static inline void cpus_add(place_cpus_t *cpus, unsigned cpu)
{
    cpus->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline void cpus_add_all(place_cpus_t *cpus, const place_cpus_t *more)
{
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        cpus->words[i] |= more->words[i];
}

static inline void cpus_remove_all(place_cpus_t *cpus, const place_cpus_t *unwanted)
{
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        cpus->words[i] &= ~unwanted->words[i];
}

static inline place_cpus_t cpus_common(const place_cpus_t *a, const place_cpus_t *b)
{
    place_cpus_t common;
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        common.words[i] = a->words[i] & b->words[i];
    return common;
}

static inline bool cpus_overlap(const place_cpus_t *a, const place_cpus_t *b)
{
    uint64_t common = 0;
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        common |= a->words[i] & b->words[i];
    return common != 0;
}

static inline bool cpus_within(const place_cpus_t *part, const place_cpus_t *whole)
{
    uint64_t outside = 0;
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        outside |= part->words[i] & ~whole->words[i];
    return outside == 0;
}

static inline bool cpus_equal(const place_cpus_t *a, const place_cpus_t *b)
{
    return cpus_within(a, b) && cpus_within(b, a);
}

static inline unsigned cpus_count(const place_cpus_t *cpus)
{
    unsigned count = 0;
    for (unsigned i = 0; i < PLACE_CPU_WORDS; i++)
        count += (unsigned)__builtin_popcountll(cpus->words[i]);
    return count;
}

static inline bool numa_has(const place_numa_t *numa, unsigned node)
{
    return (numa->words[node / 64] >> (node % 64)) & 1;
}

static inline void numa_add(place_numa_t *numa, unsigned node)
{
    numa->words[node / 64] |= UINT64_C(1) << (node % 64);
}

static inline unsigned numa_count(const place_numa_t *numa)
{
    unsigned count = 0;
    for (unsigned i = 0; i < PLACE_MAX_NUMA / 64; i++)
        count += (unsigned)__builtin_popcountll(numa->words[i]);
    return count;
}

/* The mask of a process, or of the calling thread if `pid` is 0. Both set errno on failure. */
bool cpus_read_mask(int pid, place_cpus_t *cpus);
bool cpus_set_thread_mask(const place_cpus_t *cpus);

#endif
