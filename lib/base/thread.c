#include "base/thread.h"

#include "base/clock.h"
#include "base/memory.h"

#include <signal.h>
#include <sys/resource.h>

/* For `ulimit -s unlimited`, under which glibc would give a thread only 2 MiB. */
#define UNLIMITED_STACK ((size_t)1 << 30)

static bool create(pthread_t *thread, const pthread_attr_t *attributes, const char *name,
                   void *(*body)(void *), void *arg, fault_t *fault)
{
    const int error = pthread_create(thread, attributes, body, arg);
    if (error)
        return FAIL(fault, GDRT_ERR_SYSTEM,
                    "cannot start thread %s: %s; check `ulimit -u`, `-s` and `-v`", name,
                    strerror(error));
    pthread_setname_np(*thread, name);
    return true;
}

bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                  fault_t *fault)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigdelset(&blocked, crashes[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const bool ok = create(thread, NULL, name, body, arg, fault);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool thread_start_for_tasks(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                            fault_t *fault)
{
    struct rlimit stack, address_space;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur == RLIM_INFINITY &&
        getrlimit(RLIMIT_AS, &address_space) == 0)
        pthread_attr_setstacksize(&attributes,
                                  min_u64(UNLIMITED_STACK, address_space.rlim_cur / 16));
    const bool ok = create(thread, &attributes, name, body, arg, fault);
    pthread_attr_destroy(&attributes);
    return ok;
}

void thread_cond_init(pthread_cond_t *cond)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

bool thread_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, uint64_t deadline)
{
    const struct timespec until = clock_timespec(deadline);
    return pthread_cond_timedwait(cond, mutex, &until) == 0;
}

size_t thread_stack_left(void)
{
    static _Thread_local void *lowest;
    pthread_attr_t attributes;
    if (!lowest && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        size_t size;
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    return lowest ? (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest : SIZE_MAX;
}
