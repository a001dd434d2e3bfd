#include "checkpoint/ledger_scan.h"

#include "base/memory.h"
#include "checkpoint/ledger_file.h"

#include <fcntl.h>

/* Reads grow while records follow each other closely, and are short again after a large payload. */
enum { SHORTEST_READ = 4 << 10, LONGEST_READ = 1 << 20 };

typedef struct scan {
    ledger_file_t file;
    uint64_t seed;
    uint8_t *window;
    uint64_t start, end; /* of the window, in the file */
    size_t read_size;
    bool has_failed;
    fault_t *fault;
} scan_t;

/* NULL if the file ends first, or cannot be read. Valid until the next call. */
static const uint8_t *look(scan_t *scan, uint64_t at, size_t size)
{
    if (scan->has_failed || at + size > scan->file.size)
        return NULL;
    if (at < scan->start || at + size > scan->end) {
        scan->read_size = at > scan->end + SHORTEST_READ
                              ? SHORTEST_READ
                              : min_u64(2 * scan->read_size, LONGEST_READ);
        const size_t wanted = min_u64(max_u64(size, scan->read_size), scan->file.size - at);
        size_t got;
        scan->has_failed =
            !ledger_file_read(&scan->file, at, scan->window, wanted, &got, scan->fault);
        scan->start = at;
        scan->end = at + got;
        if (scan->has_failed || got < size)
            return NULL;
    }
    return scan->window + (at - scan->start);
}

/* Whether a sound header is there, with all of its payload, which is sound too if it is small. */
static bool read_record(scan_t *scan, uint64_t at, ledger_entry_t *entry)
{
    const uint8_t *header = look(scan, at, LEDGER_HEADER_SIZE);
    const size_t header_size = header ? ledger_header_size(header) : 0;
    header = header_size ? look(scan, at, header_size) : NULL;
    if (!header || !ledger_decode_header(header, scan->seed, at, entry) ||
        entry->place.size > scan->file.size - entry->place.offset)
        return false;
    if (entry->place.size > LEDGER_SMALL_PAYLOAD)
        return true;
    header = look(scan, at, header_size + entry->place.size);
    if (!header)
        return false;
    entry->record.meta = header + LEDGER_HEADER_SIZE;
    entry->payload = header + header_size;
    return XXH3_64bits(entry->payload, entry->place.size) == entry->place.checksum;
}

/* Where the next header may be, or the end of the file. */
static uint64_t find_mark(scan_t *scan, uint64_t at)
{
    for (const uint8_t *bytes; (bytes = look(scan, at, LEDGER_HEADER_SIZE));) {
        const uint8_t *found = memmem(bytes, scan->end - at, LEDGER_MARK, LEDGER_MARK_SIZE);
        if (found)
            return at + (uint64_t)(found - bytes);
        at = scan->end - (LEDGER_MARK_SIZE - 1);
    }
    return scan->file.size;
}

static bool visit_records(scan_t *scan, ledger_label_t label, ledger_entry_fn visit, void *context,
                          ledger_damage_t *damage)
{
    for (uint64_t at = LEDGER_LABEL_SIZE; at < scan->file.size;) {
        ledger_entry_t entry;
        if (read_record(scan, at, &entry)) {
            entry.place.run = label.run;
            entry.place.log = label.log;
            if (!visit(context, &entry, scan->fault))
                return false;
            at = entry.place.offset + entry.place.size;
        } else {
            const uint64_t next = find_mark(scan, at + 1);
            damage->first_at = damage->bytes ? damage->first_at : at;
            damage->bytes += next - at;
            at = next;
        }
    }
    return !scan->has_failed;
}

bool ledger_scan(const char *folder, ledger_label_t label, ledger_entry_fn visit, void *context,
                 ledger_damage_t *damage, fault_t *fault)
{
    *damage = (ledger_damage_t){0};
    scan_t scan = {.seed = ledger_seed(label), .read_size = SHORTEST_READ, .fault = fault};
    if (!ledger_file_open(&scan.file, folder, ledger_log_name(label.run, label.log).text, O_RDONLY,
                          fault))
        return false;
    scan.window = malloc(min_u64(scan.file.size + 1, LONGEST_READ));
    const bool ok =
        scan.window ? visit_records(&scan, label, visit, context, damage) : FAIL_NO_HEAP(fault);
    free(scan.window);
    ledger_file_close(&scan.file);
    return ok;
}
