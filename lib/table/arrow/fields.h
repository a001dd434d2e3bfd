/* Our schemas, from and to Arrow's. */
#ifndef GDRT_TABLE_ARROW_FIELDS_H
#define GDRT_TABLE_ARROW_FIELDS_H

#include "table/schema.h"

#include <gdrt/arrow_abi.h>

/* Checks all that an import of its arrays relies on. `given` may be NULL. */
schema_t *arrow_schema_import(const struct ArrowSchema *given, fault_t *fault);

/* `out` is written only on success. */
bool arrow_schema_export(const schema_t *schema, struct ArrowSchema *out, fault_t *fault);

#endif
