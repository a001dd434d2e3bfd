/* Keys name results by what made them. One is built up a piece at a time, and each step hashes the
 * key so far with the piece's own hash, so no two lists of pieces run together. */
#ifndef GDRT_CHECKPOINT_KEY_H
#define GDRT_CHECKPOINT_KEY_H

#include "checkpoint/ledger.h"

/* For what a later run could not recognise. Whatever is built on it has no key either. */
#define NO_KEY ((ledger_key_t){0})

static inline bool key_exists(ledger_key_t key)
{
    return key.low || key.high;
}

/* `what` sets one sort of key apart from the others. */
ledger_key_t key_begin(const char *what);
ledger_key_t key_add_key(ledger_key_t key, ledger_key_t piece);
ledger_key_t key_add_number(ledger_key_t key, uint64_t piece);
ledger_key_t key_add_bytes(ledger_key_t key, const void *piece, size_t size);
ledger_key_t key_add_text(ledger_key_t key, const char *piece);

/* A piece that comes in parts. Where they are cut makes no difference. */
typedef struct XXH3_state_s key_stream_t;

/* NULL when out of memory. */
key_stream_t *key_stream_new(void);
void key_stream_write(key_stream_t *stream, const void *part, size_t size);
ledger_key_t key_add_stream(ledger_key_t key, const key_stream_t *piece);
/* Accepts NULL. */
void key_stream_free(key_stream_t *stream);

#endif
