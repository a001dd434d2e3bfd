/* The signals that the settings give a meaning. No other is touched. */
#ifndef GDRT_RUNTIME_SIGNALS_H
#define GDRT_RUNTIME_SIGNALS_H

#include <stdint.h>

/* First thing in a start, since a signal that came early would kill the rank. */
void signals_catch(void);
/* Puts back the handlers that were there, unless the application has since set its own. */
void signals_release(void);
/* One of a set, with a bit for each, that has come since it was last taken; or 0. */
int signals_take(uint64_t wanted);

#endif
