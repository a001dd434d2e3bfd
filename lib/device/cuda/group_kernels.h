/* The kernels that find which rows have the same keys, and number the groups. */
#ifndef GDRT_DEVICE_CUDA_GROUP_KERNELS_H
#define GDRT_DEVICE_CUDA_GROUP_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

enum {
    GROUP_SKETCH_BITS = 10,
    GROUP_SKETCH_REGISTERS = 1 << GROUP_SKETCH_BITS,
    /* With fewer rows, room for them all costs less than an estimate of their groups. */
    GROUP_ESTIMATE_FROM_ROWS = 1 << 16,
    /* After the others, for a null key and for the one that looks like a vacancy. */
    GROUP_SPECIAL_SLOTS = 2,
    GROUP_MARKS_PER_TILE = 256,
};

/* Mixed again, since the rows of one partition agree in the top bits of hash_key. */
HASH_FUNCTION uint64_t group_hash(uint64_t row_word)
{
    return hash_key(word_fold(row_word, 0));
}

/* Open addressing. A slot's first 32 bits are its group's first row, and a vacant one is all ones.
 * It has two words if the key is a word, which is then the second. Otherwise it has one, whose top
 * half is part of the hash. */
typedef struct group_table {
    uint64_t *slots;
    uint32_t capacity; /* without the special slots */
    uint32_t max_probes;
    bool key_is_word;
    uint64_t *gave_up; /* set once a search has been too long; nothing else is valid then */
} group_table_t;

HASH_FUNCTION uint64_t group_slot_words(const group_table_t *table)
{
    return table->key_is_word ? 2 : 1;
}

/* For 32 rows: which are the first of their groups, and how many such the tile has before them. */
typedef struct group_mark {
    uint32_t firsts;
    uint32_t before;
} group_mark_t;

typedef struct group_numbering {
    uint64_t rows;
    uint32_t n_tiles;
    group_mark_t *marks;   /* zeroed, for whole tiles */
    uint64_t *tile_starts; /* room for one to each tile */
    uint32_t *of_rows;     /* each row's slot, which becomes its group */
    uint32_t *first_rows;  /* of each group */
    uint64_t *count;
} group_numbering_t;

/* HyperLogLog: raises each register, from zero, to the longest run of zeros in its hashes. */
LAUNCHER launch_sketch_keys(const gpu_relation_t *input, bool key_is_word, uint32_t *registers,
                            uint32_t multiprocessors, cudaStream_t stream);

LAUNCHER launch_find_slots(const gpu_relation_t *input, const group_table_t *table,
                           uint32_t *slots_of_rows, cudaStream_t stream);

/* In the order of their first rows, which unlike that of their slots does not depend on timing. */
LAUNCHER launch_number_groups(const group_table_t *table, const group_numbering_t *numbering,
                              cudaStream_t stream);

#endif
