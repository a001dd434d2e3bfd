#include "terminal/json.h"

#include "terminal/console.h"

#include <stdlib.h>
#include <string.h>

/* JSON holds only UTF-8, and a name from the system or the user can be any bytes. */
json_t *text_json(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    char *ascii = string || !text ? NULL : strdup(text);
    if (!ascii)
        return string;
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c > 127)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

json_t *append_json(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

bool print_json(json_t *object)
{
    if (!object)
        return console_fail("rank 0 is out of memory for the JSON report");
    json_dumpf(object, stdout, JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(object);
    return true;
}
