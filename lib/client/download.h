/* Fetching a range of a result from another peer, for a thread that waits. */
#ifndef GDRT_CLIENT_DOWNLOAD_H
#define GDRT_CLIENT_DOWNLOAD_H

#include "client/results.h"

typedef struct download download_t;

/* Fills `into`, which is borrowed, from `offset` on. */
download_t *download_start(const result_t *result, uint64_t offset, object_t *into, fault_t *fault);
/* Waits, frees the download, and gives a reference to what it has filled. */
object_t *download_finish(download_t *download, fault_t *fault);
/* Both. Takes over `into`, which may be NULL after a failure, and gives it back filled. */
object_t *download_to(const result_t *result, uint64_t offset, object_t *into, fault_t *fault);
/* Takes over an object that was downloaded, or NULL. */
bool download_copy(object_t *object, void *out);

#endif
