#include "transfer.h"

#include "call_log.h"
#include "context.h"
#include "device_memory.h"
#include "stream.h"
#include "support.h"
#include "watch.h"

int emulator_device_of(const void *pointer)
{
    return device_memory_owner(pointer);
}

void emulator_require_current(int device, const char *caller)
{
    if (bound_device() < 0)
        die("%s moves memory of device %d, but its thread has no current device", caller, device);
    if (bound_device() != device)
        die("%s moves memory of device %d, but its thread's current device is %d", caller, device,
            bound_device());
}

void *emulator_reach(const void *pointer, size_t size, const char *caller)
{
    emulator_require_current(device_memory_owner(pointer), caller);
    void *bytes = device_memory_alias(pointer, size);
    if (!bytes)
        die("%s: the %zu bytes at %p are not inside a live allocation", caller, size, pointer);
    return bytes;
}

transfer_t emulator_transfer_begin(const void *pointer, size_t size, bool is_receive,
                                   const char *caller)
{
    transfer_t transfer = {.device = device_memory_owner(pointer),
                           .bytes = emulator_reach(pointer, size, caller)};
    transfer.watch = watch_begin(pointer, size, is_receive, streams_last_serial());
    /* Queued copies can be judged now. What a kernel touches is known only when it runs. */
    streams_check_watches();
    call_log_note_transfer(is_receive);
    return transfer;
}

void emulator_transfer_end(const transfer_t *transfer)
{
    watch_end(transfer->watch);
    streams_prune_watches();
}
