/* The facts for `gdrt status`. They are made on the observer's thread, and only on request. */
#ifndef GDRT_OBSERVE_STATUS_H
#define GDRT_OBSERVE_STATUS_H

#include "observe/observer.h"

/* It lasts as long as its observer. */
typedef struct status status_t;

/* Before the observer starts. */
status_t *status_follow(observer_t *observer, fault_t *fault);
/* These two are for any thread, and never wait. What was not taken is dropped by the next request.
 */
void status_request(status_t *status);
/* JSON, for free(); NULL until it is made. */
char *status_take(status_t *status);

#endif
