/* Monotonic time, in nanoseconds. */
#ifndef GDRT_BASE_CLOCK_H
#define GDRT_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

/* A negative timeout, or one of over 30 years, never runs out. NaN does at once. */
static inline uint64_t clock_deadline(double timeout_seconds)
{
    if (timeout_seconds < 0 || timeout_seconds >= 1e9)
        return NEVER;
    return clock_now() + (timeout_seconds > 0 ? (uint64_t)(timeout_seconds * 1e9) : 0);
}

#endif
