/* A worker's budgets, from the settings and from what the node has; and the scratch folder. */
#ifndef GDRT_RUNTIME_RESOURCES_H
#define GDRT_RUNTIME_RESOURCES_H

#include "base/settings.h"
#include "runtime/ceilings.h"

typedef struct budget {
    uint64_t bytes; /* 0 for none */
    bool is_given;  /* by a setting */
    char origin[sizeof(share_t) + 80];
} budget_t;

typedef struct host_supply {
    share_t share;
    uint64_t node_bytes;
    uint64_t own_bytes; /* that the process has taken so far */
} host_supply_t;

typedef struct device_supply {
    uint64_t free_bytes, total_bytes;
    uint32_t n_workers; /* on the card */
} device_supply_t;

/* `wish` is the setting. */
bool resources_budget_host(amount_t wish, const host_supply_t *supply, budget_t *budget,
                           fault_t *fault);
bool resources_budget_device(amount_t wish, const device_supply_t *supply, budget_t *budget,
                             fault_t *fault);
/* "" unless the host's budget is above the rank's share. */
void resources_warn_of_excess(const budget_t *host, const share_t *share,
                              char warning[FAULT_TEXT_MAX]);

/* Fails unless the folder, if one is named, is there and can be written to. */
bool resources_check_scratch(const settings_t *settings, fault_t *fault);

#endif
