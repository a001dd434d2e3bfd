/* Small things that every part of the emulator uses. */
#ifndef EMULATOR_SUPPORT_H
#define EMULATOR_SUPPORT_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Fills memory that a GPU would leave undefined. */
enum { POISON = 0xcd };

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Holds a mutex until the end of the enclosing block. */
#define HOLD(mutex)                                                                                \
    __attribute__((cleanup(hold_end), unused)) pthread_mutex_t *const held = hold_begin(mutex)

static inline pthread_mutex_t *hold_begin(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void hold_end(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* One line on stderr. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These die rather than fail. The caller frees the result. */
void *allocate_zeroed(size_t size);
void *duplicate(const void *bytes, size_t size);
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed address space that costs nothing until it is touched. Replaces what is at `where`, if
 * that is not NULL. */
void *reserve_pages(void *where, size_t size, int protection);

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
