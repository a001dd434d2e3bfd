/* What gdrt_map and gdrt_map_futures share. */
#ifndef GDRT_CLIENT_MAP_H
#define GDRT_CLIENT_MAP_H

#include "client/request.h"

typedef struct map_call {
    gdrt_task_desc_t desc;
    const char *items;
    gdrt_future_t *const *futures;
    size_t count, n_posted; /* the tasks before the second have their outputs */
    gdrt_future_t **outputs;
} map_call_t;

/* Turns a request for the map into one for its task `index`. */
void map_aim(const map_call_t *map, size_t index, request_t *request);
/* Submits the tasks from `n_posted` up to `end`. */
bool map_post(gdrt_t *given, map_call_t *map, size_t end, fault_t *fault);
/* resume/map.c. The same for all of them, but those that were saved are restored. */
bool map_resume(gdrt_t *rt, map_call_t *map, fault_t *fault);

#endif
