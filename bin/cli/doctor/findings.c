#include "cli/doctor/findings.h"

#include "base/memory.h"
#include "base/text.h"
#include "terminal/console.h"

const char *const severity_names[SEVERITY_COUNT] = {"error", "warning", "note"};

void *must_have(void *memory)
{
    if (memory)
        return memory;
    console_fail("out of memory");
    exit(EXIT_FAILURE);
}

static bool is_same(const finding_t *one, const finding_t *other)
{
    return one->severity == other->severity && strcmp(one->text, other->text) == 0 &&
           strcmp(one->fix, other->fix) == 0;
}

static finding_t *find_or_insert(findings_t *findings, const finding_t *new)
{
    size_t at = 0;
    for (; at < findings->count && findings->items[at].severity <= new->severity; at++)
        if (is_same(&findings->items[at], new))
            return &findings->items[at];
    const bool has_room = ARRAY_RESERVE(findings->items, findings->capacity, findings->count + 1);
    finding_t *place = (finding_t *)must_have(has_room ? findings->items : NULL) + at;
    memmove(place + 1, place, (findings->count++ - at) * sizeof *place);
    *place = *new;
    place->ranks = must_have(array_new(findings->n_ranks, sizeof *place->ranks));
    return place;
}

void findings_add(findings_t *findings, subject_t subject, const char *fix, const char *format, ...)
{
    finding_t new = {.severity = subject.severity, .topic = subject.topic};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(new.text, sizeof new.text, format, args);
    va_end(args);
    text_append(new.fix, sizeof new.fix, "%s", fix);
    finding_t *finding = find_or_insert(findings, &new);
    if (subject.rank < findings->n_ranks)
        finding->ranks[subject.rank] = true;
}

/* The first "; " outside brackets, or NULL. */
static const char *find_break(const char *message)
{
    for (int depth = 0; *message; message++) {
        depth += (*message == '(') - (*message == ')' && depth > 0);
        if (!depth && message[0] == ';' && message[1] == ' ')
            return message;
    }
    return NULL;
}

void findings_add_message(findings_t *findings, subject_t subject, const char *message,
                          const char *fix)
{
    const char *end = find_break(message);
    if (!end) {
        findings_add(findings, subject, fix, "%s", message);
        return;
    }
    const char *count = strstr(end, " [first of ");
    if (!count)
        count = strchr(end, '\0');
    char own_fix[FAULT_TEXT_MAX] = "";
    text_append(own_fix, sizeof own_fix, "%.*s", (int)(count - end - 2), end + 2);
    findings_add(findings, subject, own_fix, "%.*s%s", (int)(end - message), message, count);
}

size_t findings_count(const findings_t *findings, severity_t severity)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].severity == severity;
    return count;
}

void findings_free(findings_t *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].ranks);
    free(findings->items);
}
