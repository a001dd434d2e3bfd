#include "client/kinds.h"

#include "base/memory.h"
#include "base/struct_size.h"
#include "base/text.h"

#include <pthread.h>

#define RESERVED_PREFIX "gdrt."

enum { LONGEST_NAME = 255, FARTHEST_TYPO = 2 };

static struct {
    pthread_mutex_t lock;
    kind_t *items;
    size_t count, capacity;
    fault_t first_fault;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_reserved(const char *name)
{
    return strncmp(name, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) == 0;
}

static bool add(const gdrt_kind_desc_t *given, fault_t *fault)
{
    gdrt_kind_desc_t desc;
    if (!struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_kind_desc_t, version),
                       "gdrt_kind_desc_t", fault))
        return false;
    const char *name = desc.name;
    if (!name || !*name || strlen(name) > LONGEST_NAME)
        return FAIL(fault, GDRT_ERR_INVALID, "a kind needs a name of 1 to %d bytes", LONGEST_NAME);
    if (is_reserved(name))
        return FAIL(fault, GDRT_ERR_INVALID, "kind '%s': names that start with \"%s\" are reserved",
                    name, RESERVED_PREFIX);
    if (!desc.host && !desc.cuda)
        return FAIL(fault, GDRT_ERR_INVALID, "the function of kind '%s' is NULL", name);
    if (!ARRAY_RESERVE(registry.items, registry.capacity, registry.count + 1))
        return FAIL_NO_HEAP(fault);
    registry.items[registry.count] = (kind_t){.name = strdup(name),
                                              .host = desc.host,
                                              .cuda = desc.cuda,
                                              .setup = desc.setup,
                                              .teardown = desc.teardown,
                                              .state = desc.state,
                                              .version = desc.version};
    if (!registry.items[registry.count].name)
        return FAIL_NO_HEAP(fault);
    registry.count++;
    return true;
}

static gdrt_status_t enrol(const char *call, const gdrt_kind_desc_t *desc)
{
    fault_t fault;
    pthread_mutex_lock(&registry.lock);
    const bool ok = add(desc, &fault);
    if (!ok) {
        fault_prefix(&fault, "%s", call);
        if (registry.first_fault.status == GDRT_OK)
            registry.first_fault = fault;
    }
    pthread_mutex_unlock(&registry.lock);
    return ok ? GDRT_OK : fault_publish(&fault);
}

gdrt_status_t gdrt_register(const char *name, gdrt_task_fn function)
{
    return enrol("gdrt_register", &GDRT_KIND_DESC(.name = name, .host = function));
}

gdrt_status_t gdrt_register_kind(const gdrt_kind_desc_t *desc)
{
    return enrol("gdrt_register_kind", desc);
}

size_t kinds_registered(void)
{
    pthread_mutex_lock(&registry.lock);
    const size_t count = registry.count;
    pthread_mutex_unlock(&registry.lock);
    return count;
}

void kinds_fail_next_start(const fault_t *fault)
{
    pthread_mutex_lock(&registry.lock);
    registry.first_fault = *fault;
    pthread_mutex_unlock(&registry.lock);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const kind_t *)a)->name, ((const kind_t *)b)->name);
}

static bool copy_registry(kinds_t *kinds, const kind_t *own, size_t n_own, fault_t *fault)
{
    if (registry.first_fault.status != GDRT_OK) {
        *fault = registry.first_fault;
        registry.first_fault.status = GDRT_OK;
        return false;
    }
    kinds->items = array_new(registry.count + n_own, sizeof(kind_t));
    if (!kinds->items)
        return FAIL_NO_HEAP(fault);
    kinds->count = (uint32_t)(registry.count + n_own);
    copy_bytes(kinds->items, registry.items, registry.count * sizeof(kind_t));
    for (size_t i = 0; i < n_own; i++) {
        kinds->items[registry.count + i] = own[i];
        kinds->items[registry.count + i].is_own = true;
    }
    return true;
}

bool kinds_snapshot(kinds_t *kinds, const kind_t *own, size_t n_own, fault_t *fault)
{
    pthread_mutex_lock(&registry.lock);
    const bool ok = copy_registry(kinds, own, n_own, fault);
    pthread_mutex_unlock(&registry.lock);
    if (!ok)
        return false;
    qsort(kinds->items, kinds->count, sizeof(kind_t), compare_names);
    for (uint32_t i = 1; i < kinds->count; i++)
        if (compare_names(&kinds->items[i - 1], &kinds->items[i]) == 0)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "kind '%s' is registered twice; give each kind a name of its own",
                        kinds->items[i].name);
    return true;
}

static bool is_registered(const char *name)
{
    bool found = false;
    pthread_mutex_lock(&registry.lock);
    for (size_t i = 0; i < registry.count; i++)
        found |= strcmp(registry.items[i].name, name) == 0;
    pthread_mutex_unlock(&registry.lock);
    return found;
}

static bool explain_unknown(const kinds_t *kinds, const char *name, fault_t *fault)
{
    const char *nearest = NULL;
    size_t least = min_u64(FARTHEST_TYPO, (strlen(name) + 1) / 3) + 1;
    for (const kind_t *kind = kinds->items; kind < kinds->items + kinds->count; kind++) {
        if (!kind->is_own && text_distance(name, kind->name) < least) {
            least = text_distance(name, kind->name);
            nearest = kind->name;
        }
    }
    const bool is_late = is_registered(name);
    if (nearest && !is_late)
        return FAIL(fault, GDRT_ERR_INVALID, "unknown kind '%.255s'; did you mean '%s'?", name,
                    nearest);
    return FAIL(
        fault, GDRT_ERR_INVALID,
        "unknown kind '%.255s'%s; call gdrt_register on every rank before gdrt_main or gdrt_start",
        name, is_late ? ", which was registered after the job had started" : "");
}

bool kinds_find(const kinds_t *kinds, const char *name, uint32_t *number, fault_t *fault)
{
    if (!name)
        return FAIL(fault, GDRT_ERR_INVALID, "the kind is NULL");
    const kind_t *found =
        bsearch(&(kind_t){.name = name}, kinds->items, kinds->count, sizeof(kind_t), compare_names);
    if (found) {
        *number = (uint32_t)(found - kinds->items);
        return true;
    }
    return explain_unknown(kinds, name, fault);
}
