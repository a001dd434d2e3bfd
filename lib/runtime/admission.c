#include "runtime/admission.h"

#include "base/descriptors.h"

enum { FILES_FOR_NEWCOMER = 2 * DESCRIPTORS_FEW };

static bool check_standing(const runtime_t *runtime, const member_t *applicant, fault_t *fault)
{
    const bool succeeds = applicant->is_heir || applicant->standing == STANDING_WATCHER;
    if (runtime->embedding.is_on)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "it runs inside an MPI program (gdrt_start), so it takes no workers or "
                    "clients; publish a job of gdrt_main");
    if (succeeds)
        return roster_find_predecessor(&runtime->roster, applicant) != NO_INDEX ||
               FAIL(fault, GDRT_ERR_INVALID, "it has never had the worker that this one replaces");
    if (applicant->standing == STANDING_FOUNDER)
        return reject_message(fault);
    return runtime->charter.is_published ||
           FAIL(fault, GDRT_ERR_INVALID, "it is not published; start it with GDRT_SCHEDULER_FILE");
}

static bool check_room(const runtime_t *runtime, fault_t *fault)
{
    if (runtime->roster.count >= WIRE_MAX_PEERS)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "it has had %d workers and clients, which is the limit; start it afresh",
                    WIRE_MAX_PEERS);
    descriptors_make_room(runtime->roster.n_present + 1);
    return descriptors_have_room(FILES_FOR_NEWCOMER) ||
           descriptors_explain(fault, "its rank 0 to take another peer");
}

static bool check_applicant(const runtime_t *runtime, const member_t *applicant, reader_t kinds,
                            fault_t *fault)
{
    if (!applicant || applicant->joins_phases ||
        applicant->works != (applicant->standing <= STANDING_GUEST))
        return reject_message(fault);
    const writer_t *own = &runtime->kind_list;
    return check_standing(runtime, applicant, fault) && check_room(runtime, fault) &&
           (!applicant->works || kind_list_compare(kinds, reader_of(own->data, own->size), fault));
}

static void write_welcome(const runtime_t *runtime, uint32_t peer, const member_t *newcomer,
                          writer_t *welcome)
{
    const roster_t *roster = &runtime->roster;
    write_bytes(welcome, &runtime->charter, sizeof runtime->charter);
    write_bytes(welcome, runtime->kind_list.data, runtime->kind_list.size);
    members_write(welcome, peer, newcomer, NULL);
    for (uint32_t i = 0; i < roster->n_present; i++) {
        const roster_entry_t *entry = &roster->entries[roster->present[i]];
        members_write(welcome, roster->present[i], &entry->member, entry->address);
    }
    for (uint32_t worker = 0; worker < roster->n_workers; worker++) {
        const member_t *holder = &roster->entries[roster->holders[worker]].member;
        if (!holder->is_present && !(newcomer->works && worker == newcomer->worker))
            members_write(welcome, roster->holders[worker], holder, NULL);
    }
}

static void log_arrival(const member_t *newcomer)
{
    const rank_label_t label = member_label(newcomer);
    if (!newcomer->works)
        log_line(LOG_LEVEL_DEBUG, "%s has attached", label.text);
    else
        log_line(LOG_LEVEL_INFO, "%s has %s as worker %u", label.text,
                 newcomer->is_heir ? "been replaced, and is back" : "joined", newcomer->worker);
}

/* A program that prepares its workers that way would otherwise go wrong without a word. */
static void warn_of_missed_task(runtime_t *runtime, const member_t *newcomer, bool is_on_new_node)
{
    const char **kinds = runtime->client->ran_everywhere;
    const bool per_node = !kinds[false];
    if (!newcomer->works || !kinds[per_node] || (per_node && !is_on_new_node))
        return;
    log_line(LOG_LEVEL_WARN,
             "%s has not run task '%s', since gdrt_run_per_%s came before it; if other tasks rely "
             "on that one, do its work in their kind's `setup`",
             member_label(newcomer).text, kinds[per_node], per_node ? "node" : "worker");
    kinds[per_node] = NULL;
}

/* `address` is taken over. */
static void enrol(runtime_t *runtime, uint32_t peer, const member_t *newcomer, void *address)
{
    const bool inherits = newcomer->works && newcomer->worker < runtime->roster.n_workers;
    const bool is_on_new_node = newcomer->node >= runtime->client->n_nodes;
    if (!members_announce(runtime, peer, *newcomer, address)) {
        free(address);
        return;
    }
    runtime->roster.entries[peer].address = address;
    liveness_watch_newcomer(runtime, peer);
    fault_t fault;
    runtime->dispatch_due = true;
    if (!members_show_scheduler(runtime, peer, inherits, &fault))
        job_lose(runtime, "the scheduler failed: %s", fault.text);
    if (runtime->job.has_sent_stop) { /* an heir must hear how the job ends, too */
        job_tell(runtime, peer, MSG_STOP, NULL);
        return;
    }
    log_arrival(newcomer);
    warn_of_missed_task(runtime, newcomer, is_on_new_node);
}

static void admit(runtime_t *runtime, hello_t *hello, member_t newcomer)
{
    const bool succeeds = newcomer.is_heir || newcomer.standing == STANDING_WATCHER;
    const uint32_t predecessor =
        succeeds ? roster_find_predecessor(&runtime->roster, &newcomer) : NO_INDEX;
    if (succeeds)
        losses_make_way(runtime, predecessor, &newcomer);
    const uint32_t peer = runtime->roster.count;
    newcomer.address_size = (uint32_t)hello->address_size;
    roster_number(&runtime->roster, &newcomer, predecessor);
    void *address = duplicate_bytes(hello->address, hello->address_size);
    writer_t welcome = {0};
    write_welcome(runtime, peer, &newcomer, &welcome);
    fault_t fault;
    if (!address || welcome.failed || runtime->job.lost) {
        net_refuse(runtime->net, hello,
                   runtime->job.lost ? runtime->job.cause.text : "its rank 0 is out of memory");
    } else if (net_welcome(runtime->net, hello, peer, &welcome, &fault)) {
        enrol(runtime, peer, &newcomer, address);
        address = NULL;
        if (succeeds)
            losses_stop_waiting(runtime, predecessor);
    }
    free(address);
    writer_free(&welcome);
}

/* NULL if it is to be admitted. */
static const char *answer(const runtime_t *runtime, hello_t *hello, const member_t **applicant,
                          fault_t *fault)
{
    const job_t *job = &runtime->job;
    const uint64_t intent = read_u64(&hello->body);
    if (job->lost)
        return job->cause.text;
    if (job->over || (job->stopping && intent != INTENT_ENTER))
        return ANSWER_STOPPING;
    if (intent == INTENT_PROBE && !hello->body.failed)
        return ANSWER_YES;
    *applicant = read_member(&hello->body);
    const bool is_sound = intent <= INTENT_ENTER && hello->address_size <= MEMBER_ADDRESS_MAX;
    if (check_applicant(runtime, is_sound ? *applicant : NULL, hello->body, fault))
        return intent == INTENT_ENQUIRE ? ANSWER_YES : NULL;
    log_line(LOG_LEVEL_WARN, "%s was refused, and told: %s",
             *applicant ? member_label(*applicant).text : "a process", fault->text);
    return fault->text;
}

void admission_on_hello(runtime_t *runtime, hello_t *hello)
{
    reader_t body = hello->body;
    if (read_u64(&body) == INTENT_STATUS && !runtime->job.lost && !runtime->job.over) {
        enquiries_add(runtime, hello);
        return;
    }
    fault_t fault;
    const member_t *applicant = NULL;
    const char *refusal = answer(runtime, hello, &applicant, &fault);
    if (refusal)
        net_refuse(runtime->net, hello, refusal);
    else
        admit(runtime, hello, *applicant);
}
