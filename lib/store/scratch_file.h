/* The system calls beneath a spill file. Those that return an int give 0 or an errno. */
#ifndef GDRT_STORE_SCRATCH_FILE_H
#define GDRT_STORE_SCRATCH_FILE_H

#include <stddef.h>
#include <stdint.h>

/* A file with no name. Warns if `folder` is a poor place for it. */
int scratch_file_open(const char *folder, int *fd);

/* EFBIG past `ulimit -f`, with no signal. */
int scratch_file_write(int fd, uint64_t at, const void *data, size_t size);
/* ENODATA if the file ends too soon. */
int scratch_file_read(int fd, uint64_t at, void *out, size_t size);

/* Gives a range back, if the file system can take it. An `end` of UINT64_MAX shortens the file. */
void scratch_file_discard(int fd, uint64_t start, uint64_t end);

/* What a user can do about an error from opening or writing. */
const char *scratch_file_advice(int error);

#endif
