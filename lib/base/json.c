#include "base/json.h"

#include "base/utf8.h"

#include <stdlib.h>
#include <string.h>

json_t *text_json(const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    char *mended = string ? NULL : malloc(strlen(text) * (sizeof replacement - 1) + 1);
    if (!mended)
        return string;
    char *end = mended;
    for (size_t size; *text; text += size ? size : 1) {
        size = utf8_character_size(text);
        end = size ? mempcpy(end, text, size) : stpcpy(end, replacement);
    }
    *end = '\0';
    string = json_string(mended);
    free(mended);
    return string;
}

json_t *append_json(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}
