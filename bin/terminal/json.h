/* Reports as one JSON object on stdout. */
#ifndef GDRT_TERMINAL_JSON_H
#define GDRT_TERMINAL_JSON_H

#include "base/json.h"

#include <stdbool.h>

/* Takes the object, or NULL for a want of memory. Prints the cause if it fails. */
bool print_json(json_t *object);

#endif
