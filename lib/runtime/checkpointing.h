/* A rank's part in the checkpoint folder. Without GDRT_CHECKPOINT_DIR, these do nothing. */
#ifndef GDRT_RUNTIME_CHECKPOINTING_H
#define GDRT_RUNTIME_CHECKPOINTING_H

#include "runtime/runtime.h"

/* On rank 0, before the others are told the charter: takes the folder's lock, and reads its index.
 */
bool checkpointing_open(runtime_t *runtime, fault_t *fault);
/* On every rank, once it has a client. */
bool checkpointing_wire(runtime_t *runtime, fault_t *fault);
/* After the client has closed, and before the store goes. */
void checkpointing_close(runtime_t *runtime);

/* These need the lock, and never wait. */

/* On rank 0: has every rank save the marked results that have finished, and sync them and the
 * named state. It may be called again, for what has finished since. */
void checkpointing_flush(runtime_t *runtime);
/* Whether the last of those is complete. What could not be saved, and ranks that are lost, do not
 * hold it up. The loop is notified when it becomes true. */
bool checkpointing_is_flushed(const runtime_t *runtime);

#endif
