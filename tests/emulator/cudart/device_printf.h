/* printf in a kernel. */
#ifndef EMULATOR_DEVICE_PRINTF_H
#define EMULATOR_DEVICE_PRINTF_H

#include "kernel_abi.h"

/* Both addresses are generic ones. The arguments are packed, each aligned to its size.
 * Returns how many there were. */
int device_printf(thread_t *thread, uint64_t format, uint64_t arguments, int line);

#endif
