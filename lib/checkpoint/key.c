#include "checkpoint/key.h"

#include <string.h>
#ifdef GDRT_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* picks the widest vectors that the CPU has */
#else
#include <xxhash.h>
#endif

/* Part of every key. Raise it when the library would no longer make, or read, a saved result in the
 * same way: the layout of frames or manifests, the hash of rows, or what a table operation gives.
 */
enum { KEY_EPOCH = 1 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "numbers are hashed as they lie in memory");

static ledger_key_t from_hash(XXH128_hash_t hash)
{
    return (ledger_key_t){hash.low64, hash.high64};
}

ledger_key_t key_begin(const char *what)
{
    return key_add_text((ledger_key_t){KEY_EPOCH, 0}, what);
}

ledger_key_t key_add_key(ledger_key_t key, ledger_key_t piece)
{
    const ledger_key_t pair[] = {key, piece};
    return key_exists(key) && key_exists(piece) ? from_hash(XXH3_128bits(pair, sizeof pair))
                                                : NO_KEY;
}

ledger_key_t key_add_number(ledger_key_t key, uint64_t piece)
{
    return key_add_key(key, (ledger_key_t){piece, 1});
}

ledger_key_t key_add_bytes(ledger_key_t key, const void *piece, size_t size)
{
    return key_exists(key) ? key_add_key(key, from_hash(XXH3_128bits(size ? piece : "", size)))
                           : NO_KEY;
}

ledger_key_t key_add_text(ledger_key_t key, const char *piece)
{
    return key_add_bytes(key, piece, strlen(piece));
}

key_stream_t *key_stream_new(void)
{
    key_stream_t *stream = XXH3_createState();
    if (stream)
        XXH3_128bits_reset(stream);
    return stream;
}

void key_stream_write(key_stream_t *stream, const void *part, size_t size)
{
    if (size)
        XXH3_128bits_update(stream, part, size);
}

ledger_key_t key_add_stream(ledger_key_t key, const key_stream_t *piece)
{
    return key_add_key(key, from_hash(XXH3_128bits_digest(piece)));
}

void key_stream_free(key_stream_t *stream)
{
    XXH3_freeState(stream);
}
