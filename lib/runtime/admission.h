/* What a process says when it knocks at rank 0, and what it is told. */
#ifndef GDRT_RUNTIME_ADMISSION_H
#define GDRT_RUNTIME_ADMISSION_H

#include "runtime/runtime.h"

/* A hello is an intent. To enquire or enter, a member_t follows, and a worker's kind list.
 * A welcome is the charter, rank 0's kind list, and then news of each peer, the newcomer first. */
typedef enum intent {
    INTENT_PROBE,   /* is anybody there? */
    INTENT_ENQUIRE, /* would it be admitted? */
    INTENT_ENTER,
    INTENT_STATUS, /* how is the job doing? */
} intent_t;

/* Probes and enquiries take no peer id, so even a yes comes as a refusal, with these words. */
#define ANSWER_YES "the job is open"
#define ANSWER_STOPPING "the job is ending"

/* On rank 0, with the lock. Takes the hello over. */
void admission_on_hello(runtime_t *runtime, hello_t *hello);

#endif
