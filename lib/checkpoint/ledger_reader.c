/* Reading a payload by its place. The file is opened afresh, so that NFS shows what was synced. */
#include "base/memory.h"
#include "checkpoint/ledger_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum { SLICE = 512 << 10 }; /* is still in the cache for the checksum */

struct ledger_reader {
    ledger_file_t file;
    ledger_place_t place;
    XXH3_state_t *checksum;
    uint64_t done;
    char folder[];
};

static bool fail_as_lost(const ledger_reader_t *reader, const char *state, fault_t *fault)
{
    return FAIL(
        fault, GDRT_ERR_LOST, "the %" PRIu64 " bytes saved at byte %" PRIu64 " of %.700s/%s are %s",
        reader->place.size, reader->place.offset, reader->folder, reader->file.name.text, state);
}

static bool open_log(ledger_reader_t *reader, fault_t *fault)
{
    const ledger_place_t *place = &reader->place;
    if (!ledger_file_open(&reader->file, reader->folder,
                          ledger_log_name(place->run, place->log).text, O_RDONLY, fault))
        return reader->file.error == ENOENT && fail_as_lost(reader, "gone, with the file", fault);
    if (place->offset > reader->file.size || place->size > reader->file.size - place->offset)
        return fail_as_lost(reader, "cut short", fault);
    reader->checksum = XXH3_createState();
    if (!reader->checksum)
        return FAIL_NO_HEAP(fault);
    XXH3_64bits_reset(reader->checksum);
    return true;
}

ledger_reader_t *ledger_reader_open(const char *folder, const ledger_place_t *place, fault_t *fault)
{
    const size_t folder_size = strlen(folder) + 1;
    ledger_reader_t *reader = calloc(1, sizeof *reader + folder_size);
    if (!reader) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    memcpy(reader->folder, folder, folder_size);
    reader->place = *place;
    if (open_log(reader, fault))
        return reader;
    ledger_reader_close(reader);
    return NULL;
}

void ledger_reader_close(ledger_reader_t *reader)
{
    if (!reader)
        return;
    ledger_file_close(&reader->file);
    XXH3_freeState(reader->checksum);
    free(reader);
}

bool ledger_read(ledger_reader_t *reader, void *piece, size_t size, fault_t *fault)
{
    if (size > reader->place.size - reader->done)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "a read goes beyond a checkpoint record of %" PRIu64 " bytes",
                    reader->place.size);
    for (size_t at = 0; at < size; at += SLICE) {
        char *slice = (char *)piece + at;
        const size_t length = min_u64(size - at, SLICE);
        size_t got;
        if (!ledger_file_read(&reader->file, reader->place.offset + reader->done, slice, length,
                              &got, fault))
            return reader->file.error == EIO && fail_as_lost(reader, "unreadable", fault);
        if (got < length)
            return fail_as_lost(reader, "cut short", fault);
        XXH3_64bits_update(reader->checksum, slice, length);
        reader->done += length;
    }
    return reader->done < reader->place.size ||
           XXH3_64bits_digest(reader->checksum) == reader->place.checksum ||
           fail_as_lost(reader, "damaged", fault);
}

bool ledger_load(const char *folder, const ledger_place_t *place, void *out, fault_t *fault)
{
    ledger_reader_t *reader = ledger_reader_open(folder, place, fault);
    const bool ok = reader && ledger_read(reader, out, place->size, fault);
    ledger_reader_close(reader);
    return ok;
}

bool ledger_verify(const char *folder, const ledger_place_t *place, fault_t *fault)
{
    void *slice = malloc(min_u64(place->size, SLICE) + 1);
    if (!slice)
        return FAIL_NO_HEAP(fault);
    ledger_reader_t *reader = ledger_reader_open(folder, place, fault);
    bool ok = reader != NULL;
    do
        ok = ok && ledger_read(reader, slice, min_u64(place->size - reader->done, SLICE), fault);
    while (ok && reader->done < place->size);
    ledger_reader_close(reader);
    free(slice);
    return ok;
}
