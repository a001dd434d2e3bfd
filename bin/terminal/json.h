/* Reports as one JSON object on stdout. NULL stands for a want of memory, and is passed along. */
#ifndef GDRT_TERMINAL_JSON_H
#define GDRT_TERMINAL_JSON_H

#include <jansson.h>
#include <stdbool.h>

/* A string from any bytes, or null from NULL. */
json_t *text_json(const char *text);

/* Takes both, and gives back the array. */
json_t *append_json(json_t *array, json_t *item);

/* Takes the object. Prints the cause if it fails. */
bool print_json(json_t *object);

#endif
