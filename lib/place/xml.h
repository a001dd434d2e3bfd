/* A topology file, as text that hwloc can be given. */
#ifndef GDRT_PLACE_XML_H
#define GDRT_PLACE_XML_H

#include "base/fault.h"

/* For free(). Reads the file once, so it may be a pipe. hwloc 3's format becomes that of hwloc 2.
 */
char *xml_read(const char *path, fault_t *fault);

/* Fills `fault` for a file that is of no use, and is false. */
bool xml_refuse(const char *path, const char *problem, fault_t *fault);

/* hwloc asserts or crashes on some broken files. This calls `attempt` in a child process, and
 * copies back its `result`. False if the child died. */
bool xml_rehearse(const char *path, void (*attempt)(void *result), void *result, size_t size,
                  fault_t *fault);

#endif
