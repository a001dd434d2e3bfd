/* Shared libraries of kinds. They bind to the copy of libgdrt inside this program. */
#ifndef GDRT_CLI_CLUSTER_LIBRARIES_H
#define GDRT_CLI_CLUSTER_LIBRARIES_H

#include "terminal/flags.h"

#include "base/fault.h"

/* Loads each and has it register its kinds. With none, it loads gdrt-bench's, if they are there. */
bool libraries_load(const flag_list_t *names, fault_t *fault);

#endif
