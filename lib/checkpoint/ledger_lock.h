/* One job at a time in a checkpoint folder. No result depends on this, since no two processes ever
 * write to one log: it keeps two jobs from taking turns at one named state. */
#ifndef GDRT_CHECKPOINT_LEDGER_LOCK_H
#define GDRT_CHECKPOINT_LEDGER_LOCK_H

#include "base/clock.h"
#include "base/fault.h"

#define LEDGER_LEASE_TIME (15 * SECOND)

typedef struct ledger_lock ledger_lock_t;

/* `folder` is borrowed. A holder that cannot be asked about is dead after `lease_time` of silence.
 */
ledger_lock_t *ledger_lock_take(const char *folder, uint64_t lease_time, fault_t *fault);
/* Fails once another job has taken this one for dead. Any thread. */
bool ledger_lock_check(ledger_lock_t *lock, fault_t *fault);
void ledger_lock_release(ledger_lock_t *lock); /* accepts NULL */

#endif
