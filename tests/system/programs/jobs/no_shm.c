/* Preloaded into a rank, it makes the call that GDRT_TEST_REFUSE names fail: shmget or shmat. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_refused(const char *call)
{
    const char *refused = getenv("GDRT_TEST_REFUSE");
    return refused && strcmp(refused, call) == 0;
}

static long fail_with(int error)
{
    errno = error;
    return -1;
}

int shmget(key_t key, size_t size, int flags)
{
    return (int)(is_refused("shmget") ? fail_with(ENOSPC) : syscall(SYS_shmget, key, size, flags));
}

void *shmat(int id, const void *address, int flags)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel returns the address as a number */
    return (void *)(is_refused("shmat") ? fail_with(EACCES)
                                        : syscall(SYS_shmat, id, address, flags));
}
