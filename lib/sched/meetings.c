/* The ends of phases, and the stop of a runtime inside an MPI program. A peer's arrival follows its
 * submissions, so once all have arrived and no task is left, none can appear. */
#include "sched/state.h"

bool meetings_arrive(sched_t *sched, uint32_t peer, reader_t *body, fault_t *fault)
{
    peer_state_t *state = &sched->peers[peer];
    const uint64_t meeting = read_u64(body);
    if (state->meeting != MEETING_NONE ||
        (meeting != MEETING_STOP && (meeting != MEETING_PHASE_END || !state->joins_phases)))
        return reject_message(fault);
    state->meeting = (meeting_t)meeting;
    sched->n_ending_phase += meeting == MEETING_PHASE_END;
    sched->n_stopping += meeting == MEETING_STOP;
    if (meeting == MEETING_STOP && state->joins_phases) { /* so that the others do not hang */
        sched->n_in_phases--;
        sched->deserter = (uint32_t)min_u64(sched->deserter, peer);
    }
    return true;
}

static void dismiss(sched_t *sched, meeting_t meeting, uint32_t deserter)
{
    for (uint32_t peer = 0; peer < sched->peers_capacity; peer++) {
        if (sched->peers[peer].meeting == meeting) {
            sched->peers[peer].meeting = MEETING_NONE;
            mailbag_post_id(sched->actions, peer, MSG_MET, deserter);
        }
    }
}

void meetings_conclude(sched_t *sched)
{
    if (sched->tasks.count)
        return;
    if (sched->n_ending_phase && sched->n_ending_phase == sched->n_in_phases) {
        sched->n_ending_phase = 0;
        dismiss(sched, MEETING_PHASE_END, sched->deserter);
    } else if (sched->n_stopping && sched->n_stopping == sched->n_peers) {
        sched->n_stopping = 0;
        dismiss(sched, MEETING_STOP, NO_INDEX);
    }
}
