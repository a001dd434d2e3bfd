#include "terminal/json.h"

#include "terminal/console.h"

bool print_json(json_t *object)
{
    if (!object)
        return console_fail("rank 0 is out of memory for the JSON report");
    json_dumpf(object, stdout, JSON_REAL_PRECISION(9));
    putchar('\n');
    json_decref(object);
    return true;
}
