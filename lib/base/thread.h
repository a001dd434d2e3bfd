/* Starting the library's own threads. */
#ifndef GDRT_BASE_THREAD_H
#define GDRT_BASE_THREAD_H

#include "base/fault.h"

#include <pthread.h>
#include <stdint.h>

/* The thread blocks asynchronous signals, which leaves them to the application's threads. */
bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                  fault_t *fault);
/* For the application's code: the thread has the caller's signal mask, and a main thread's stack.
 */
bool thread_start_for_tasks(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                            fault_t *fault);

/* For a condition whose deadlines are by clock_now. The wait is false once that has passed. */
void thread_cond_init(pthread_cond_t *cond);
bool thread_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline);

/* How much of the calling thread's stack is unused; SIZE_MAX if that cannot be told. */
size_t thread_stack_left(void);

#endif
