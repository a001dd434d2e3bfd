#include "base/descriptors.h"

#include "base/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

enum {
    FOR_ANY_JOB = 256, /* MPI's, UCX's and CUDA's own, with some left for tasks */
    FOR_EACH_PEER = 6, /* two rails and MPI, while both ends connect at once */
};

static rlim_t original, raised; /* the latter is 0 while the limit is not ours */

static struct rlimit read_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
}

/* From the top, since the lowest free number is always taken first. */
bool descriptors_have_room(uint64_t count)
{
    for (uint64_t left = min_u64(read_limit().rlim_cur, INT_MAX); count && left >= count; left--)
        count -= fcntl((int)left - 1, F_GETFD) < 0;
    return !count;
}

bool descriptors_explain(fault_t *fault, const char *too_low_for)
{
    const struct rlimit limit = read_limit();
    return FAIL(
        fault, GDRT_ERR_SYSTEM, "`ulimit -n` is %zu, which is too few open files for %s; %s",
        (size_t)limit.rlim_cur, too_low_for,
        limit.rlim_cur < limit.rlim_max ? "put `ulimit -n $(ulimit -Hn)` before the launch line"
                                        : "raise it, or ask the site to raise the hard limit");
}

/* No further than is needed, since select() cannot take numbers from 1,024 on. */
void descriptors_make_room(uint64_t n_ranks)
{
    const uint64_t wanted = FOR_ANY_JOB + FOR_EACH_PEER * n_ranks;
    struct rlimit limit = read_limit();
    if (limit.rlim_cur >= limit.rlim_max || descriptors_have_room(wanted))
        return;
    const rlim_t before = limit.rlim_cur == raised ? original : limit.rlim_cur;
    limit.rlim_cur = max_u64(limit.rlim_cur, min_u64(before + wanted, limit.rlim_max));
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0) {
        original = before;
        raised = limit.rlim_cur;
    }
}

void descriptors_restore(void)
{
    struct rlimit limit = read_limit();
    if (raised && limit.rlim_cur == raised) {
        limit.rlim_cur = original;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    raised = 0;
}
