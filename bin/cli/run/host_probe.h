#ifndef GDRT_CLI_RUN_HOST_PROBE_H
#define GDRT_CLI_RUN_HOST_PROBE_H

#include <stdbool.h>

/* Whether a node answers at the address of its name, which is usually on the network that the
 * launcher uses, and not on the job's. It may take a few seconds. */
bool host_answers(const char *name);

#endif
