/* Looking keys up in the index, which only rank 0 has. */
#include "base/clock.h"
#include "client/resume/state.h"

enum { MOST_KEYS = 4096 }; /* in one message */

typedef struct seeker {
    list_t link; /* in `seekers`, until it is answered */
    const client_t *client;
    wire_seek_t question;
    finding_t *findings;
} seeker_t;

static finding_t look_up(const resume_t *resume, ledger_type_t type, ledger_key_t key)
{
    const ledger_entry_t *entry = key_exists(key) ? ledger_find(resume->ledger, type, key) : NULL;
    return (finding_t){saved_from_entry(entry), entry ? entry->payload : NULL};
}

static bool is_answered(void *arg)
{
    const seeker_t *seeker = arg;
    return list_is_empty(&seeker->link) || seeker->client->ended.status != GDRT_OK;
}

static void ask(resume_t *resume, ledger_type_t type, const ledger_key_t *keys, uint32_t count,
                finding_t *findings)
{
    client_t *client = resume->client;
    fault_t ignored; /* nothing is found, and the submission then fails */
    if (!client_enter(&client->own, &ignored))
        return;
    seeker_t seeker = {
        .client = client, .question = {++resume->next_seek, type, count}, .findings = findings};
    list_push_back(&resume->seekers, &seeker.link);
    writer_t *batch = client_mail(client);
    const size_t begun = message_begin(batch, MSG_SEEK);
    write_bytes(batch, &seeker.question, sizeof seeker.question);
    write_bytes(batch, keys, count * sizeof *keys);
    message_end(batch, begun);
    loop_wait(client->config.loop, is_answered, &seeker, NEVER);
    list_remove(&seeker.link);
    loop_unlock(client->config.loop);
}

void seeking_find(resume_t *resume, ledger_type_t type, const ledger_key_t *keys, size_t count,
                  finding_t *findings)
{
    for (size_t i = 0; resume->ledger && i < count; i++)
        findings[i] = look_up(resume, type, keys[i]);
    for (size_t i = 0; !resume->ledger && i < count; i += MOST_KEYS)
        ask(resume, type, keys + i, (uint32_t)min_u64(MOST_KEYS, count - i), findings + i);
}

bool seeking_on_seek(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault)
{
    const wire_seek_t *seek = READ(body, wire_seek_t);
    const ledger_key_t *keys = seek ? read_array(body, seek->count, sizeof *keys) : NULL;
    if (!keys || !resume->ledger || seek->count > MOST_KEYS ||
        (seek->type != LEDGER_OUTPUT && seek->type != LEDGER_MANIFEST))
        return reject_message(fault);
    writer_t *batch = mailbag_to(resume_mailbag(resume), from);
    const size_t begun = message_begin(batch, MSG_FOUND);
    write_bytes(batch, seek, sizeof *seek);
    for (uint32_t i = 0; i < seek->count; i++) {
        const finding_t finding = look_up(resume, seek->type, keys[i]);
        write_bytes(batch, &finding.saved, sizeof finding.saved);
    }
    message_end(batch, begun);
    return true;
}

bool seeking_on_found(resume_t *resume, reader_t *body, fault_t *fault)
{
    const wire_seek_t *seek = READ(body, wire_seek_t);
    const saved_t *found = seek ? read_array(body, seek->count, sizeof *found) : NULL;
    if (!found)
        return reject_message(fault);
    LIST_EACH (link, &resume->seekers) {
        seeker_t *seeker = CONTAINER_OF(link, seeker_t, link);
        if (seeker->question.serial != seek->serial)
            continue;
        if (seeker->question.count != seek->count)
            return reject_message(fault);
        for (uint32_t i = 0; i < seek->count; i++)
            if (saved_is_sound(&found[i]))
                seeker->findings[i].saved = found[i];
        list_remove(link);
    }
    return true;
}
