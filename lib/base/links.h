/* The IP interfaces of this process's network namespace, and lists that name them. */
#ifndef GDRT_BASE_LINKS_H
#define GDRT_BASE_LINKS_H

#include "base/fault.h"
#include <net/if.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct link {
    char name[IF_NAMESIZE];
    uint32_t megabits;   /* a second; 0 if not known */
    bool is_internal;    /* loopback or a bridge, such as docker0 */
    bool has_hardware;   /* its own, or beneath it, as under a bond or a VLAN */
    uint8_t network[17]; /* its address's family and prefix */
} link_t;

/* Those that are up, have a carrier and have an address that another node could use, by name.
 * None if the system does not tell. `*found` is for free(), also after a failure of the heap. */
bool links_list(link_t **found, size_t *count, fault_t *fault);

enum { LINK_WORD_SIZE = 72 };

/* Takes the next name off a list such as "ib0, mlx5_1:1", and its port, or 0 if it has none. */
bool links_next_name(const char **list, char name[LINK_WORD_SIZE], long *port);

/* A number in a file of sysfs; -1 if it cannot be read. */
long links_read_number(const char *path);

#endif
