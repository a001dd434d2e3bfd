/* The process's limit on open files. TCP takes one for each peer. */
#ifndef GDRT_BASE_DESCRIPTORS_H
#define GDRT_BASE_DESCRIPTORS_H

#include "base/fault.h"

/* With fewer free than this, whatever fails has probably failed for want of one. */
enum { DESCRIPTORS_FEW = 8 };

/* Whether so many more could be opened. It opens none. */
bool descriptors_have_room(uint64_t count);
/* Sets a fault that names the limit, what it is `too_low_for`, and the fix. Returns false. */
bool descriptors_explain(fault_t *fault, const char *too_low_for);

/* The next two are for the thread that starts and ends a runtime. */

/* Raises the soft limit, if a job of this size may need more, as far as the hard one lets it. */
void descriptors_make_room(uint64_t n_ranks);
/* Puts it back, unless the application has changed it since. */
void descriptors_restore(void);

#endif
