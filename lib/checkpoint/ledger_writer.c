/* A record's room is reserved under the lock, and filled outside it. The header of one that comes
 * in pieces is written last, so until then its room is a gap, which readers pass over. */
#include "checkpoint/ledger_writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "checkpoint/ledger_file.h"
#include "checkpoint/ledger_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define SYNC_DELAY SECOND
enum {
    SLICE = 512 << 10, /* is still in the cache for the second of checksum and system call */
    SHORT_META = 464,  /* fits on the stack */
};

struct ledger_writer {
    ledger_label_t label;
    uint64_t seed;
    pthread_mutex_t syncing; /* is taken before the lock */
    pthread_mutex_t lock;    /* of all that follows */
    pthread_cond_t changed;
    ledger_file_t file; /* once it is open, it stays as it is, and the syncer runs */
    pthread_t syncer;
    uint64_t end, n_finished, n_synced;
    bool is_closing;
    fault_t sync_fault; /* for good: the kernel reports lost pages only once */
    char folder[];
};

struct ledger_pen {
    ledger_writer_t *writer;
    XXH3_state_t *checksum;
    uint64_t start, size, written;
    size_t header_size;
    uint8_t header[];
};

ledger_writer_t *ledger_writer_new(const char *folder, ledger_run_t run, fault_t *fault)
{
    const size_t folder_size = strlen(folder) + 1;
    ledger_writer_t *writer = calloc(1, sizeof *writer + folder_size);
    if (!writer) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    memcpy(writer->folder, folder, folder_size);
    writer->label = (ledger_label_t){run.folder_id, run.number, ledger_random_id()};
    writer->seed = ledger_seed(writer->label);
    writer->file.fd = -1;
    writer->end = LEDGER_LABEL_SIZE;
    pthread_mutex_init(&writer->syncing, NULL);
    pthread_mutex_init(&writer->lock, NULL);
    thread_cond_init(&writer->changed);
    return writer;
}

uint64_t ledger_writer_log(const ledger_writer_t *writer)
{
    return writer->label.log;
}

/* With the lock. */
static bool is_sound(const ledger_writer_t *writer, fault_t *fault)
{
    if (writer->sync_fault.status != GDRT_OK)
        *fault = writer->sync_fault;
    return writer->sync_fault.status == GDRT_OK;
}

bool ledger_writer_sync(ledger_writer_t *writer, fault_t *fault)
{
    pthread_mutex_lock(&writer->syncing);
    pthread_mutex_lock(&writer->lock);
    const uint64_t n_finished = writer->n_finished, n_synced = writer->n_synced;
    pthread_mutex_unlock(&writer->lock);

    const bool is_synced = n_finished == n_synced || ledger_file_sync(&writer->file, fault);
    if (n_finished && !n_synced)
        ledger_sync_folder(writer->folder);

    pthread_mutex_lock(&writer->lock);
    writer->n_synced = n_finished;
    if (!is_synced)
        writer->sync_fault = *fault;
    const bool ok = is_sound(writer, fault);
    pthread_mutex_unlock(&writer->lock);
    pthread_mutex_unlock(&writer->syncing);
    return ok;
}

/* False when the writer closes. */
static bool await_records(ledger_writer_t *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->is_closing && writer->n_synced == writer->n_finished)
        pthread_cond_wait(&writer->changed, &writer->lock);
    const uint64_t due = clock_now() + SYNC_DELAY;
    while (!writer->is_closing && thread_cond_wait_until(&writer->changed, &writer->lock, due))
        ;
    const bool goes_on = !writer->is_closing;
    pthread_mutex_unlock(&writer->lock);
    return goes_on;
}

static void *keep_syncing(void *writer)
{
    fault_t fault; /* the next call reports it */
    while (await_records(writer))
        ledger_writer_sync(writer, &fault);
    return NULL;
}

void ledger_writer_close(ledger_writer_t *writer)
{
    if (!writer)
        return;
    if (writer->file.fd >= 0) {
        pthread_mutex_lock(&writer->lock);
        writer->is_closing = true;
        pthread_cond_signal(&writer->changed);
        pthread_mutex_unlock(&writer->lock);
        pthread_join(writer->syncer, NULL);
        fault_t fault;
        if (!ledger_writer_sync(writer, &fault))
            log_line(LOG_LEVEL_WARN, "%s", fault.text);
        ledger_file_close(&writer->file);
    }
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->lock);
    pthread_mutex_destroy(&writer->syncing);
    free(writer);
}

/* With the lock. */
static bool create_log(ledger_writer_t *writer, fault_t *fault)
{
    const ledger_name_t name = ledger_log_name(writer->label.run, writer->label.log);
    if (!ledger_check_folder_id(writer->folder, writer->label.folder_id, fault) ||
        !ledger_file_open(&writer->file, writer->folder, name.text, O_WRONLY | O_CREAT | O_EXCL,
                          fault))
        return false;
    uint8_t label[LEDGER_LABEL_SIZE];
    ledger_encode_label(label, writer->label, LEDGER_VERSION);
    if (ledger_file_write(&writer->file, 0, label, sizeof label, fault) &&
        thread_start(&writer->syncer, "gdrt-sync", keep_syncing, writer, fault))
        return true;
    ledger_file_close(&writer->file);
    ledger_file_remove(writer->folder, name.text);
    return false;
}

static bool check_record(const ledger_record_t *record, fault_t *fault)
{
    if (record->type < LEDGER_OUTPUT || record->type > LEDGER_STATE ||
        record->meta_size > LEDGER_META_MAX || record->size > LEDGER_LARGEST_LOG)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "a checkpoint cannot hold a record of type %d with %zu bytes of metadata and "
                    "%" PRIu64 " of data",
                    (int)record->type, record->meta_size, record->size);
    return true;
}

static bool reserve(ledger_writer_t *writer, uint64_t size, uint64_t *start, fault_t *fault)
{
    pthread_mutex_lock(&writer->lock);
    const bool ok = is_sound(writer, fault) && (writer->file.fd >= 0 || create_log(writer, fault));
    *start = writer->end;
    if (ok)
        writer->end += size;
    pthread_mutex_unlock(&writer->lock);
    return ok;
}

/* The last record's room is given back, which a full disk needs. Another's stays a gap. */
static void give_back(ledger_writer_t *writer, uint64_t start, uint64_t size)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->end == start + size && ftruncate(writer->file.fd, (off_t)start) == 0)
        writer->end = start;
    pthread_mutex_unlock(&writer->lock);
}

static void count_finished(ledger_writer_t *writer, ledger_place_t where, ledger_place_t *place)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->n_finished++ == writer->n_synced)
        pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    where.run = writer->label.run;
    where.log = writer->label.log;
    if (place)
        *place = where;
}

ledger_pen_t *ledger_begin(ledger_writer_t *writer, const ledger_record_t *record, fault_t *fault)
{
    if (!check_record(record, fault))
        return NULL;
    const size_t header_size = LEDGER_HEADER_SIZE + record->meta_size;
    ledger_pen_t *pen = malloc(sizeof *pen + header_size);
    XXH3_state_t *checksum = XXH3_createState();
    uint64_t start;
    if (!(pen && checksum ? reserve(writer, header_size + record->size, &start, fault)
                          : FAIL_NO_HEAP(fault))) {
        XXH3_freeState(checksum);
        free(pen);
        return NULL;
    }
    XXH3_64bits_reset(checksum);
    *pen = (ledger_pen_t){writer, checksum, start, record->size, .header_size = header_size};
    ledger_encode_header(pen->header, record);
    return pen;
}

static bool fail_on_size(const ledger_pen_t *pen, uint64_t given, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_INVALID,
                "a checkpoint record of %" PRIu64 " bytes was given %" PRIu64, pen->size, given);
}

bool ledger_write(ledger_pen_t *pen, const void *piece, size_t size, fault_t *fault)
{
    if (size > pen->size - pen->written)
        return fail_on_size(pen, pen->written + size, fault);
    for (size_t done = 0; done < size; done += SLICE) {
        const char *slice = (const char *)piece + done;
        const size_t length = min_u64(size - done, SLICE);
        if (!ledger_file_write(&pen->writer->file, pen->start + pen->header_size + pen->written,
                               slice, length, fault))
            return false;
        XXH3_64bits_update(pen->checksum, slice, length);
        pen->written += length;
    }
    return true;
}

static void free_pen(ledger_pen_t *pen)
{
    XXH3_freeState(pen->checksum);
    free(pen);
}

void ledger_abandon(ledger_pen_t *pen)
{
    if (!pen)
        return;
    give_back(pen->writer, pen->start, pen->header_size + pen->size);
    free_pen(pen);
}

bool ledger_finish(ledger_pen_t *pen, ledger_place_t *place, fault_t *fault)
{
    const ledger_place_t where = {.offset = pen->start + pen->header_size,
                                  .size = pen->size,
                                  .checksum = XXH3_64bits_digest(pen->checksum)};
    ledger_seal_header(pen->header, where.checksum, pen->writer->seed, pen->start);
    if ((pen->written != pen->size && !fail_on_size(pen, pen->written, fault)) ||
        !ledger_file_write(&pen->writer->file, pen->start, pen->header, pen->header_size, fault)) {
        ledger_abandon(pen);
        return false;
    }
    count_finished(pen->writer, where, place);
    free_pen(pen);
    return true;
}

static bool append_at_once(ledger_writer_t *writer, const ledger_record_t *record,
                           const void *payload, ledger_place_t *place, fault_t *fault)
{
    const size_t header_size = LEDGER_HEADER_SIZE + record->meta_size;
    uint64_t start;
    if (!check_record(record, fault) || !reserve(writer, header_size + record->size, &start, fault))
        return false;
    const ledger_place_t where = {.offset = start + header_size,
                                  .size = record->size,
                                  .checksum = XXH3_64bits(payload, record->size)};
    uint8_t header[LEDGER_HEADER_SIZE + SHORT_META];
    ledger_encode_header(header, record);
    ledger_seal_header(header, where.checksum, writer->seed, start);
    struct iovec parts[] = {{header, header_size}, {(void *)payload, record->size}};
    if (!ledger_file_write_parts(&writer->file, start, parts, record->size ? 2 : 1, fault)) {
        give_back(writer, start, header_size + record->size);
        return false;
    }
    count_finished(writer, where, place);
    return true;
}

bool ledger_append(ledger_writer_t *writer, const ledger_record_t *record, const void *payload,
                   ledger_place_t *place, fault_t *fault)
{
    if (record->meta_size <= SHORT_META && record->size <= SLICE)
        return append_at_once(writer, record, payload, place, fault);
    ledger_pen_t *pen = ledger_begin(writer, record, fault);
    if (pen && ledger_write(pen, payload, record->size, fault))
        return ledger_finish(pen, place, fault);
    ledger_abandon(pen);
    return false;
}
