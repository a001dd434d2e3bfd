/* The job's folder on one node. Each process that uses it holds a shared lock on it, so a folder
 * that can be locked exclusively belongs to no living job, and anyone may remove it. */
#ifndef GDRT_STORE_FOLDER_H
#define GDRT_STORE_FOLDER_H

#include "base/fault.h"

typedef struct folder folder_t;

/* Touches nothing yet. `scratch` is "" for the default. NULL when out of memory. */
folder_t *folder_new(const char *scratch, const char *host, uint64_t job);
/* Where it lies, with the default filled in. */
const char *folder_scratch(const folder_t *folder);
/* Removes the folders that this user's dead jobs have left on this host. */
void folder_sweep(const folder_t *folder);
/* Any thread. Makes the folder if need be. The path lasts as long as `folder`. */
const char *folder_open(folder_t *folder, fault_t *fault);
/* The last of the job's processes to do this removes the folder. Accepts NULL. */
void folder_free(folder_t *folder);
/* The same, but the folder stays, for a process that is to follow this one. */
void folder_leave(folder_t *folder);

#endif
