/* Preloaded into a rank, it spoils what that rank reads by CMA, as GDRT_TEST_CMA says: "damage"
 * flips bits, "forbid" refuses, "hang" never returns from a large read, and "die" exits there. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LARGE = 4096, STRIDE = 512 };

static bool is_asked(const char *fault)
{
    const char *asked = getenv("GDRT_TEST_CMA");
    return asked && strcmp(asked, fault) == 0;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long n_local,
                         const struct iovec *remote, unsigned long n_remote, unsigned long flags)
{
    if (is_asked("forbid")) {
        errno = EPERM;
        return -1;
    }
    const ssize_t size =
        syscall(SYS_process_vm_readv, pid, local, n_local, remote, n_remote, flags);
    if (size < LARGE)
        return size;
    if (is_asked("die"))
        _exit(EXIT_FAILURE);
    while (is_asked("hang"))
        pause();
    for (size_t at = LARGE / 2; is_asked("damage") && at < local->iov_len; at += STRIDE)
        ((char *)local->iov_base)[at] ^= 1;
    return size;
}
