/* What a fuzz target defines, and what it may use. A target is one file, and a line in meson.build.
 * It is linked with libFuzzer by tests/fuzz/run, and with replay.c for the ordinary tests. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Defined by the target: handles one input, and returns 0. It keeps no state between inputs. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); /* NOLINT: libFuzzer's name */

/* Defined by the target: gives `add` some valid inputs, made by the product's own encoders. */
typedef void fuzz_add_seed_fn(const void *data, size_t size);
void fuzz_seeds(fuzz_add_seed_fn *add);

/* A private folder, which is removed with its contents at exit. */
const char *fuzz_folder(void);

/* Replaces the file `name` of that folder, with mode 0600. The path lasts until the next call. */
const char *fuzz_write_file(const char *name, const void *data, size_t size);

/* Gives `add` the contents of a file. */
void fuzz_read_file(const char *path, fuzz_add_seed_fn *add);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

#endif
