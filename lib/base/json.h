/* Building JSON. NULL stands for a want of memory, and is passed along. */
#ifndef GDRT_BASE_JSON_H
#define GDRT_BASE_JSON_H

#include <jansson.h>

/* A string from any bytes, of which those that are not UTF-8 become U+FFFD; or null from NULL. */
json_t *text_json(const char *text);

/* Takes both, and gives back the array. */
json_t *append_json(json_t *array, json_t *item);

#endif
