/* Opening a checkpoint folder, and its index. */
#include "checkpoint/ledger.h"

#include "base/log.h"
#include "base/memory.h"
#include "checkpoint/ledger_folder.h"
#include "checkpoint/ledger_lock.h"
#include "checkpoint/ledger_scan.h"
#include "checkpoint/ledger_state.h"
#include "checkpoint/ledger_table.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdalign.h>

enum { MOST_NOTES = 5 }; /* a lost job of 300 ranks may have left 300 torn logs */

struct ledger {
    ledger_lock_t *lock;
    ledger_run_t run;
    map_t outputs, manifests;
    size_t n_flawed_logs, n_states_found;
    pthread_mutex_t state_lock;
    ledger_state_t state;
    ledger_writer_t *state_writer;
    char folder[PATH_MAX];
};

typedef struct item {
    ledger_key_t key;
    ledger_entry_t entry;
    alignas(max_align_t) uint8_t bytes[]; /* a small payload, then the metadata */
} item_t;

static bool add_entry(void *context, const ledger_entry_t *entry, fault_t *fault)
{
    ledger_t *ledger = context;
    const ledger_record_t *record = &entry->record;
    if (record->type == LEDGER_STATE)
        return ledger_state_note(&ledger->state, entry, fault);
    const size_t kept = entry->payload ? record->size : 0;
    item_t *item = malloc(sizeof *item + kept + record->meta_size);
    if (!item)
        return FAIL_NO_HEAP(fault);
    item->key = record->key;
    item->entry = *entry;
    item->entry.payload = entry->payload ? memcpy(item->bytes, entry->payload, kept) : NULL;
    item->entry.record.meta = memcpy(item->bytes + kept, record->meta, record->meta_size);
    return ledger_table_put(record->type == LEDGER_OUTPUT ? &ledger->outputs : &ledger->manifests,
                            item, fault);
}

static void note_flaw(ledger_t *ledger, const ledger_log_t *log, const char *flaw)
{
    log_line(++ledger->n_flawed_logs <= MOST_NOTES ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "%s/%s %s",
             ledger->folder, ledger_log_name(log->run, log->id).text, flaw);
}

static bool index_log(ledger_t *ledger, const ledger_log_t *log, fault_t *fault)
{
    const ledger_label_t label = {ledger->run.folder_id, log->run, log->id};
    if (log->label.folder_id && memcmp(&log->label, &label, sizeof label) != 0) {
        note_flaw(ledger, log,
                  log->label.folder_id == label.folder_id
                      ? "was written under another name, and is not used"
                      : "belongs to another checkpoint folder, and is not used");
        return true;
    }
    ledger_damage_t damage;
    if (!ledger_scan(ledger->folder, label, add_entry, ledger, &damage, fault))
        return false;
    if (damage.bytes) {
        char flaw[160];
        snprintf(flaw, sizeof flaw,
                 "has %" PRIu64 " unfinished or damaged bytes, from byte %" PRIu64
                 "; what they held will be computed again",
                 damage.bytes, damage.first_at);
        note_flaw(ledger, log, flaw);
    } else if (!log->label.folder_id) {
        note_flaw(ledger, log, "has an unfinished or damaged label");
    }
    return true;
}

static bool index_logs(ledger_t *ledger, const ledger_contents_t *contents, fault_t *fault)
{
    ledger->run = (ledger_run_t){contents->folder_id, 1};
    for (size_t i = 0; i < contents->n_logs; i++) {
        ledger->run.number = contents->logs[i].run + 1;
        if (!index_log(ledger, &contents->logs[i], fault))
            return false;
    }
    if (ledger->n_flawed_logs > MOST_NOTES)
        log_line(LOG_LEVEL_WARN, "%zu more logs in %s have flaws; GDRT_LOG=debug names them",
                 ledger->n_flawed_logs - MOST_NOTES, ledger->folder);
    return true;
}

static bool read_folder(ledger_t *ledger, fault_t *fault)
{
    ledger_contents_t contents;
    const bool ok = ledger_read_contents(ledger->folder, &contents, fault) &&
                    ledger_settle_folder_id(ledger->folder, &contents, fault) &&
                    index_logs(ledger, &contents, fault) &&
                    ledger_state_settle(&ledger->state, ledger->folder, fault);
    free(contents.logs);
    ledger->n_states_found = ledger_state_count(&ledger->state);
    return ok;
}

/* Before the lock is taken, which would touch the folder. */
static bool check_format(const char *folder, fault_t *fault)
{
    ledger_contents_t contents;
    const bool ok = ledger_read_contents(folder, &contents, fault);
    free(contents.logs);
    return ok;
}

static bool take_folder(ledger_t *ledger, const char *folder, fault_t *fault)
{
    if (!ledger_make_folder(folder, ledger->folder, fault) || !check_format(ledger->folder, fault))
        return false;
    ledger->lock = ledger_lock_take(ledger->folder, LEDGER_LEASE_TIME, fault);
    if (!ledger->lock || !read_folder(ledger, fault))
        return false;
    ledger->state_writer = ledger_writer_new(ledger->folder, ledger->run, fault);
    return ledger->state_writer != NULL;
}

ledger_t *ledger_open(const char *folder, fault_t *fault)
{
    ledger_t *ledger = calloc(1, sizeof *ledger);
    if (!ledger) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    pthread_mutex_init(&ledger->state_lock, NULL);
    if (take_folder(ledger, folder, fault))
        return ledger;
    ledger_close(ledger);
    return NULL;
}

void ledger_close(ledger_t *ledger)
{
    if (!ledger)
        return;
    ledger_writer_close(ledger->state_writer);
    ledger_lock_release(ledger->lock);
    ledger_state_free(&ledger->state);
    ledger_table_free(&ledger->outputs);
    ledger_table_free(&ledger->manifests);
    pthread_mutex_destroy(&ledger->state_lock);
    free(ledger);
}

const char *ledger_folder(const ledger_t *ledger)
{
    return ledger->folder;
}

ledger_run_t ledger_run(const ledger_t *ledger)
{
    return ledger->run;
}

const ledger_entry_t *ledger_find(const ledger_t *ledger, ledger_type_t type, ledger_key_t key)
{
    if (type == LEDGER_STATE)
        return NULL;
    const item_t *item =
        ledger_table_get(type == LEDGER_OUTPUT ? &ledger->outputs : &ledger->manifests, key);
    return item ? &item->entry : NULL;
}

size_t ledger_count(const ledger_t *ledger, ledger_type_t type)
{
    if (type == LEDGER_STATE)
        return ledger->n_states_found;
    return type == LEDGER_OUTPUT ? ledger->outputs.count : ledger->manifests.count;
}

bool ledger_save_state(ledger_t *ledger, ledger_key_t key, const void *data, size_t size,
                       fault_t *fault)
{
    pthread_mutex_lock(&ledger->state_lock);
    const bool ok = ledger_lock_check(ledger->lock, fault) &&
                    ledger_state_save(&ledger->state, ledger->state_writer, key, data, size, fault);
    pthread_mutex_unlock(&ledger->state_lock);
    return ok;
}

bool ledger_find_state(ledger_t *ledger, ledger_key_t key, ledger_place_t *place)
{
    pthread_mutex_lock(&ledger->state_lock);
    const bool is_found = ledger_state_find(&ledger->state, key, place);
    pthread_mutex_unlock(&ledger->state_lock);
    return is_found;
}

bool ledger_sync_state(ledger_t *ledger, fault_t *fault)
{
    return ledger_writer_sync(ledger->state_writer, fault);
}
