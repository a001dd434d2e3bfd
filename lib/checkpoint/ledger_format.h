/* The bytes and names of a checkpoint's files. docs/checkpoint-format.md says the same in words. */
#ifndef GDRT_CHECKPOINT_LEDGER_FORMAT_H
#define GDRT_CHECKPOINT_LEDGER_FORMAT_H

#include "checkpoint/ledger.h"

#include <endian.h>
#include <string.h>
#ifdef GDRT_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* picks the widest vectors that the CPU has */
#else
#include <xxhash.h>
#endif

enum {
    LEDGER_VERSION = 1,
    LEDGER_PREAMBLE_SIZE = 24, /* the same in every version */
    LEDGER_LABEL_SIZE = 56,    /* the preamble included */
    LEDGER_HEADER_SIZE = 48,   /* the metadata follows */
    LEDGER_MARK_SIZE = 4,
};

#define LEDGER_MARK "\x9aREC"
#define LEDGER_ID_FILE "gdrt-checkpoint.id"
#define LEDGER_LARGEST_LOG (UINT64_C(1) << 62)

/* What every file but a lock starts with. The id file has run 0 and log 0. */
typedef struct ledger_label {
    uint64_t folder_id, run, log;
} ledger_label_t;

typedef struct ledger_name {
    char text[64];
} ledger_name_t;

static inline void ledger_put(uint8_t *at, uint64_t value)
{
    value = htole64(value);
    memcpy(at, &value, sizeof value);
}

static inline uint64_t ledger_get(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

void ledger_encode_label(uint8_t out[LEDGER_LABEL_SIZE], ledger_label_t label, uint64_t version);
/* 0 if the preamble is cut or damaged. */
uint64_t ledger_decode_version(const uint8_t *bytes, size_t size);
bool ledger_decode_label(const uint8_t *bytes, size_t size, ledger_label_t *label);

/* A header is valid only with its log's seed and at its own offset, so no copy of one is. */
uint64_t ledger_seed(ledger_label_t label);
/* `out` takes the header and the metadata. */
void ledger_encode_header(uint8_t *out, const ledger_record_t *record);
void ledger_seal_header(uint8_t *header, uint64_t payload_checksum, uint64_t seed, uint64_t offset);
/* With the metadata, by the unchecked word of LEDGER_HEADER_SIZE bytes; 0 if they are no header. */
size_t ledger_header_size(const uint8_t *header);
/* Fills all but the run, the log and the payload. The metadata points into `header`. */
bool ledger_decode_header(const uint8_t *header, uint64_t seed, uint64_t offset,
                          ledger_entry_t *entry);

ledger_name_t ledger_log_name(uint64_t run, uint64_t log);
ledger_name_t ledger_lock_name(uint64_t number);
/* False for a name that the functions above do not make. */
bool ledger_parse_log_name(const char *name, uint64_t *run, uint64_t *log);
bool ledger_parse_lock_name(const char *name, uint64_t *number);

#endif
