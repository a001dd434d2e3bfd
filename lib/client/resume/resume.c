/* The life of a resume_t, its mail, and writing objects for the clients that ask. */
#include "base/log.h"
#include "client/resume/state.h"

bool resume_open(client_t *client, const resume_terms_t *terms, ledger_t *ledger, fault_t *fault)
{
    resume_t *resume = calloc(1, sizeof *resume);
    if (!resume)
        return FAIL_NO_HEAP(fault);
    resume->client = client;
    resume->terms = *terms;
    resume->terms.folder[sizeof terms->folder - 1] = '\0';
    resume->ledger = ledger;
    list_init(&resume->savings);
    list_init(&resume->asked);
    list_init(&resume->seekers);
    const client_config_t *config = &client->config;
    if (!kinds_find(config->kinds, KIND_RESTORE, &resume->restore_kind, fault) ||
        !(resume->scribe = scribe_new(config->loop, config->store, resume->terms.folder, terms->run,
                                      ledger, fault))) {
        free(resume);
        return false;
    }
    client->resume = resume;
    client->has_keys = true;
    client->may_restore = terms->n_records > 0;
    return true;
}

void resume_close(client_t *client)
{
    resume_t *resume = client ? client->resume : NULL;
    if (!resume)
        return;
    scribe_free(resume->scribe);
    saving_drop_all(resume);
    map_free(&resume->gone);
    map_free(&resume->flushers);
    free(resume);
    client->resume = NULL;
}

void resume_warn(resume_t *resume, warning_t warning, const char *cause)
{
    if (atomic_exchange(&resume->has_warned[warning], true))
        return;
    if (warning == WARNING_UNSAVED)
        log_line(LOG_LEVEL_WARN,
                 "cannot save to %s: %s; the job goes on, and a rerun will repeat what is not "
                 "saved",
                 resume->terms.folder, cause);
    else
        log_line(LOG_LEVEL_WARN,
                 "cannot restore a result from %s: %s; it is computed again, as are any others "
                 "like it",
                 resume->terms.folder, cause);
}

static void answer(const scribe_order_t *order, const saved_t *saved, const fault_t *fault)
{
    const resume_t *resume = order->owner;
    if (map_get(&resume->gone, (uint64_t)order->peer + 1))
        return;
    const wire_written_t written = {order->id, fault ? fault->status : GDRT_OK,
                                    saved ? *saved : (saved_t){.home = SAVED_NOWHERE}};
    writer_t *batch = mailbag_to(resume_mailbag(resume), order->peer);
    const size_t begun = message_begin(batch, MSG_WRITTEN);
    write_bytes(batch, &written, sizeof written);
    write_text(batch, fault ? fault->text : "");
    message_end(batch, begun);
}

static bool on_save(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault)
{
    const wire_save_t *save = READ(body, wire_save_t);
    if (!save || !save->id)
        return reject_message(fault);
    object_t *object = store_find(resume->client->config.store, save->id);
    const scribe_order_t order = {.object = object,
                                  .type = LEDGER_OUTPUT,
                                  .key = save->key,
                                  .home = object && object->on_device ? SAVED_DEVICE : SAVED_HOST,
                                  .syncs = true,
                                  .done = answer,
                                  .owner = resume,
                                  .peer = from,
                                  .id = save->id};
    fault_t refusal;
    if (!(object ? scribe_post(resume->scribe, &order, &refusal)
                 : FAIL(&refusal, GDRT_ERR_LOST, "a result is not where it was said to be")))
        answer(&order, NULL, &refusal);
    return true;
}

bool resume_on_message(resume_t *resume, uint32_t from, uint32_t type, reader_t *body,
                       fault_t *fault)
{
    if (!resume || ((type == MSG_FOUND || type == MSG_FLUSH) && from != SCHEDULER_PEER))
        return reject_message(fault);
    switch (type) {
    case MSG_SAVE:
        return on_save(resume, from, body, fault);
    case MSG_WRITTEN:
        return saving_on_written(resume, from, body, fault);
    case MSG_SEEK:
        return seeking_on_seek(resume, from, body, fault);
    case MSG_FOUND:
        return seeking_on_found(resume, body, fault);
    case MSG_FLUSH:
        return flushing_on_flush(resume, body, fault);
    default:
        return flushing_on_flushed(resume, from, body, fault);
    }
}

void resume_on_peer_gone(resume_t *resume, uint32_t peer)
{
    const uint64_t key = (uint64_t)peer + 1;
    if (!resume || map_get(&resume->gone, key))
        return;
    if (!map_add(&resume->gone, key, resume)) /* a later request to it would never be answered */
        resume_mailbag(resume)->failed = true;
    map_remove(&resume->flushers, key);
    saving_on_peer_gone(resume, peer);
    loop_notify(resume->client->config.loop);
}

activity_t resume_poll(resume_t *resume)
{
    const activity_t activity = scribe_poll(resume->scribe);
    return flushing_advance(resume) ? ACTIVITY_PROGRESS : activity;
}

bool resume_is_idle(const resume_t *resume)
{
    return !resume || !resume->n_writing;
}

bool resume_is_complete(const resume_t *resume)
{
    return !resume || (!resume->n_writing && !resume->n_locating);
}
