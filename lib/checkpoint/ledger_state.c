#include "checkpoint/ledger_state.h"

#include "base/log.h"
#include "base/memory.h"
#include "checkpoint/ledger_format.h"
#include "checkpoint/ledger_table.h"
#include "checkpoint/ledger_writer.h"

enum { AT_SERIAL = 0, AT_DIGEST = 8, AT_BASE = 16, META_SIZE = 40 };

typedef struct value {
    uint64_t term; /* of the digest; 0 if there is no value */
    ledger_place_t place;
} value_t;

typedef struct name {
    ledger_key_t key;
    value_t value;
} name_t;

typedef struct ledger_save {
    ledger_key_t key;
    value_t value, replaced;
    ledger_moment_t base;
    uint64_t serial, digest;
    bool is_verified;
} save_t;

static uint64_t term_of(ledger_key_t key, uint64_t log, uint64_t serial)
{
    const uint64_t words[] = {htole64(key.low), htole64(key.high), htole64(log), htole64(serial)};
    return XXH3_64bits(words, sizeof words) | 1;
}

static name_t *name_of(ledger_state_t *state, ledger_key_t key, fault_t *fault)
{
    name_t *name = ledger_table_get(&state->names, key);
    if (name)
        return name;
    name = duplicate_bytes(&(name_t){.key = key}, sizeof *name);
    const bool ok = name ? ledger_table_put(&state->names, name, fault) : FAIL_NO_HEAP(fault);
    return ok ? name : NULL;
}

static void set_value(ledger_state_t *state, name_t *name, value_t value)
{
    state->digest += value.term - name->value.term;
    name->value = value;
}

bool ledger_state_note(ledger_state_t *state, const ledger_entry_t *entry, fault_t *fault)
{
    if (entry->record.meta_size != META_SIZE)
        return true;
    if (!ARRAY_RESERVE(state->saves, state->capacity, state->n_saves + 1))
        return FAIL_NO_HEAP(fault);
    const uint8_t *meta = entry->record.meta;
    const uint64_t serial = ledger_get(meta + AT_SERIAL);
    state->saves[state->n_saves++] = (save_t){
        .key = entry->record.key,
        .value = {term_of(entry->record.key, entry->place.log, serial), entry->place},
        .base = {ledger_get(meta + AT_BASE), ledger_get(meta + AT_BASE + 8),
                 ledger_get(meta + AT_BASE + 16)},
        .serial = serial,
        .digest = ledger_get(meta + AT_DIGEST),
        .is_verified = entry->payload != NULL,
    };
    return true;
}

/* Keeps the saves that led to the newest, and drops those that some run went back behind. Where a
 * run's log is gone, the run before it is taken on trial: the digests decide. */
static void keep_history(ledger_state_t *state)
{
    ledger_moment_t wanted = {.run = UINT64_MAX}, before = wanted;
    size_t first_kept = state->n_saves;
    uint64_t log = 0;
    for (size_t i = state->n_saves; i-- > 0;) {
        const save_t save = state->saves[i];
        const ledger_place_t *place = &save.value.place;
        if (place->log != log)
            wanted = before;
        log = place->log;
        const bool is_wanted = place->run == wanted.run && place->log == wanted.log;
        if (is_wanted || place->run < wanted.run)
            before = save.base;
        if (is_wanted ? save.serial <= wanted.serial : place->run < wanted.run)
            state->saves[--first_kept] = save;
    }
    state->n_saves -= first_kept;
    memmove(state->saves, state->saves + first_kept, state->n_saves * sizeof *state->saves);
}

static bool replay(ledger_state_t *state, fault_t *fault)
{
    for (size_t i = 0; i < state->n_saves; i++) {
        save_t *save = &state->saves[i];
        name_t *name = name_of(state, save->key, fault);
        if (!name)
            return false;
        save->replaced = name->value;
        set_value(state, name, save->value);
    }
    return true;
}

static void go_back(ledger_state_t *state, size_t n_saves)
{
    while (state->n_saves > n_saves) {
        const save_t *save = &state->saves[--state->n_saves];
        set_value(state, ledger_table_get(&state->names, save->key), save->replaced);
    }
}

/* Counts the saves before the first that is current and damaged. */
static bool count_intact(ledger_state_t *state, const char *folder, size_t *count, fault_t *fault)
{
    for (*count = 0; *count < state->n_saves; ++*count) {
        save_t *save = &state->saves[*count];
        const name_t *name = ledger_table_get(&state->names, save->key);
        if (save->is_verified || name->value.term != save->value.term)
            continue;
        save->is_verified = ledger_verify(folder, &save->value.place, fault);
        if (!save->is_verified)
            return fault->status == GDRT_ERR_LOST;
    }
    return true;
}

static bool find_intact_moment(ledger_state_t *state, const char *folder, fault_t *fault)
{
    while (state->n_saves) {
        const save_t *last = &state->saves[state->n_saves - 1];
        size_t n_intact = state->n_saves - 1;
        if (last->digest == state->digest && !count_intact(state, folder, &n_intact, fault))
            return false;
        if (n_intact == state->n_saves) {
            const ledger_place_t *place = &last->value.place;
            state->base = (ledger_moment_t){place->run, place->log, last->serial};
            break;
        }
        go_back(state, n_intact);
    }
    return true;
}

bool ledger_state_settle(ledger_state_t *state, const char *folder, fault_t *fault)
{
    if (!state->n_saves)
        return true;
    keep_history(state);
    const size_t n_found = state->n_saves;
    if (!replay(state, fault) || !find_intact_moment(state, folder, fault))
        return false;
    if (state->n_saves < n_found)
        log_line(LOG_LEVEL_WARN, "some named state in %s is damaged, so all of it goes back to %s",
                 folder, state->n_saves ? "an earlier save" : "before the first save");
    free(state->saves);
    state->saves = NULL;
    return true;
}

bool ledger_state_save(ledger_state_t *state, ledger_writer_t *writer, ledger_key_t key,
                       const void *data, size_t size, fault_t *fault)
{
    name_t *name = name_of(state, key, fault);
    if (!name)
        return false;
    value_t value = {.term = term_of(key, ledger_writer_log(writer), ++state->serial)};
    uint8_t meta[META_SIZE];
    ledger_put(meta + AT_SERIAL, state->serial);
    ledger_put(meta + AT_DIGEST, state->digest + value.term - name->value.term);
    ledger_put(meta + AT_BASE, state->base.run);
    ledger_put(meta + AT_BASE + 8, state->base.log);
    ledger_put(meta + AT_BASE + 16, state->base.serial);
    const ledger_record_t record = {LEDGER_STATE, key, meta, sizeof meta, size};
    if (!ledger_append(writer, &record, data, &value.place, fault))
        return false;
    set_value(state, name, value);
    return true;
}

bool ledger_state_find(const ledger_state_t *state, ledger_key_t key, ledger_place_t *place)
{
    const name_t *name = ledger_table_get(&state->names, key);
    if (!name || !name->value.term)
        return false;
    *place = name->value.place;
    return true;
}

size_t ledger_state_count(const ledger_state_t *state)
{
    size_t count = 0;
    MAP_EACH (slot, &state->names)
        count += ((const name_t *)slot->value)->value.term != 0;
    return count;
}

void ledger_state_free(ledger_state_t *state)
{
    free(state->saves);
    ledger_table_free(&state->names);
}
