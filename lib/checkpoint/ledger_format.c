#include "checkpoint/ledger_format.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>

static const uint8_t magic[8] = {'G', 'D', 'R', 'T', 'C', 'K', 'P', 'T'};
static const uint8_t mark[LEDGER_MARK_SIZE] = LEDGER_MARK;

enum { AT_VERSION = 8, AT_PREAMBLE_SUM = 16, AT_FOLDER = 24, AT_RUN = 32, AT_LOG = 40 };
enum { AT_LABEL_SUM = 48 };
enum { AT_HEADER_SUM = 4, AT_TYPE = 12, AT_META_SIZE = 14, AT_KEY = 16, AT_SIZE = 32 };
enum { AT_PAYLOAD_SUM = 40 };

/* Leaves room to count on from any number that a name can hold. */
#define LARGEST_NUMBER (UINT64_C(1) << 62)

static void put_short(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
}

static unsigned get_short(const uint8_t *at)
{
    return at[0] | (unsigned)at[1] << 8;
}

void ledger_encode_label(uint8_t out[LEDGER_LABEL_SIZE], ledger_label_t label, uint64_t version)
{
    memcpy(out, magic, sizeof magic);
    ledger_put(out + AT_VERSION, version);
    ledger_put(out + AT_PREAMBLE_SUM, XXH3_64bits(out, AT_PREAMBLE_SUM));
    ledger_put(out + AT_FOLDER, label.folder_id);
    ledger_put(out + AT_RUN, label.run);
    ledger_put(out + AT_LOG, label.log);
    ledger_put(out + AT_LABEL_SUM, XXH3_64bits(out, AT_LABEL_SUM));
}

uint64_t ledger_decode_version(const uint8_t *bytes, size_t size)
{
    const bool is_sound =
        size >= LEDGER_PREAMBLE_SIZE && memcmp(bytes, magic, sizeof magic) == 0 &&
        ledger_get(bytes + AT_PREAMBLE_SUM) == XXH3_64bits(bytes, AT_PREAMBLE_SUM);
    return is_sound ? ledger_get(bytes + AT_VERSION) : 0;
}

bool ledger_decode_label(const uint8_t *bytes, size_t size, ledger_label_t *label)
{
    if (size < LEDGER_LABEL_SIZE || ledger_decode_version(bytes, size) != LEDGER_VERSION ||
        ledger_get(bytes + AT_LABEL_SUM) != XXH3_64bits(bytes, AT_LABEL_SUM))
        return false;
    *label = (ledger_label_t){ledger_get(bytes + AT_FOLDER), ledger_get(bytes + AT_RUN),
                              ledger_get(bytes + AT_LOG)};
    return true;
}

uint64_t ledger_seed(ledger_label_t label)
{
    uint8_t bytes[LEDGER_LABEL_SIZE];
    ledger_encode_label(bytes, label, LEDGER_VERSION);
    return ledger_get(bytes + AT_LABEL_SUM);
}

void ledger_encode_header(uint8_t *out, const ledger_record_t *record)
{
    memcpy(out, mark, sizeof mark);
    put_short(out + AT_TYPE, record->type);
    put_short(out + AT_META_SIZE, record->meta_size);
    ledger_put(out + AT_KEY, record->key.low);
    ledger_put(out + AT_KEY + 8, record->key.high);
    ledger_put(out + AT_SIZE, record->size);
    copy_bytes(out + LEDGER_HEADER_SIZE, record->meta, record->meta_size);
}

static uint64_t header_checksum(const uint8_t *header, uint64_t seed, uint64_t offset)
{
    const size_t size = LEDGER_HEADER_SIZE + get_short(header + AT_META_SIZE);
    uint8_t position[8];
    ledger_put(position, offset);
    return XXH3_64bits_withSeed(header + AT_TYPE, size - AT_TYPE,
                                XXH3_64bits_withSeed(position, sizeof position, seed));
}

void ledger_seal_header(uint8_t *header, uint64_t payload_checksum, uint64_t seed, uint64_t offset)
{
    ledger_put(header + AT_PAYLOAD_SUM, payload_checksum);
    ledger_put(header + AT_HEADER_SUM, header_checksum(header, seed, offset));
}

size_t ledger_header_size(const uint8_t *header)
{
    const unsigned type = get_short(header + AT_TYPE), meta_size = get_short(header + AT_META_SIZE);
    const bool is_plausible = memcmp(header, mark, sizeof mark) == 0 && type >= LEDGER_OUTPUT &&
                              type <= LEDGER_STATE && meta_size <= LEDGER_META_MAX &&
                              ledger_get(header + AT_SIZE) <= LEDGER_LARGEST_LOG;
    return is_plausible ? LEDGER_HEADER_SIZE + meta_size : 0;
}

bool ledger_decode_header(const uint8_t *header, uint64_t seed, uint64_t offset,
                          ledger_entry_t *entry)
{
    const size_t size = ledger_header_size(header);
    if (!size || ledger_get(header + AT_HEADER_SUM) != header_checksum(header, seed, offset))
        return false;
    *entry = (ledger_entry_t){
        .record = {.type = (ledger_type_t)get_short(header + AT_TYPE),
                   .key = {ledger_get(header + AT_KEY), ledger_get(header + AT_KEY + 8)},
                   .meta = header + LEDGER_HEADER_SIZE,
                   .meta_size = size - LEDGER_HEADER_SIZE,
                   .size = ledger_get(header + AT_SIZE)},
        .place = {.offset = offset + size,
                  .size = ledger_get(header + AT_SIZE),
                  .checksum = ledger_get(header + AT_PAYLOAD_SUM)},
    };
    return true;
}

ledger_name_t ledger_log_name(uint64_t run, uint64_t log)
{
    ledger_name_t name;
    snprintf(name.text, sizeof name.text, "gdrt-%06" PRIu64 "-%016" PRIx64 ".records", run, log);
    return name;
}

ledger_name_t ledger_lock_name(uint64_t number)
{
    ledger_name_t name;
    snprintf(name.text, sizeof name.text, "gdrt-%" PRIu64 ".lock", number);
    return name;
}

/* Returns what follows the number, or NULL. */
static const char *parse_number(const char *name, uint64_t *number)
{
    if (!text_starts_with(name, "gdrt-"))
        return NULL;
    char *rest;
    *number = strtoull(name + strlen("gdrt-"), &rest, 10);
    return *number > 0 && *number < LARGEST_NUMBER ? rest : NULL;
}

bool ledger_parse_log_name(const char *name, uint64_t *run, uint64_t *log)
{
    const char *rest = parse_number(name, run);
    if (!rest || *rest != '-')
        return false;
    *log = strtoull(rest + 1, NULL, 16);
    return strcmp(name, ledger_log_name(*run, *log).text) == 0;
}

bool ledger_parse_lock_name(const char *name, uint64_t *number)
{
    return parse_number(name, number) && strcmp(name, ledger_lock_name(*number).text) == 0;
}
