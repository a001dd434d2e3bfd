#include "place/cpus.h"

#include <sched.h>
#include <string.h>

_Static_assert(sizeof(unsigned long) == sizeof(uint64_t), "the kernel's masks have our layout");

bool cpus_read_mask(int pid, place_cpus_t *cpus)
{
    return sched_getaffinity(pid, sizeof cpus->words, (cpu_set_t *)cpus->words) == 0;
}

bool cpus_set_thread_mask(const place_cpus_t *cpus)
{
    return sched_setaffinity(0, sizeof cpus->words, (const cpu_set_t *)cpus->words) == 0;
}

static void end_with_ellipsis(char *text, size_t size)
{
    static const char ellipsis[] = "...";
    if (size >= sizeof ellipsis)
        memcpy(text + size - sizeof ellipsis, ellipsis, sizeof ellipsis);
}

void place_cpus_format(const place_cpus_t *cpus, char *text, size_t size)
{
    if (size == 0)
        return;
    text[0] = '\0';
    size_t used = 0;
    for (unsigned cpu = 0; cpu < PLACE_MAX_CPUS && used < size; cpu++) {
        if (!cpus_has(cpus, cpu))
            continue;
        const unsigned first = cpu;
        while (cpu + 1 < PLACE_MAX_CPUS && cpus_has(cpus, cpu + 1))
            cpu++;
        const char *comma = used ? "," : "";
        if (cpu == first)
            used += (size_t)snprintf(text + used, size - used, "%s%u", comma, first);
        else
            used += (size_t)snprintf(text + used, size - used, "%s%u-%u", comma, first, cpu);
    }
    if (used >= size)
        end_with_ellipsis(text, size);
}
