/* CUDA_VISIBLE_DEVICES, read as the driver would on a node that we know only from a file. */
#ifndef GDRT_CLI_PLAN_VISIBLE_H
#define GDRT_CLI_PLAN_VISIBLE_H

#include "cli/plan/remarks.h"
#include "place/place.h"

/* Sets the GPUs of `request` to those that `list` leaves, in its order. Fails if the list is meant
 * to name some and names none, or if the file cannot tell which it names. */
bool visible_choose(const place_inventory_t *node, const char *list, place_request_t *request,
                    remarks_t *warnings, fault_t *fault);

#endif
