#include "harness/resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t status_bytes(const char *label)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    uint64_t kibibytes = 0;
    for (char line[256]; !kibibytes && fgets(line, sizeof line, status);)
        if (strncmp(line, label, strlen(label)) == 0)
            kibibytes = strtoull(line + strlen(label), NULL, 10);
    fclose(status);
    return kibibytes * 1024;
}

uint64_t resident_bytes(void)
{
    return status_bytes("VmRSS:");
}

/* getrusage would also count what the launcher held when it forked this process. */
uint64_t resident_peak_bytes(void)
{
    return status_bytes("VmHWM:");
}
