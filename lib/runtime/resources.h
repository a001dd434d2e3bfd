/* Checking the memory and scratch settings against this node. */
#ifndef GDRT_RUNTIME_RESOURCES_H
#define GDRT_RUNTIME_RESOURCES_H

#include "base/settings.h"
#include "store/store.h"

/* Fills in a worker's pool limits. A share of host memory is a share of its part of the node's. */
bool resources_resolve_limits(const settings_t *settings, uint32_t workers_on_node,
                              uint32_t workers_on_gpu, store_config_t *store, fault_t *fault);

/* Fails unless the folder, if one is named, is there and can be written to. */
bool resources_check_scratch(const settings_t *settings, fault_t *fault);

#endif
