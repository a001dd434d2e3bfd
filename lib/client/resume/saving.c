/* Following marked results until they are saved. */
#include "base/clock.h"
#include "client/resume/state.h"

enum {
    /* Of what has finished and is not yet saved, beyond which a submitter waits. */
    BACKLOG_RESULTS = 1 << 16,
    BACKLOG_BYTES_PER_WORKER = 256 << 20,
    MOST_SEARCHES = 16, /* for a result that is never where it is said to be */
};

typedef enum stage { STAGE_PENDING, STAGE_WRITING, STAGE_LOCATING, STAGE_OVER } stage_t;

typedef struct slot {
    list_t link; /* in `asked` */
    struct saving *saving;
    gdrt_future_t *future;
    stage_t stage;
    uint32_t owner, n_searches;
    uint64_t size;
    saved_t saved;
} slot_t;

/* The outputs of one task. */
typedef struct saving {
    list_t link;
    uint32_t count, n_left;
    slot_t slots[];
} saving_t;

static void set_stage(resume_t *resume, slot_t *slot, stage_t stage)
{
    if (slot->stage == STAGE_WRITING) {
        resume->n_writing--;
        resume->bytes_writing -= slot->size;
    }
    if (stage == STAGE_WRITING) {
        resume->n_writing++;
        resume->bytes_writing += slot->size;
    }
    resume->n_locating += (stage == STAGE_LOCATING) - (slot->stage == STAGE_LOCATING);
    slot->stage = stage;
    list_remove(&slot->link);
}

/* Inline results are never lost, so there is nothing to tell of those alone. */
static bool is_worth_telling(const resume_t *resume, const saving_t *saving)
{
    bool is_stored = false;
    for (uint32_t i = 0; i < saving->count; i++) {
        if (saving->slots[i].saved.home == SAVED_NOWHERE)
            return false;
        is_stored |= saving->slots[i].saved.home != SAVED_INLINE;
    }
    return is_stored && resume->client->config.survives &&
           resume->client->ended.status == GDRT_OK &&
           saving->count <= WIRE_MAX_ARGS / sizeof(saved_t);
}

static void tell_scheduler(const resume_t *resume, const saving_t *saving)
{
    const wire_saved_t head = {saving->slots[0].future->id, resume->restore_kind, saving->count,
                               saving->count * sizeof(saved_t)};
    writer_t *batch = client_mail(resume->client);
    const size_t begun = message_begin(batch, MSG_SAVED);
    write_bytes(batch, &head, sizeof head);
    for (uint32_t i = 0; i < saving->count; i++)
        write_bytes(batch, &saving->slots[i].saved, sizeof(saved_t));
    message_end(batch, begun);
}

/* `saved` is NULL if it will not be. */
static void finish(resume_t *resume, slot_t *slot, const saved_t *saved)
{
    saving_t *saving = slot->saving;
    set_stage(resume, slot, STAGE_OVER);
    idmap_remove(&resume->slots, slot->future->id);
    if (saved)
        slot->saved = *saved;
    if (--saving->n_left)
        return;
    if (is_worth_telling(resume, saving))
        tell_scheduler(resume, saving);
    for (uint32_t i = 0; i < saving->count; i++)
        if (--saving->slots[i].future->refs == 0)
            future_forget(saving->slots[i].future);
    list_remove(&saving->link);
    free(saving);
}

static void give_up(resume_t *resume, slot_t *slot, const char *cause)
{
    resume_warn(resume, WARNING_UNSAVED, cause);
    finish(resume, slot, NULL);
}

static void search(resume_t *resume, slot_t *slot)
{
    if (!resume->client->config.survives || ++slot->n_searches > MOST_SEARCHES) {
        give_up(resume, slot, "a result is not where it was said to be");
    } else if (resume->client->ended.status != GDRT_OK) { /* too late to make it again */
        finish(resume, slot, NULL);
    } else {
        set_stage(resume, slot, STAGE_LOCATING);
        mailbag_post_id(resume_mailbag(resume), SCHEDULER_PEER, MSG_LOCATE, slot->future->id);
    }
}

static void on_logged(const scribe_order_t *order, const saved_t *saved, const fault_t *fault)
{
    resume_t *resume = order->owner;
    if (fault)
        resume_warn(resume, WARNING_UNSAVED, fault->text);
    if (order->type == LEDGER_OUTPUT)
        finish(resume, idmap_get(&resume->slots, order->id), saved);
    else
        resume->n_writing--;
}

/* Writes a copy of some bytes to this process's own log. */
static bool log_copy(resume_t *resume, scribe_order_t order, const object_t *bytes)
{
    fault_t fault;
    order.done = on_logged;
    order.owner = resume;
    order.object = object_allocate(bytes->size, bytes->meta, bytes->meta_size, bytes->size, &fault);
    if (order.object)
        copy_bytes(order.object->data, bytes->data, bytes->size);
    const bool ok = order.object && scribe_post(resume->scribe, &order, &fault);
    object_release(order.object);
    if (!ok)
        resume_warn(resume, WARNING_UNSAVED, fault.text);
    return ok;
}

/* If the task has a stored output too, a worker may have to read this one back. */
static void log_inline(resume_t *resume, slot_t *slot, const wire_object_t *value)
{
    const scribe_order_t order = {.type = LEDGER_OUTPUT,
                                  .key = future_key(slot->future),
                                  .home = SAVED_INLINE,
                                  .syncs =
                                      slot->saving->count > 1 && resume->client->config.survives,
                                  .id = value->id};
    const object_t bytes = {.size = value->size,
                            .data = (void *)wire_object_bytes(value),
                            .meta_size = value->meta_size,
                            .meta = (void *)wire_object_meta(value)};
    if (!log_copy(resume, order, &bytes))
        finish(resume, slot, NULL);
}

static void ask_owner(resume_t *resume, slot_t *slot, uint32_t owner)
{
    if (map_get(&resume->gone, (uint64_t)owner + 1)) {
        search(resume, slot);
        return;
    }
    slot->owner = owner;
    list_push_back(&resume->asked, &slot->link);
    const wire_save_t save = {slot->future->id, future_key(slot->future)};
    message_write(mailbag_to(resume_mailbag(resume), owner), MSG_SAVE, &save, sizeof save);
}

void saving_on_outcome(resume_t *resume, uint64_t id, const wire_object_t *value)
{
    slot_t *slot = idmap_get(&resume->slots, id);
    if (!slot || slot->stage == STAGE_WRITING)
        return;
    if (!value) {
        finish(resume, slot, NULL);
        return;
    }
    slot->size = value->size;
    set_stage(resume, slot, STAGE_WRITING);
    if (value->home == HOME_INLINE)
        log_inline(resume, slot, value);
    else
        ask_owner(resume, slot, value->owner);
}

bool saving_on_written(resume_t *resume, uint32_t from, reader_t *body, fault_t *fault)
{
    const wire_written_t *written = READ(body, wire_written_t);
    const char *cause = read_text(body);
    if (!written || body->failed || !written->id ||
        (written->status == GDRT_OK && !saved_is_sound(&written->saved)))
        return reject_message(fault);
    slot_t *slot = idmap_get(&resume->slots, written->id);
    if (!slot || list_is_empty(&slot->link) || slot->owner != from) /* it was given up as lost */
        return true;
    if (written->status == GDRT_OK)
        finish(resume, slot, &written->saved);
    else if (written->status == GDRT_ERR_LOST)
        search(resume, slot);
    else
        give_up(resume, slot, cause);
    return true;
}

void saving_on_peer_gone(resume_t *resume, uint32_t peer)
{
    LIST_EACH (link, &resume->asked) {
        slot_t *slot = CONTAINER_OF(link, slot_t, link);
        if (slot->owner == peer)
            search(resume, slot);
    }
}

static bool watch_task(resume_t *resume, gdrt_future_t *const *outputs, uint32_t count)
{
    saving_t *saving = malloc(sizeof *saving + count * sizeof(slot_t));
    if (!saving)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (idmap_add(&resume->slots, outputs[i]->id, &saving->slots[i]))
            continue;
        while (i)
            idmap_remove(&resume->slots, outputs[--i]->id);
        free(saving);
        return false;
    }
    saving->count = saving->n_left = count;
    list_push_back(&resume->savings, &saving->link);
    for (uint32_t i = 0; i < count; i++) {
        saving->slots[i] = (slot_t){.saving = saving, .future = future_hold(outputs[i])};
        list_init(&saving->slots[i].link);
    }
    return true;
}

void saving_watch(resume_t *resume, gdrt_future_t *const *outputs, size_t count, uint32_t per_task)
{
    for (size_t i = 0; i < count; i += per_task)
        if (!watch_task(resume, outputs + i, per_task))
            resume_warn(resume, WARNING_UNSAVED, "out of heap memory");
    for (size_t i = 0; i < count; i++)
        if (future_is_settled(outputs[i]))
            saving_on_outcome(resume, outputs[i]->id, outputs[i]->value);
}

static bool has_room(void *arg)
{
    const resume_t *resume = arg;
    const uint64_t most_bytes =
        (uint64_t)BACKLOG_BYTES_PER_WORKER * client_width(&resume->client->own);
    return (resume->n_writing < BACKLOG_RESULTS && resume->bytes_writing < most_bytes) ||
           resume->client->ended.status != GDRT_OK;
}

void saving_keep_pace(resume_t *resume)
{
    if (!has_room(resume))
        loop_wait(resume->client->config.loop, has_room, resume, NEVER);
}

void saving_add_manifest(const gdrt_t *rt, ledger_key_t key, const void *data, size_t size)
{
    resume_t *resume = rt->client->resume;
    if (!data) {
        resume_warn(resume, WARNING_UNSAVED, "out of heap memory");
        return;
    }
    const scribe_order_t order = {.type = LEDGER_MANIFEST, .key = key, .home = SAVED_HOST};
    loop_lock(rt->client->config.loop);
    resume->n_writing += log_copy(resume, order, &(object_t){.size = size, .data = (void *)data});
    loop_unlock(rt->client->config.loop);
}

void saving_drop_all(resume_t *resume)
{
    for (list_t *link; (link = list_pop_front(&resume->savings));) {
        saving_t *saving = CONTAINER_OF(link, saving_t, link);
        for (uint32_t i = 0; i < saving->count; i++)
            gdrt_release(saving->slots[i].future);
        free(saving);
    }
    idmap_free(&resume->slots);
}
