/* What follows a job's events. Each function adds one sink to an observer that has not started. */
#ifndef GDRT_OBSERVE_SINKS_H
#define GDRT_OBSERVE_SINKS_H

#include "observe/observer.h"

typedef enum progress_style { PROGRESS_NONE, PROGRESS_LINES, PROGRESS_BAR } progress_style_t;

/* The line at the start, and the progress. Unless `greets_at_once`, a short run has neither. */
bool progress_follow(observer_t *observer, progress_style_t style, bool greets_at_once,
                     fault_t *fault);
/* Stall reports: when they are asked for, and unless `timeout` is 0, after that much stillness. */
bool stall_follow(observer_t *observer, uint64_t timeout, fault_t *fault);
void summary_follow(observer_t *observer);
/* Replaces an older trace, but no file of another sort. */
bool trace_follow(observer_t *observer, const char *path, fault_t *fault);
/* Logs its address. A port of 0, or one that is taken, means any. If it cannot be had, it says so,
 * and the job goes on. */
void dashboard_follow(observer_t *observer, uint16_t port, const char *host);

#endif
