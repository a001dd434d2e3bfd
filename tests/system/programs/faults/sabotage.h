/* Faults that strike whichever worker makes a certain step of the work, heirs included.
 *
 * A fault is "HOW,STEP,COUNT,DELAY". It strikes DELAY microseconds after the COUNTth STEP that the
 * workers have made, all together, since the fault before it. Steps count only in mid-work.
 *
 *   STEP   task (inside one of ours), send (any UCX message), receive (the start of a rendezvous)
 *   HOW    kill, stop, freeze (the supervisor is stopped too), or hold, for which a worker away
 * from the driver's node stands still until the test has done its harm and raised "go.<index>"
 *
 * The victim prints "fault index= rank= host= pid= round= at=" first. */
#ifndef GDRT_TESTS_SYSTEM_SABOTAGE_H
#define GDRT_TESTS_SYSTEM_SABOTAGE_H

#include <stdint.h>

/* In every process, before the runtime starts. */
void sabotage_prepare(int n_faults, char **faults);

/* For the driver: between these two calls, it is waiting for work that it has submitted. */
void sabotage_begin_round(uint64_t round);
void sabotage_end_round(void);

void sabotage_in_task(void);

#endif
