/* A frame as an Arrow record batch, in place. */
#ifndef GDRT_TABLE_ARROW_LEND_H
#define GDRT_TABLE_ARROW_LEND_H

#include "table/inputs.h"

#include <gdrt/arrow_abi.h>

/* Takes its own reference to the object, whose data is ready, and is where `on_device` says unless
 * it is empty. `fields` may be NULL. The results are written only on success. */
bool arrow_lend(store_t *store, const opened_t *rows, bool on_device, struct ArrowSchema *fields,
                struct ArrowDeviceArray *out, fault_t *fault);

#endif
