/* From a trace back to the picture of its job, a line at a time. */
#include "observe/trace.h"

#include <errno.h>
#include <jansson.h>

enum { REPORT_MARKS = 120000, LONGEST_LINE = 2 << 20 };

static bool find_type(const char *name, event_type_t *type)
{
    for (*type = 0; name && *type < EVENT_TYPE_COUNT; ++*type)
        if (strcmp(event_shapes[*type].name, name) == 0)
            return true;
    return false;
}

/* An older writer's lists are shorter, and a newer one's longer. The texts are borrowed. */
static void fill_event(const json_t *fields, event_t *event)
{
    const event_shape_t *shape = &event_shapes[event->type];
    event->peer = (uint32_t)json_integer_value(json_array_get(fields, 1));
    event->time = (uint64_t)json_integer_value(json_array_get(fields, 2));
    for (size_t i = 3, n_numbers = 0, n_texts = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        if (json_is_integer(field) && n_numbers < shape->n_numbers)
            event->numbers[n_numbers++] = (uint64_t)json_integer_value(field);
        else if (json_is_string(field) && n_texts < shape->n_texts)
            event->texts[n_texts++] = json_string_value(field);
    }
}

/* False if it is damaged. Lines that are only for viewers, or for newer readers, are not. */
static bool take_line(picture_t *picture, const char *line)
{
    static const char start[] = "," TRACE_ITEM_START;
    if (strncmp(line, start, strlen(start)) != 0)
        return strncmp(line, ",{\"ph\":", strlen(",{\"ph\":")) == 0 || strcmp(line, "]\n") == 0;
    json_t *fields = json_loads(line + strlen(start), JSON_DISABLE_EOF_CHECK, NULL);
    event_t event = {0};
    if (find_type(json_string_value(json_array_get(fields, 0)), &event.type)) {
        fill_event(fields, &event);
        picture_add(picture, &event);
    }
    const bool is_whole = fields;
    json_decref(fields);
    return is_whole;
}

static bool check_heading(FILE *file, char *line, fault_t *fault)
{
    if (!fgets(line, LONGEST_LINE, file))
        return ferror(file) ? FAIL(fault, GDRT_ERR_SYSTEM, "cannot be read: %s", strerror(errno))
                            : FAIL(fault, GDRT_ERR_INVALID,
                                   "is empty; its job may have ended before it had started");
    if (strncmp(line, TRACE_HEADING, strlen(TRACE_HEADING)) != 0)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "is not a trace of libgdrt; give the file that GDRT_TRACE named, uncompressed "
                    "and as it was written");
    const long version = strtol(line + strlen(TRACE_HEADING), NULL, 10);
    return version <= TRACE_VERSION ||
           FAIL(fault, GDRT_ERR_INVALID,
                "is in version %ld of the format, and this release reads up to %d; use the gdrt "
                "command of the release that wrote it",
                version, TRACE_VERSION);
}

static bool take_lines(FILE *file, char *line, picture_t *picture, fault_t *fault)
{
    while (fgets(line, LONGEST_LINE, file))
        picture->n_dropped += !take_line(picture, line);
    return !ferror(file) || FAIL(fault, GDRT_ERR_SYSTEM, "cannot be read: %s", strerror(errno));
}

picture_t *trace_read(FILE *file, fault_t *fault)
{
    char *line = malloc(LONGEST_LINE);
    picture_t *picture = picture_new(REPORT_MARKS, false);
    const bool ok = line && picture
                        ? check_heading(file, line, fault) && take_lines(file, line, picture, fault)
                        : FAIL(fault, GDRT_ERR_MEMORY, "cannot be read: out of heap memory");
    free(line);
    if (ok)
        return picture;
    picture_free(picture);
    return NULL;
}
