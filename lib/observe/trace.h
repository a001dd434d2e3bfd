/* A trace is an array in the Trace Event Format, with one item on each line. An item's first key
 * holds our event, which viewers ignore, and the others show it to them. docs/monitoring.md has the
 * details. */
#ifndef GDRT_OBSERVE_TRACE_H
#define GDRT_OBSERVE_TRACE_H

#include "base/fault.h"
#include "observe/picture.h"

#include <stdio.h>

#define TRACE_ITEM_START "{\"gdrt\":"
#define TRACE_HEADING "[" TRACE_ITEM_START "[\"trace\","

enum { TRACE_VERSION = 1 };

/* trace_items.c */

typedef struct trace_items trace_items_t;

/* NULL when out of memory. It starts with the heading. */
trace_items_t *trace_items_new(void);
/* Accepts NULL. */
void trace_items_free(trace_items_t *items);
/* For an event that the picture has just had. One that there is no memory for is left out. */
void trace_items_add(trace_items_t *items, const picture_t *picture, const event_t *event);
/* The text that has gathered. Zero its size to take it. */
writer_t *trace_items_text(trace_items_t *items);

/* trace_reader.c. Takes what it can of a trace that is cut short or damaged, and counts the rest as
 * dropped. The fault's text follows the file's name: "is empty". */
picture_t *trace_read(FILE *file, fault_t *fault);

#endif
