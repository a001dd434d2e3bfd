/* A family of hashes, for dividing again the rows that one of them sent to the same partition. */
#ifndef GDRT_DEVICE_SALT_H
#define GDRT_DEVICE_SALT_H

#include "device/hash.h"

/* Salt 0 stands for hash_key itself. */
HASH_FUNCTION uint64_t salt_multiplier(uint32_t salt)
{
    return salt ? hash_key(hash_key(salt) ^ HASH_MULTIPLIER_2) | 1 : HASH_MULTIPLIER_2;
}

/* hash_key with another last multiplier. Unrelated odd ones give independent top halves, so each
 * spreads even keys that were selected by the others. */
HASH_FUNCTION uint64_t hash_key_by(uint64_t key, uint64_t multiplier)
{
    key *= HASH_MULTIPLIER_1;
    return (key ^ key >> 32) * multiplier;
}

#endif
