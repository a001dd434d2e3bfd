/* A buffer such as an application would own. Calls that fail complain. */
#ifndef GDRT_BENCH_EXCHANGE_BUFFER_H
#define GDRT_BENCH_EXCHANGE_BUFFER_H

#include "exchange/team.h"

typedef struct buffer_kind {
    gdrt_memory_t memory;
    bool pin; /* with gdrt_exchange_pin */
} buffer_kind_t;

typedef struct buffer {
    void *data;
    void *host; /* where it is filled and checked: `data` itself, or a copy of device memory */
    size_t size;
    gdrt_memory_t memory;
    bool is_pinned;
} buffer_t;

/* Every page has been touched. `buffer` starts zeroed; call buffer_free in any case. */
bool buffer_make(buffer_t *buffer, team_t *team, buffer_kind_t kind, size_t size);
void buffer_free(buffer_t *buffer, team_t *team);

/* From `host` to `data`, and back. */
bool buffer_upload(const buffer_t *buffer, team_t *team);
bool buffer_download(const buffer_t *buffer, team_t *team);

#endif
