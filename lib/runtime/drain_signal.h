/* The handlers of GDRT_DRAIN_SIGNAL. They belong to the process, which has one runtime at a time. */
#ifndef GDRT_RUNTIME_DRAIN_SIGNAL_H
#define GDRT_RUNTIME_DRAIN_SIGNAL_H

/* As early as can be, since until then the signal kills. A bad setting is left to the start. */
void drain_signal_catch(void);
/* Puts back what was there, unless the application has set another handler since. */
void drain_signal_release(void);
/* The first that has come, or 0. */
int drain_signal_caught(void);

#endif
