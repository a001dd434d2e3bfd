/* A picture as JSON, for the dashboard, `gdrt status` and reports. docs/monitoring.md lists the
 * keys, which only ever gain in number. Times are seconds into the job. */
#ifndef GDRT_OBSERVE_FACTS_H
#define GDRT_OBSERVE_FACTS_H

#include "observe/picture.h"

#include <jansson.h>

/* With `has_past`, the timelines, the history of memory and the links too, which are most of its
 * size. NULL when out of memory. */
json_t *facts_of(const picture_t *picture, bool has_past);

/* Takes over facts, or NULL, and gives their text, for free(). That is ASCII without a "<", so it
 * is safe in a page and on a terminal too. */
char *facts_dump(json_t *facts);

#endif
