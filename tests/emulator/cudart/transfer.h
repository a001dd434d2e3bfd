/* What the emulator offers to a stand-in for a CUDA-aware transport. None of it counts as a CUDA
 * call, and whatever would go wrong on a GPU aborts with a message. */
#ifndef EMULATOR_TRANSFER_H
#define EMULATOR_TRANSFER_H

#include <stdbool.h>
#include <stddef.h>

struct watch;

typedef struct transfer {
    int device;
    void *bytes; /* where the host can reach them */
    struct watch *watch;
} transfer_t;

/* The device in whose address space `pointer` lies; -1 for a host pointer. */
int emulator_device_of(const void *pointer);
/* `caller` names the function that needs this thread to have the device current. */
void emulator_require_current(int device, const char *caller);
/* Where the host can reach a range of device memory, whose device must be current. */
void *emulator_reach(const void *pointer, size_t size, const char *caller);

/* Until the transfer ends, stream work must keep away from its range, which is not empty. */
transfer_t emulator_transfer_begin(const void *pointer, size_t size, bool is_receive,
                                   const char *caller);
void emulator_transfer_end(const transfer_t *transfer);

#endif
