#include "runtime/charter.h"

#include <inttypes.h>

/* It follows each name. */
typedef struct kind_traits {
    uint64_t version;
    uint8_t has_host, has_cuda, is_own;
    uint8_t unused[5];
} kind_traits_t;

typedef struct listed_kind {
    const char *name; /* NULL at the end */
    kind_traits_t traits;
} listed_kind_t;

void kind_list_write(writer_t *list, const kinds_t *kinds)
{
    for (const kind_t *kind = kinds->items; kind < kinds->items + kinds->count; kind++) {
        const kind_traits_t traits = {kind->version, kind->host != NULL, kind->cuda != NULL,
                                      .is_own = kind->is_own};
        write_text(list, kind->name);
        write_bytes(list, &traits, sizeof traits);
    }
}

static listed_kind_t next_kind(reader_t *list)
{
    const char *name = list->left ? read_text(list) : NULL;
    const kind_traits_t *traits = name ? READ(list, kind_traits_t) : NULL;
    return traits ? (listed_kind_t){name, *traits} : (listed_kind_t){0};
}

static bool compare_one(const listed_kind_t *here, const listed_kind_t *there, fault_t *fault)
{
    const int order = !here->name ? 1 : !there->name ? -1 : strcmp(here->name, there->name);
    const listed_kind_t *odd = order < 0 ? here : there;
    if (order)
        return FAIL(fault, GDRT_ERR_INVALID, "kind '%.255s' is registered %s; %s", odd->name,
                    order < 0 ? "here, but not on rank 0" : "on rank 0, but not here",
                    odd->traits.is_own ? "use the same release of libgdrt everywhere"
                                       : "every rank must register the same kinds");
    return here->traits.version == there->traits.version ||
           FAIL(fault, GDRT_ERR_INVALID,
                "kind '%.255s' has version %" PRIu64 " here, but %" PRIu64
                " on rank 0; every rank must run the same build",
                here->name, here->traits.version, there->traits.version);
}

bool kind_list_compare(reader_t here, reader_t on_rank_0, fault_t *fault)
{
    for (;;) {
        const listed_kind_t mine = next_kind(&here), theirs = next_kind(&on_rank_0);
        if (here.failed || on_rank_0.failed)
            return reject_message(fault);
        if (!mine.name && !theirs.name)
            return true;
        if (!compare_one(&mine, &theirs, fault))
            return false;
    }
}

/* It only marks what the workers have, since a client runs no task. */
static gdrt_status_t runs_elsewhere(gdrt_task_t *task)
{
    (void)task;
    return fault_report(GDRT_ERR_INVALID, "a client cannot run tasks");
}

static bool fail_for_release(const char *name, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_INVALID,
                "only one side has the built-in kind '%.255s'; use the job's release of libgdrt",
                name);
}

static bool fill_kinds(kinds_t *all, const kinds_t *own, reader_t list, fault_t *fault)
{
    const kind_t *next_own = own->items, *end = own->items + own->count;
    for (listed_kind_t listed; (listed = next_kind(&list)).name; all->count++) {
        if (all->count && strcmp(all->items[all->count - 1].name, listed.name) >= 0)
            return reject_message(fault);
        if (listed.traits.is_own && (next_own == end || strcmp(next_own->name, listed.name) != 0))
            return fail_for_release(listed.name, fault);
        all->items[all->count] =
            listed.traits.is_own ? *next_own++
                                 : (kind_t){.name = listed.name,
                                            .host = listed.traits.has_host ? runs_elsewhere : NULL,
                                            .cuda = listed.traits.has_cuda ? runs_elsewhere : NULL,
                                            .version = listed.traits.version};
    }
    if (list.failed)
        return reject_message(fault);
    return next_own == end || fail_for_release(next_own->name, fault);
}

bool kind_list_adopt(kinds_t *kinds, reader_t list, fault_t *fault)
{
    uint32_t n_own = 0;
    for (uint32_t i = 0; i < kinds->count; i++)
        if (kinds->items[i].is_own)
            kinds->items[n_own++] = kinds->items[i];
    kinds->count = n_own;
    kinds_t all = {array_new(list.left / sizeof(kind_traits_t), sizeof(kind_t)), 0};
    if (!(all.items ? fill_kinds(&all, kinds, list, fault) : FAIL_NO_HEAP(fault))) {
        free(all.items);
        return false;
    }
    free(kinds->items);
    *kinds = all;
    return true;
}
