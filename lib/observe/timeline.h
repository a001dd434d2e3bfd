/* One track of one worker's past, in bounded memory. When it is full, neighbouring marks that are
 * brief are merged, so the whole run stays in view, and so does each long task. Zeroed, it is
 * empty.
 */
#ifndef GDRT_OBSERVE_TIMELINE_H
#define GDRT_OBSERVE_TIMELINE_H

#include "base/journal.h"

typedef struct mark {
    uint64_t start, duration, busy, bytes;
    uint64_t subject_busy; /* the part of `busy` that is known to be its subject's */
    uint32_t subject, index;
    uint32_t count, failed;
} mark_t;

typedef struct timeline {
    mark_t *marks; /* in the order in which they ended */
    size_t count, capacity;
} timeline_t;

typedef struct timeline_rule {
    size_t most_marks;   /* at least 8 */
    bool favours_recent; /* a mark may be as much longer as it is older */
} timeline_rule_t;

/* False when out of memory. */
bool timeline_add(timeline_t *timeline, const entry_t *entry, timeline_rule_t rule);
/* For a rule that has become stricter. */
void timeline_fit(timeline_t *timeline, timeline_rule_t rule);
void timeline_free(timeline_t *timeline);

#endif
