/* The threads that share an operator's work. The thread that calls team_run is member 0, the
 * leader. The others start when first needed, take no signals, and sleep between jobs. */
#ifndef GDRT_DEVICE_HOST_TEAM_H
#define GDRT_DEVICE_HOST_TEAM_H

#include <stddef.h>
#include <stdint.h>

typedef struct team team_t;
typedef void team_task_fn(void *job, size_t task, unsigned member);

/* NULL when the heap is exhausted. */
team_t *team_create(unsigned size);
void team_destroy(team_t *team);

/* How many members are worth waking for this many rows: at least 1. */
unsigned team_members_for(const team_t *team, uint64_t rows);

/* Runs each task once, on any of the first `members` members. If the system refuses threads, fewer
 * members do the same work. */
void team_run(team_t *team, unsigned members, size_t n_tasks, team_task_fn *run, void *job);

/* Within a task: has the leader run `errand`, and waits for that. The leader does errands between
 * its tasks, and in team_serve, which long tasks should call now and then. */
void team_ask_leader(team_t *team, unsigned member, void (*errand)(void *), void *argument);
void team_serve(team_t *team, unsigned member);

#endif
