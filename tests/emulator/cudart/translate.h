/* Turns PTX into loaded host code, by way of ptx2c and the C compiler.
 *
 * Results are cached on disk under a hash of the PTX and of the translator's sources. A file lock
 * lets one process of a job translate while the others wait. What cannot be translated is fatal. */
#ifndef EMULATOR_TRANSLATE_H
#define EMULATOR_TRANSLATE_H

#include "fatbin.h"
#include "kernel_abi.h"

const kernel_t *translate_kernel(ptx_t ptx, const char *name);
const variables_t *translate_variables(ptx_t ptx);

#endif
