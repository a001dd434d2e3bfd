/* A checkpoint folder of two logs, an id file and a lock. An input is a byte of flags, and then the
 * files, with SEPARATOR between them. Random bytes pass no checksum, so one flag repairs those. */
#include "base/log.h"
#include "base/memory.h"
#include "checkpoint/ledger_lease.h"
#include "checkpoint/ledger_scan.h"
#include "fuzz.h"

#include <fcntl.h>

#define SEPARATOR "\xffNEXT\xff"
enum { REPAIR = 1, FOLDER_ID = 77, SEPARATOR_SIZE = sizeof SEPARATOR - 1, N_LOGS = 2 };
enum { AT_PAYLOAD_SIZE = 32, STATE_META_SIZE = 40, BIG = LEDGER_SMALL_PAYLOAD + 1 };

typedef struct bytes {
    uint8_t *data;
    size_t size;
} bytes_t;

static ledger_label_t label_of(uint64_t run)
{
    return (ledger_label_t){FOLDER_ID, run, run};
}

static bytes_t next_file(bytes_t *rest)
{
    const uint8_t *end =
        rest->data ? memmem(rest->data, rest->size, SEPARATOR, SEPARATOR_SIZE) : NULL;
    const bytes_t file = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    const size_t used = file.size + (end ? SEPARATOR_SIZE : 0);
    *rest = (bytes_t){rest->data + used, rest->size - used};
    return file;
}

static void repair(bytes_t log, ledger_label_t label)
{
    for (size_t at = log.size; at-- > LEDGER_LABEL_SIZE;) { /* backwards: records may overlap */
        uint8_t *header = log.data + at;
        const size_t room = log.size - at;
        const size_t header_size = room >= LEDGER_HEADER_SIZE ? ledger_header_size(header) : 0;
        if (!header_size || header_size > room)
            continue;
        const size_t size = min_u64(ledger_get(header + AT_PAYLOAD_SIZE), room - header_size);
        ledger_seal_header(header, XXH3_64bits(header + header_size, size), ledger_seed(label), at);
    }
}

static void check_place(const ledger_place_t *place, const void *kept, bool must_load)
{
    fault_t fault;
    void *payload = malloc(place->size + 1);
    const bool is_intact = ledger_load(fuzz_folder(), place, payload, &fault);
    FUZZ_CHECK(is_intact ? XXH3_64bits(payload, place->size) == place->checksum
                         : !must_load && fault.status == GDRT_ERR_LOST);
    FUZZ_CHECK(!kept || memcmp(kept, payload, place->size) == 0);
    free(payload);
}

static bool check_key(void *ledger, const ledger_entry_t *scanned, fault_t *fault)
{
    (void)fault;
    const ledger_record_t *record = &scanned->record;
    const ledger_entry_t *entry = ledger_find(ledger, record->type, record->key);
    ledger_place_t place;
    if (entry)
        check_place(&entry->place, entry->payload, entry->payload != NULL);
    if (ledger_find_state(ledger, record->key, &place))
        check_place(&place, NULL, true);
    return true;
}

static void check_lease(bytes_t bytes)
{
    fuzz_write_file("lease", bytes.data, bytes.size); /* as a lock, it would be waited for */
    ledger_file_t file;
    ledger_lease_t lease;
    fault_t fault;
    FUZZ_CHECK(ledger_file_open(&file, fuzz_folder(), "lease", O_RDONLY, &fault));
    FUZZ_CHECK(ledger_lease_read(&file, &lease, &fault));
    FUZZ_CHECK(strlen(lease.holder) < sizeof lease.holder);
    ledger_file_close(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    log_set_level(LOG_LEVEL_ERROR);
    uint8_t *copy = duplicate_bytes(data, size);
    bytes_t rest = {copy + 1, size - 1};
    for (uint64_t run = 1; run <= N_LOGS; run++) {
        const bytes_t log = next_file(&rest);
        if (data[0] & REPAIR)
            repair(log, label_of(run));
        fuzz_write_file(ledger_log_name(run, run).text, log.data, log.size);
    }
    const bytes_t id = next_file(&rest);
    fuzz_write_file(LEDGER_ID_FILE, id.data, id.size);
    check_lease(rest);
    free(copy);

    fault_t fault;
    ledger_t *ledger = ledger_open(fuzz_folder(), &fault);
    FUZZ_CHECK(ledger || strstr(fault.text, "newer"));
    for (uint64_t run = 1; ledger && run <= N_LOGS; run++)
        FUZZ_CHECK(ledger_scan(fuzz_folder(), label_of(run), check_key, ledger,
                               &(ledger_damage_t){0}, &fault));
    ledger_close(ledger);
    return 0;
}

/* Seeds need fixed ids, which no writer has, so they are put together here. */

static void add_label(bytes_t *seed, ledger_label_t label)
{
    ledger_encode_label(seed->data + seed->size, label, LEDGER_VERSION);
    seed->size += LEDGER_LABEL_SIZE;
}

static void add_record(bytes_t *seed, ledger_record_t record)
{
    ledger_encode_header(seed->data + seed->size, &record);
    seed->size += LEDGER_HEADER_SIZE + record.meta_size + record.size;
}

static void add_separator(bytes_t *seed)
{
    memcpy(seed->data + seed->size, SEPARATOR, SEPARATOR_SIZE);
    seed->size += SEPARATOR_SIZE;
}

/* Each run saves the same two names, and starts from the last save of the run before. */
static void add_log(bytes_t *seed, uint64_t run, uint64_t terms[2], size_t largest)
{
    const size_t start = seed->size;
    add_label(seed, label_of(run));
    add_record(seed, (ledger_record_t){LEDGER_OUTPUT, {run, 0}, "meta", 4, largest});
    add_record(seed, (ledger_record_t){LEDGER_MANIFEST, {1, 0}, .size = 8});
    for (uint64_t serial = 1; serial <= 2; serial++) {
        const uint64_t name[] = {htole64(serial), 0, htole64(run), htole64(serial)};
        terms[serial - 1] = XXH3_64bits(name, sizeof name) | 1;
        const uint64_t meta[] = {htole64(serial), htole64(terms[0] + terms[1]), htole64(run - 1),
                                 htole64(run - 1), htole64(run > 1 ? 2 : 0)};
        add_record(
            seed,
            (ledger_record_t){
                LEDGER_STATE, {serial, 0}, meta, STATE_META_SIZE, serial == run ? largest : 4});
    }
    repair((bytes_t){seed->data + start, seed->size - start}, label_of(run));
    add_separator(seed);
}

void fuzz_seeds(fuzz_add_seed_fn *add)
{
    for (uint8_t flags = 0; flags < 4; flags++) {
        uint8_t data[8192] = {flags};
        bytes_t seed = {data, 1};
        uint64_t terms[2] = {0};
        for (uint64_t run = 1; run <= N_LOGS; run++)
            add_log(&seed, run, terms, flags & 2 ? BIG : 3);
        add_label(&seed, label_of(0));
        add_separator(&seed);
        add(data, seed.size + 256);
    }
}
