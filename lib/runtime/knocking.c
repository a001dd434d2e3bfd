/* A newcomer's way into a running job: finding it by its file, and being admitted. */
#include "base/clock.h"
#include "runtime/admission.h"
#include "runtime/startup.h"

#define ENQUIRY_PATIENCE (5 * SECOND)
#define ENTRY_PATIENCE (30 * SECOND) /* where there is no liveness timeout */
#define LOOK_PERIOD (100 * MILLISECOND)
#define STALE_PERIOD SECOND /* between knocks at an address where nobody was */

typedef enum finding { FINDING_NOTHING, FINDING_OPEN, FINDING_ENDING, FINDING_REFUSAL } finding_t;

typedef struct search {
    const char *path;
    uint64_t deadline;
    uint64_t stale_job, next_knock, stale_deadline;
    bool has_said_missing;
} search_t;

static letter_t *knock(startup_t *startup, net_t *net, const scheduler_file_t *file,
                       intent_t intent, uint64_t patience)
{
    const writer_t *kinds = &startup->runtime->kind_list;
    writer_t hello = {0};
    write_u64(&hello, intent);
    write_bytes(&hello, &startup->me, sizeof startup->me);
    write_bytes(&hello, kinds->data, startup->me.works ? kinds->size : 0);
    letter_t *welcome = NULL;
    if (hello.failed)
        FAIL_NO_HEAP(&startup->fault);
    else
        welcome = net_knock(net, file->address, file->address_size, &hello, clock_now() + patience,
                            &startup->fault);
    writer_free(&hello);
    return welcome;
}

static finding_t interpret(const fault_t *fault)
{
    if (fault->status == GDRT_ERR_LOST || fault->status == GDRT_ERR_TIMEOUT)
        return FINDING_NOTHING;
    return strstr(fault->text, ANSWER_YES)        ? FINDING_OPEN
           : strstr(fault->text, ANSWER_STOPPING) ? FINDING_ENDING
                                                  : FINDING_REFUSAL;
}

/* On a network of its own, since each can knock only once. */
static letter_t *call_at(startup_t *startup, const scheduler_file_t *file, intent_t intent)
{
    interface_list_t devices;
    net_config_t config = {.self = NET_NO_ID, .devices = devices.text, .survives = true};
    memcpy(&config.token, file->token, sizeof config.token);
    net_t *net =
        opening_choose_interfaces(startup, &devices) ? net_open(&config, &startup->fault) : NULL;
    letter_t *welcome = net ? knock(startup, net, file, intent, ENQUIRY_PATIENCE) : NULL;
    net_close(net);
    return welcome;
}

static finding_t enquire(startup_t *startup, const scheduler_file_t *file, intent_t intent)
{
    letter_t *welcome = call_at(startup, file, intent);
    if (welcome)
        reject_message(&startup->fault);
    free(welcome);
    return interpret(&startup->fault);
}

letter_t *knocking_ask_status(startup_t *startup, const scheduler_file_t *file)
{
    letter_t *answer = call_at(startup, file, INTENT_STATUS);
    if (!answer && interpret(&startup->fault) == FINDING_ENDING)
        FAIL(&startup->fault, GDRT_ERR_STOPPED, "the job is ending");
    return answer;
}

bool knocking_is_answered(startup_t *startup, const scheduler_file_t *file)
{
    const finding_t finding = enquire(startup, file, INTENT_PROBE);
    /* One of another version cannot say more than that. */
    return finding == FINDING_OPEN ||
           (finding == FINDING_REFUSAL && file->protocol != WIRE_VERSION &&
            startup->fault.status == GDRT_ERR_INVALID);
}

static void say_waiting(const startup_t *startup, uint64_t deadline, const char *setting)
{
    const uint64_t now = clock_now();
    if (now < deadline)
        log_line(LOG_LEVEL_INFO, "%s; waiting up to %.0f s for a job to write it (%s)",
                 startup->fault.text, (double)(deadline - now) / 1e9, setting);
}

/* A job that was killed leaves its file, and writes it again if it is requeued. */
static finding_t judge_stale(startup_t *startup, search_t *search)
{
    const fault_t symptom = startup->fault;
    FAIL(&startup->fault, GDRT_ERR_TIMEOUT,
         "the scheduler file %.300s is stale: its job (%.300s) has ended or cannot be reached from "
         "here (%.200s)",
         search->path, scheduler_file_origin(&startup->ticket).text, symptom.text);
    if (!search->next_knock || search->stale_job != startup->ticket.job_id) {
        search->stale_deadline =
            min_u64(search->deadline, clock_now() + startup->runtime->settings.stale_timeout);
        say_waiting(startup, search->stale_deadline, "GDRT_STALE_TIMEOUT");
    }
    search->stale_job = startup->ticket.job_id;
    search->next_knock = clock_now() + STALE_PERIOD;
    if (clock_now() < search->stale_deadline)
        return FINDING_NOTHING;
    text_append(startup->fault.text, sizeof startup->fault.text,
                "; start the job again, or to wait for that, remove the file or raise "
                "GDRT_STALE_TIMEOUT");
    return FINDING_REFUSAL;
}

static finding_t try_ticket(startup_t *startup, search_t *search)
{
    const scheduler_file_t *ticket = &startup->ticket;
    if (ticket->protocol != WIRE_VERSION) {
        FAIL(&startup->fault, GDRT_ERR_INVALID,
             "the job of %.600s speaks version %u of the protocol, and this process version %d; "
             "use the same release of libgdrt for both",
             search->path, ticket->protocol, WIRE_VERSION);
        return FINDING_REFUSAL;
    }
    if (ticket->job_id == search->stale_job &&
        clock_now() < min_u64(search->next_knock, search->stale_deadline))
        return FINDING_NOTHING;
    const finding_t finding = enquire(startup, ticket, INTENT_ENQUIRE);
    if (finding == FINDING_NOTHING)
        return judge_stale(startup, search);
    if (finding != FINDING_OPEN)
        fault_prefix(&startup->fault, "cannot join the job of %.300s", search->path);
    return finding;
}

static finding_t look(startup_t *startup, search_t *search)
{
    fault_t fault;
    const scheduler_file_state_t state =
        scheduler_file_read(search->path, &startup->ticket, &fault);
    if (state == SCHEDULER_FILE_SOUND)
        return try_ticket(startup, search);
    startup->fault = fault;
    if (state == SCHEDULER_FILE_UNUSABLE)
        return FINDING_REFUSAL;
    if (!search->has_said_missing)
        say_waiting(startup, search->deadline, "GDRT_JOIN_TIMEOUT");
    search->has_said_missing = true;
    search->next_knock = 0;
    if (clock_now() < search->deadline)
        return FINDING_NOTHING;
    startup->fault.status = GDRT_ERR_TIMEOUT;
    text_append(startup->fault.text, sizeof startup->fault.text,
                ", after %g s (GDRT_JOIN_TIMEOUT); start a job with GDRT_SCHEDULER_FILE set to it",
                (double)startup->runtime->settings.join_timeout / 1e9);
    return FINDING_REFUSAL;
}

bool knocking_find_job(startup_t *startup, const char *path)
{
    runtime_t *runtime = startup->runtime;
    const bool is_first = startup->group->rank == 0;
    const uint64_t patience = runtime->group.patience;
    search_t search = {path, .deadline = clock_now() + runtime->settings.join_timeout};
    finding_t finding = FINDING_NOTHING;
    runtime->group.patience += patience ? 2 * ENQUIRY_PATIENCE : 0;
    for (;; nanosleep(&(struct timespec){.tv_nsec = LOOK_PERIOD}, NULL)) {
        if (is_first)
            finding = look(startup, &search);
        group_broadcast(startup->group, WHOLE_JOB, &finding, sizeof finding);
        if (finding != FINDING_NOTHING)
            break;
    }
    runtime->group.patience = patience;
    runtime->is_too_late = finding == FINDING_ENDING;
    group_broadcast(startup->group, WHOLE_JOB, &startup->ticket, sizeof startup->ticket);
    memcpy(&runtime->charter.token, startup->ticket.token, sizeof runtime->charter.token);
    runtime->charter.job_id = startup->ticket.job_id;
    return finding == FINDING_OPEN || (!is_first && !runtime->is_too_late);
}

static bool take_kinds(runtime_t *runtime, reader_t *welcome, fault_t *fault)
{
    const size_t size = runtime->charter.kind_list_size;
    const void *list = read_array(welcome, size, 1);
    if (!list)
        return reject_message(fault);
    if (runtime->standing != STANDING_CLIENT)
        return true;
    writer_t *kept = &runtime->kind_list;
    kept->size = 0;
    write_bytes(kept, list, size);
    return kept->failed ? FAIL_NO_HEAP(fault)
                        : kind_list_adopt(&runtime->kinds, reader_of(kept->data, size), fault);
}

static bool is_whole(const runtime_t *runtime, const member_t *as_sent)
{
    const member_t *me = runtime_member(runtime, runtime->self);
    bool ok = me && me->works == as_sent->works && me->holds_number == me->works &&
              runtime_member(runtime, SCHEDULER_PEER);
    for (uint32_t worker = 0; ok && worker < runtime->roster.n_workers; worker++)
        ok = runtime->roster.holders[worker] != NO_INDEX;
    return ok;
}

static bool read_welcome(startup_t *startup, reader_t welcome)
{
    runtime_t *runtime = startup->runtime;
    const charter_t *charter = READ(&welcome, charter_t);
    if (!charter || charter->job_id != runtime->charter.job_id)
        return reject_message(&startup->fault);
    runtime->charter = *charter;
    runtime->charter.forbids_tcp |= startup->forbids_tcp;
    runtime->self = runtime->store->self = net_self(runtime->net);
    bool ok = take_kinds(runtime, &welcome, &startup->fault);
    for (member_news_t news; ok && welcome.left;)
        ok = members_read(&welcome, &news) ? members_learn(runtime, &news, &startup->fault)
                                           : reject_message(&startup->fault);
    return ok && (is_whole(runtime, &startup->me) || reject_message(&startup->fault));
}

static ending_t ending_of(const fault_t *fault)
{
    if (fault->status != GDRT_ERR_INVALID)
        return fault->status == GDRT_ERR_LOST      ? ENDING_SCHEDULER_GONE
               : fault->status == GDRT_ERR_TIMEOUT ? ENDING_SCHEDULER_SILENT
                                                   : ENDING_UNSAID;
    return strstr(fault->text, ANSWER_STOPPING) ? ENDING_FINISHED
           : strstr(fault->text, JOB_IS_LOST)   ? ENDING_JOB_LOST
                                                : ENDING_LEFT;
}

bool knocking_enter(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    const uint64_t timeout = runtime->settings.liveness_timeout;
    letter_t *welcome = knock(startup, runtime->net, &startup->ticket, INTENT_ENTER,
                              timeout ? max_u64(timeout, ENQUIRY_PATIENCE) : ENTRY_PATIENCE);
    if (!welcome)
        runtime->job.ending = ending_of(&startup->fault);
    runtime->is_too_late = runtime->job.ending == ENDING_FINISHED;
    const bool ok = welcome && read_welcome(startup, reader_of(welcome->data, welcome->size));
    free(welcome);
    if (!ok)
        fault_prefix(&startup->fault, "%s cannot join the job",
                     startup->me.is_heir ? "its replacement" : "it");
    return ok;
}
