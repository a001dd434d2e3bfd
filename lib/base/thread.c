#include "base/thread.h"

#include "base/memory.h"

#include <signal.h>

bool thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *arg,
                  fault_t *fault)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigdelset(&blocked, crashes[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const int error = pthread_create(thread, NULL, body, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return FAIL(fault, GDRT_ERR_SYSTEM, "cannot start thread %s: %s; check `ulimit -u`", name,
                    strerror(error));
    pthread_setname_np(*thread, name);
    return true;
}
