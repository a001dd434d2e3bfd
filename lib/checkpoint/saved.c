#include "checkpoint/saved.h"

#include "store/access.h"
#include "store/shelf.h"

#include <endian.h>

/* The record's own metadata, in little-endian order. */
typedef struct label {
    uint64_t meta_size, home;
} label_t;

bool saved_is_sound(const saved_t *saved)
{
    if (saved->meta_size > saved->place.size || saved->place.size > LARGEST_COPY)
        return false;
    if (saved->home == SAVED_INLINE)
        return saved_size(saved) <= WIRE_MAX_INLINE;
    return saved->home == SAVED_HOST || saved->home == SAVED_DEVICE;
}

saved_t saved_from_entry(const ledger_entry_t *entry)
{
    label_t label;
    if (!entry || entry->record.meta_size != sizeof label)
        return (saved_t){0};
    memcpy(&label, entry->record.meta, sizeof label);
    const saved_t saved = {entry->place, le64toh(label.meta_size), le64toh(label.home)};
    return saved_is_sound(&saved) ? saved : (saved_t){0};
}

static bool copy_out(store_t *store, const object_t *object, size_t offset, size_t size, void *to,
                     fault_t *fault)
{
    if (object->spans || object->links) /* what lies between their parts is not written */
        memset(to, 0, size);
    shelves_begin_use(store->shelves);
    const bool ok = object_copy_out(store, object, offset, size, to, false, fault);
    shelves_end_use(store->shelves);
    return ok;
}

static bool write_in_steps(ledger_pen_t *pen, store_t *store, const object_t *object, char *buffer,
                           ledger_place_t *place, fault_t *fault)
{
    bool ok = !object->meta_size || ledger_write(pen, object->meta, object->meta_size, fault);
    for (size_t done = 0; ok && done < object->size; done += SAVED_STEP) {
        const size_t size = min_u64(SAVED_STEP, object->size - done);
        ok = copy_out(store, object, done, size, buffer, fault) &&
             ledger_write(pen, buffer, size, fault);
    }
    if (ok)
        return ledger_finish(pen, place, fault);
    ledger_abandon(pen);
    return false;
}

bool saved_write(ledger_writer_t *writer, store_t *store, ledger_type_t type, ledger_key_t key,
                 const object_t *object, saved_t *saved, fault_t *fault)
{
    saved->meta_size = object->meta_size;
    const label_t label = {htole64(saved->meta_size), htole64(saved->home)};
    const ledger_record_t record = {type, key, &label, sizeof label,
                                    object->meta_size + object->size};
    char *buffer = malloc(min_u64(record.size + 1, SAVED_STEP));
    if (!buffer)
        return FAIL_NO_HEAP(fault);
    bool ok;
    if (record.size <= SAVED_STEP) {
        copy_bytes(buffer, object->meta, object->meta_size);
        ok = copy_out(store, object, 0, object->size, buffer + object->meta_size, fault) &&
             ledger_append(writer, &record, buffer, &saved->place, fault);
    } else {
        ledger_pen_t *pen = ledger_begin(writer, &record, fault);
        ok = pen && write_in_steps(pen, store, object, buffer, &saved->place, fault);
    }
    free(buffer);
    return ok;
}

/* What would crowd a memory stays below it, if there is a disk. */
static object_t *make_in_memory(store_t *store, object_spec_t spec, fault_t *fault)
{
    if (store->disk && spec.size > pool_capacity(store_pool(store, spec.on_device)) / 2)
        return NULL;
    return object_make(store, spec, fault);
}

static object_t *find_room(store_t *store, object_spec_t spec, fault_t *fault)
{
    object_t *object = make_in_memory(store, spec, fault);
    if (object || !spec.on_device || !store_can_spill(store, true))
        return object;
    spec.on_device = false;
    return make_in_memory(store, spec, fault);
}

/* To the GPU's memory, or with NULL to the spill file. */
static bool read_in_steps(ledger_reader_t *reader, store_t *store, uint64_t total, char *device,
                          disk_copy_t *copy, fault_t *fault)
{
    object_t step = {.data = malloc(min_u64(total, SAVED_STEP))};
    bool ok = step.data || FAIL_NO_HEAP(fault);
    for (uint64_t done = 0; ok && done < total; done += SAVED_STEP) {
        step.size = min_u64(SAVED_STEP, total - done);
        ok = ledger_read(reader, step.data, step.size, fault) &&
             (device ? object_copy_out(store, &step, 0, step.size, device + done, true, fault)
                     : disk_write(copy, done, step.data, step.size, fault));
    }
    free(step.data);
    return ok;
}

static object_t *read_to_disk(ledger_reader_t *reader, store_t *store, object_spec_t spec,
                              fault_t *fault)
{
    disk_copy_t *copy = shelf_reserve_disk(store, spec.size, fault);
    if (copy && read_in_steps(reader, store, spec.size, NULL, copy, fault))
        return shelf_from_disk(store, copy, spec, fault);
    disk_release(copy);
    return NULL;
}

static object_t *read_bytes(ledger_reader_t *reader, store_t *store, object_spec_t spec,
                            fault_t *fault)
{
    object_t *object = find_room(store, spec, fault);
    if (!object)
        return store->disk && spec.size ? read_to_disk(reader, store, spec, fault) : NULL;
    if (!spec.size ||
        (object->on_device ? read_in_steps(reader, store, spec.size, object->data, NULL, fault)
                           : ledger_read(reader, object->data, spec.size, fault)))
        return object;
    object_release(object);
    return NULL;
}

object_t *saved_read(const char *folder, store_t *store, const saved_t *saved, fault_t *fault)
{
    ledger_reader_t *reader = ledger_reader_open(folder, &saved->place, fault);
    if (!reader)
        return NULL;
    void *meta = malloc(saved->meta_size + 1);
    const object_spec_t spec = {saved_size(saved),
                                saved->home == SAVED_DEVICE && store->gpu,
                                meta,
                                saved->meta_size,
                                .patience = PATIENCE_FULL,
                                .travels_inline = saved->home == SAVED_INLINE};
    object_t *object = NULL;
    if (!meta)
        FAIL_NO_HEAP(fault);
    else if (!saved->meta_size || ledger_read(reader, meta, saved->meta_size, fault))
        object = read_bytes(reader, store, spec, fault);
    free(meta);
    ledger_reader_close(reader);
    return object;
}
