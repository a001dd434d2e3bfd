/* From the interface that a user names to the devices that UCX knows. */
#ifndef GDRT_NET_INTERFACES_H
#define GDRT_NET_INTERFACES_H

#include "base/fault.h"

enum { INTERFACES_TEXT_MAX = 512 };

/* `sysfs` is "/sys/class", except in tests. */

/* Turns GDRT_INTERFACE's names into a value for UCX_NET_DEVICES. An interface on an RDMA card, such
 * as ib0, brings that card along. Fails with the valid choices if one is missing or down. */
bool interfaces_resolve(const char *sysfs, const char *names, char devices[INTERFACES_TEXT_MAX],
                        fault_t *fault);

/* Fails if the user's UCX_NET_DEVICES names nothing that exists; UCX itself would only warn. */
bool interfaces_check_ucx_list(const char *sysfs, const char *list, fault_t *fault);

#endif
