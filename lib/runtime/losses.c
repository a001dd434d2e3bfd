/* What rank 0 does when a peer goes. One that the job can spare is expelled: the scheduler makes up
 * for it, and everybody cuts it off. The loss of any other is the job's.
 *
 * A peer's report of a broken link does not say which end is at fault, and whatever it sends next
 * depends on the answer. So its mail is held while rank 0 asks the suspect for a sign of life. A
 * dead one's own link fails within milliseconds; if both ends live, one has to go all the same. */
#include "base/clock.h"
#include "runtime/runtime.h"

#define INQUIRY_PATIENCE (2 * SECOND)
#define LEAST_HEIR_PATIENCE (10 * SECOND)
#define USUAL_HEIR_PATIENCE (30 * SECOND) /* where there is no liveness timeout */

typedef struct inquiry {
    uint32_t suspect;
    uint64_t due; /* on the job's `awake` clock */
    char symptom[FAULT_TEXT_MAX / 4];
    writer_t held;
} inquiry_t;

static watch_t *watch_of(const runtime_t *runtime, uint32_t peer)
{
    return &runtime->roster.entries[peer].watch;
}

bool losses_can_spare(const runtime_t *runtime, uint32_t peer)
{
    const member_t *member = runtime_member(runtime, peer);
    return runtime->survives && peer != SCHEDULER_PEER && member &&
           (member->standing != STANDING_FOUNDER || member->is_supervised);
}

static bool step(runtime_t *runtime, sched_event_kind_t kind, uint32_t peer,
                 const sched_loss_t *loss)
{
    fault_t fault;
    runtime->dispatch_due = true;
    if (sched_step(runtime->sched, &(sched_event_t){kind, runtime->now, peer, .loss = loss},
                   loop_mailbag(runtime->loop), &fault))
        return true;
    job_lose(runtime, "the scheduler failed: %s", fault.text);
    return false;
}

static inquiry_t *close_inquiry(runtime_t *runtime, uint32_t reporter)
{
    inquiry_t *inquiry = watch_of(runtime, reporter)->inquiry;
    watch_of(runtime, reporter)->inquiry = NULL;
    runtime->job.n_inquiries -= inquiry != NULL;
    return inquiry;
}

static void free_inquiry(inquiry_t *inquiry)
{
    if (inquiry)
        writer_free(&inquiry->held);
    free(inquiry);
}

void losses_free(runtime_t *runtime)
{
    for (uint32_t peer = 0; runtime->job.n_inquiries && peer < runtime->roster.count; peer++)
        free_inquiry(close_inquiry(runtime, peer));
}

/* Past the mailbag, since the link is about to close. */
static void say_last_word(runtime_t *runtime, uint32_t peer, message_type_t type, const char *text)
{
    writer_t batch = {0};
    const size_t begun = message_begin(&batch, type);
    write_text(&batch, text);
    message_end(&batch, begun);
    if (!batch.failed && !net_has_lost(runtime->net, peer))
        net_send_batch(runtime->net, peer, &batch);
    writer_free(&batch);
}

static uint64_t heir_patience(const job_t *job)
{
    return job->liveness_timeout ? max_u64(job->liveness_timeout, LEAST_HEIR_PATIENCE)
                                 : USUAL_HEIR_PATIENCE;
}

/* `is_awaited`: an heir or its supervisor will knock. */
static void strike_off(runtime_t *runtime, uint32_t peer, const sched_loss_t *loss, bool is_awaited)
{
    job_t *job = &runtime->job;
    watch_t *watch = watch_of(runtime, peer);
    free_inquiry(close_inquiry(runtime, peer));
    job->n_heard -= watch->heard;
    job->n_stopped -= watch->stopped;
    job->n_awaited += is_awaited;
    watch->awaited_until = is_awaited ? job->awake + heir_patience(job) : 0;
    member_t member = *runtime_member(runtime, peer);
    member.is_present = false;
    member.attendance = loss->expects_heir ? ATTENDANCE_VACANT : ATTENDANCE_CLOSED;
    if (members_announce(runtime, peer, member, NULL))
        step(runtime, SCHED_PEER_LOST, peer, loss);
}

static const char *outlook(const runtime_t *runtime, const member_t *member, bool expects_heir)
{
    if (!member->works)
        return "its tasks and data are dropped";
    if (runtime->job.stopping)
        return "the job was ending anyway";
    if (expects_heir)
        return "its work will be done again, and a replacement is expected";
    if (runtime->client->n_open > (member->attendance != ATTENDANCE_CLOSED))
        return "the other workers will do its work again";
    return runtime->charter.is_published
               ? "no worker is left, so tasks wait for one to join (GDRT_JOIN)"
               : "no worker is left, and none will come, so tasks fail (see `gdrt run --restarts`)";
}

void losses_describe(const runtime_t *runtime, uint32_t peer, const char *what, const char *detail,
                     char text[FAULT_TEXT_MAX])
{
    uint32_t kind;
    *text = '\0';
    text_append(text, FAULT_TEXT_MAX, "%s %s", runtime_label(runtime, peer).text, what);
    if (runtime->sched && !runtime->job.lost && sched_current_kind(runtime->sched, peer, &kind))
        text_append(text, FAULT_TEXT_MAX, " while it had task '%s'",
                    runtime->kinds.items[kind].name);
    text_append(text, FAULT_TEXT_MAX, " (%s)", detail);
}

void losses_expel(runtime_t *runtime, uint32_t peer, const char *what, const char *detail,
                  bool is_blameless)
{
    const member_t *member = runtime_member(runtime, peer);
    const watch_t *watch = watch_of(runtime, peer);
    if (!member->is_present || runtime->job.lost)
        return;
    if (runtime->job.over) { /* it has no more to say */
        job_note_parting(runtime, peer);
        return;
    }
    /* One that has answered the stop, or has said that it leaves for good, is not replaced. */
    const bool is_followed = member->works && member->is_supervised && !watch->stopped &&
                             member->attendance != ATTENDANCE_CLOSED;
    const bool expects_heir = is_followed && member->has_restarts;
    char reason[FAULT_TEXT_MAX], brief[FAULT_TEXT_MAX] = "";
    losses_describe(runtime, peer, what, detail, reason);
    text_append(brief, sizeof brief, "%s %s", member_label(member).text, what);
    log_line(member->standing == STANDING_WATCHER ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "%s; %s",
             reason, outlook(runtime, member, expects_heir));
    say_last_word(runtime, peer, MSG_EXPELLED, reason);
    observing_note_gone(runtime, peer, brief, false);
    strike_off(runtime, peer, &(sched_loss_t){brief, expects_heir, is_blameless},
               expects_heir || (is_followed && member->standing == STANDING_FOUNDER));
}

void losses_see_off(runtime_t *runtime, uint32_t peer)
{
    const member_t *member = runtime_member(runtime, peer);
    const bool expects_heir = member->attendance == ATTENDANCE_VACANT;
    char what[FAULT_TEXT_MAX] = "";
    text_append(what, sizeof what, "%s has left", member_label(member).text);
    if (member->works && !runtime->client->n_open)
        log_line(LOG_LEVEL_INFO, "%s; %s", what, outlook(runtime, member, false));
    else
        log_line(LOG_LEVEL_DEBUG, "%s", what);
    say_last_word(runtime, peer, MSG_EXIT, "");
    observing_note_gone(runtime, peer, what, true);
    strike_off(runtime, peer, &(sched_loss_t){what, expects_heir, true}, expects_heir);
}

static void close_number(runtime_t *runtime, uint32_t peer)
{
    member_t member = *runtime_member(runtime, peer);
    if (!member.holds_number || member.attendance != ATTENDANCE_VACANT)
        return;
    if (!runtime->job.stopping)
        log_line(LOG_LEVEL_WARN, "no replacement has come for %s, which was worker %u; %s",
                 member_label(&member).text, member.worker, outlook(runtime, &member, false));
    member.attendance = ATTENDANCE_CLOSED;
    char what[FAULT_TEXT_MAX] = "";
    text_append(what, sizeof what, "%s has gone, and was not replaced", member_label(&member).text);
    if (members_announce(runtime, peer, member, NULL))
        step(runtime, SCHED_NO_HEIR, peer, &(sched_loss_t){.what = what});
}

void losses_stop_waiting(runtime_t *runtime, uint32_t peer)
{
    if (runtime->job.lost)
        return;
    runtime->job.n_awaited -= watch_of(runtime, peer)->awaited_until != 0;
    watch_of(runtime, peer)->awaited_until = 0;
    loop_notify(runtime->loop);
    close_number(runtime, peer);
}

void losses_make_way(runtime_t *runtime, uint32_t peer, const member_t *successor)
{
    runtime->roster.entries[peer].member.has_restarts = successor->works;
    losses_expel(runtime, peer, "has died", "seen by its supervisor", false);
    member_t member = *runtime_member(runtime, peer);
    member.has_ended = true;
    if (!member.is_present)
        members_announce(runtime, peer, member, NULL);
}

static void expel_suspect(runtime_t *runtime, uint32_t reporter, const inquiry_t *inquiry)
{
    char detail[FAULT_TEXT_MAX] = "";
    text_append(detail, sizeof detail, "seen by %s: %s", runtime_label(runtime, reporter).text,
                inquiry->symptom);
    losses_expel(runtime, inquiry->suspect, "has died or cannot be reached", detail, true);
}

/* The cheaper to lose, or else a guest, or the one that has been in more quarrels, or else the
 * newer. */
static uint32_t choose_loser(const runtime_t *runtime, uint32_t one, uint32_t other)
{
    const uint32_t quarrels = watch_of(runtime, one)->n_quarrels;
    if (!losses_can_spare(runtime, one) || !losses_can_spare(runtime, other))
        return losses_can_spare(runtime, one) ? one : other;
    if (runtime_member(runtime, one)->works != runtime_member(runtime, other)->works)
        return runtime_member(runtime, one)->works ? other : one;
    if (runtime_member(runtime, one)->standing != runtime_member(runtime, other)->standing)
        return runtime_member(runtime, one)->standing == STANDING_FOUNDER ? other : one;
    if (quarrels != watch_of(runtime, other)->n_quarrels)
        return quarrels > watch_of(runtime, other)->n_quarrels ? one : other;
    return one > other ? one : other;
}

static void settle_quarrel(runtime_t *runtime, uint32_t reporter, const inquiry_t *inquiry)
{
    const uint32_t loser = choose_loser(runtime, reporter, inquiry->suspect);
    const uint32_t winner = loser == reporter ? inquiry->suspect : reporter;
    char detail[FAULT_TEXT_MAX] = "";
    text_append(detail, sizeof detail,
                "the link to %s has failed, though rank 0 reaches both: %s; check the network, and "
                "GDRT_INTERFACE",
                runtime_label(runtime, winner).text, inquiry->symptom);
    watch_of(runtime, winner)->n_quarrels++;
    losses_expel(runtime, loser, "is cut off from a peer", detail, true);
}

bool losses_on_suspect(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    const uint64_t suspect = read_u64(body);
    const char *symptom = read_text(body);
    if (body->failed || !runtime_schedules(runtime) || !roster_find(&runtime->roster, suspect) ||
        suspect == from || suspect == SCHEDULER_PEER ||
        (!losses_can_spare(runtime, from) && !losses_can_spare(runtime, (uint32_t)suspect)))
        return reject_message(fault);
    if (!runtime_member(runtime, (uint32_t)suspect)->is_present || runtime->job.over)
        return true;
    inquiry_t *inquiry = watch_of(runtime, from)->inquiry = malloc(sizeof *inquiry);
    if (!inquiry)
        return FAIL_NO_HEAP(fault);
    runtime->job.n_inquiries++;
    *inquiry = (inquiry_t){(uint32_t)suspect, .due = runtime->job.awake + INQUIRY_PATIENCE};
    text_append(inquiry->symptom, sizeof inquiry->symptom, "%s", symptom);
    mailbag_post_id(loop_mailbag(runtime->loop), inquiry->suspect, MSG_PROBE, from);
    return true;
}

bool losses_on_alive(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    const uint64_t reporter = read_u64(body);
    const roster_entry_t *entry = roster_find(&runtime->roster, reporter);
    if (body->failed || !runtime_schedules(runtime) || !entry)
        return reject_message(fault);
    if (entry->watch.inquiry && entry->watch.inquiry->suspect == from)
        settle_quarrel(runtime, (uint32_t)reporter, entry->watch.inquiry);
    return true;
}

bool losses_screen_mail(runtime_t *runtime, uint32_t from, uint32_t type, const reader_t *body)
{
    const roster_entry_t *entry = roster_find(&runtime->roster, from);
    if (!entry || !entry->member.is_present)
        return true;
    if (!entry->watch.inquiry || type == MSG_ALIVE || type == MSG_LOST)
        return false;
    message_write(&entry->watch.inquiry->held, type, body->at, body->left);
    return true;
}

static void release_mail(runtime_t *runtime, uint32_t reporter)
{
    inquiry_t *inquiry = close_inquiry(runtime, reporter);
    reader_t messages = reader_of(inquiry->held.data, inquiry->held.size);
    if (inquiry->held.failed)
        job_lose(runtime, "%s: out of heap memory", runtime->group.label.text);
    else
        router_deliver(runtime, reporter, &messages);
    free_inquiry(inquiry);
    loop_notify(runtime->loop);
}

/* A suspect that cannot be spared is left to the heartbeats. */
void losses_follow_inquiries(runtime_t *runtime)
{
    const job_t *job = &runtime->job;
    for (uint32_t peer = 0; job->n_inquiries && !job->lost && peer < runtime->roster.count;
         peer++) {
        const inquiry_t *inquiry = watch_of(runtime, peer)->inquiry;
        if (inquiry && job->awake > inquiry->due && losses_can_spare(runtime, inquiry->suspect))
            expel_suspect(runtime, peer, inquiry);
        if (inquiry && !runtime_member(runtime, inquiry->suspect)->is_present)
            release_mail(runtime, peer);
    }
}

void losses_tick(runtime_t *runtime)
{
    const job_t *job = &runtime->job;
    for (uint32_t peer = 0; job->n_awaited && peer < runtime->roster.count; peer++) {
        const uint64_t due = watch_of(runtime, peer)->awaited_until;
        if (due && job->awake > due)
            losses_stop_waiting(runtime, peer);
    }
}
