/* What test programs need besides libgdrt: time, their rank, and flags that all ranks can see. */
#ifndef GDRT_TESTS_SYSTEM_PROCESS_H
#define GDRT_TESTS_SYSTEM_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* How long to wait for something that is bound to happen. */
#define PATIENCE_SECONDS 60.0

/* On a clock that all ranks of a test share. */
double seconds_now(void);
void sleep_seconds(double seconds);

/* As the launcher tells it, so that it is known before gdrt_main; 0 if there is no launcher. */
int own_rank(void);

/* Zeroed. Aborts when out of memory. */
void *allocate(size_t count, size_t size);

/* Flags are files in $GDRT_TEST_FLAGS, so they order events without any help from the runtime. */
void flag_raise(const char *name);
bool flag_is_up(const char *name);
/* False if the flag is not raised within PATIENCE_SECONDS. */
bool flag_await(const char *name);

/* Writes one line to stdout at once, so that it is whole and survives a crash. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

#endif
