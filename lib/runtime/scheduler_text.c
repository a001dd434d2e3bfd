/* The scheduler file's text: a heading, a key and its value on each line, and a last line that
 * shows it to be whole. It is not JSON, since jansson's symbols clash with those of json-c, which
 * MPI's plug-ins may load into the same process. */
#include "runtime/scheduler_file.h"

#include "base/memory.h"

#include <inttypes.h>

#define HEADING "gdrt-scheduler-file "
#define LAST_LINE "end"

enum { FORMAT = 1 };

typedef struct span {
    const char *at;
    size_t size;
} span_t;

typedef enum field {
    PROTOCOL,
    JOB,
    TOKEN,
    ADDRESS,
    HOST, /* the first that may be missing */
    PID,
    STARTED,
    BATCH_JOB,
    N_FIELDS
} field_t;

static const char *const keys[N_FIELDS] = {"protocol", "job", "token",   "address",
                                           "host",     "pid", "started", "batch_job"};

static bool is_control(char c)
{
    return (unsigned char)c < ' ' || c == 0x7f;
}

static char *put_hex(char *at, field_t field, const unsigned char *bytes, size_t size)
{
    at += sprintf(at, "%s ", keys[field]);
    for (size_t i = 0; i < size; i++)
        at += sprintf(at, "%02x", bytes[i]);
    return stpcpy(at, "\n");
}

static char *put_note(char *at, field_t field, const char *note)
{
    if (!*note)
        return at;
    at += sprintf(at, "%s ", keys[field]);
    for (size_t i = 0; i < SCHEDULER_NOTE_SIZE - 1 && note[i]; i++)
        *at++ = (char)(is_control(note[i]) ? '?' : note[i]);
    return stpcpy(at, "\n");
}

static char *put_number(char *at, field_t field, uint64_t number)
{
    return at + sprintf(at, "%s %" PRIu64 "\n", keys[field], number);
}

size_t scheduler_file_encode(const scheduler_file_t *file, char text[SCHEDULER_FILE_MAX])
{
    _Static_assert(2 * SCHEDULER_ADDRESS_MAX + 8 * SCHEDULER_NOTE_SIZE < SCHEDULER_FILE_MAX,
                   "any file fits");
    char *at = text + sprintf(text, HEADING "%d\n", FORMAT);
    at = put_number(at, PROTOCOL, file->protocol);
    at += sprintf(at, "%s %016" PRIx64 "\n", keys[JOB], file->job_id);
    at = put_hex(at, TOKEN, file->token, sizeof file->token);
    at = put_hex(at, ADDRESS, file->address, min_u64(file->address_size, sizeof file->address));
    at = put_note(at, HOST, file->host);
    at = put_number(at, PID, file->pid);
    at = put_number(at, STARTED, file->started);
    at = put_note(at, BATCH_JOB, file->batch_job);
    return (size_t)(stpcpy(at, LAST_LINE "\n") - text);
}

static bool is_word(span_t span, const char *word)
{
    return span.size == strlen(word) && memcmp(span.at, word, span.size) == 0;
}

/* Takes what precedes the first `mark` off `rest`, and the mark. False if there is none. */
static bool cut(span_t *rest, char mark, span_t *head)
{
    const char *end = rest->size ? memchr(rest->at, mark, rest->size) : NULL;
    if (!end)
        return false;
    *head = (span_t){rest->at, (size_t)(end - rest->at)};
    *rest = (span_t){end + 1, rest->size - head->size - 1};
    return true;
}

static bool cut_line(span_t *rest, span_t *line)
{
    if (!cut(rest, '\n', line))
        return false;
    line->size -= line->size && line->at[line->size - 1] == '\r';
    return true;
}

static int digit_of(char c)
{
    return c >= '0' && c <= '9'   ? c - '0'
           : c >= 'a' && c <= 'f' ? c - 'a' + 10
           : c >= 'A' && c <= 'F' ? c - 'A' + 10
                                  : 16;
}

static bool get_number(span_t value, int base, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < value.size; i++)
        if (digit_of(value.at[i]) >= base || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit_of(value.at[i]), number))
            return false;
    return value.size;
}

static bool get_hex(span_t value, unsigned char *bytes, size_t least, size_t most)
{
    if (value.size % 2 || value.size / 2 < least || value.size / 2 > most)
        return false;
    for (size_t i = 0; i < value.size / 2; i++) {
        uint64_t byte;
        if (!get_number((span_t){value.at + 2 * i, 2}, 16, &byte))
            return false;
        bytes[i] = (unsigned char)byte;
    }
    return true;
}

static bool get_note(span_t value, char note[SCHEDULER_NOTE_SIZE])
{
    for (size_t i = 0; i < min_u64(value.size, SCHEDULER_NOTE_SIZE - 1); i++)
        note[i] = (char)(is_control(value.at[i]) ? '?' : value.at[i]);
    return true;
}

static bool get_field(field_t field, span_t value, scheduler_file_t *file)
{
    uint64_t number;
    switch (field) {
    case PROTOCOL:
        if (!get_number(value, 10, &number) || number > UINT32_MAX)
            return false;
        file->protocol = (uint32_t)number;
        return true;
    case JOB:
        return value.size == 2 * sizeof file->job_id && get_number(value, 16, &file->job_id);
    case TOKEN:
        return get_hex(value, file->token, sizeof file->token, sizeof file->token);
    case ADDRESS:
        file->address_size = (uint32_t)(value.size / 2);
        return get_hex(value, file->address, 1, sizeof file->address);
    case HOST:
        return get_note(value, file->host);
    case PID:
        return get_number(value, 10, &file->pid);
    case STARTED:
        return get_number(value, 10, &file->started);
    default:
        return get_note(value, file->batch_job);
    }
}

static bool get_line(span_t line, bool seen[N_FIELDS], scheduler_file_t *file, fault_t *fault)
{
    span_t key;
    if (!cut(&line, ' ', &key))
        return FAIL(fault, GDRT_ERR_INVALID, "is damaged: it has a line without a value");
    for (field_t field = 0; field < N_FIELDS; field++) {
        if (!is_word(key, keys[field]))
            continue;
        if (seen[field] || !get_field(field, line, file))
            return FAIL(fault, GDRT_ERR_INVALID, "is damaged: its %s is %s", keys[field],
                        seen[field] ? "given twice" : "malformed");
        seen[field] = true;
    }
    return true;
}

static scheduler_file_state_t unfinished(const char *how, fault_t *fault)
{
    FAIL(fault, GDRT_ERR_INVALID, "is %s", how);
    return SCHEDULER_FILE_UNFINISHED;
}

static scheduler_file_state_t get_fields(span_t rest, scheduler_file_t *file, fault_t *fault)
{
    bool seen[N_FIELDS] = {0};
    for (span_t line;;) {
        if (!cut_line(&rest, &line))
            return unfinished("cut short", fault);
        if (is_word(line, LAST_LINE))
            break;
        if (!get_line(line, seen, file, fault))
            return SCHEDULER_FILE_UNUSABLE;
    }
    for (field_t field = 0; field < HOST; field++) {
        if (!seen[field]) {
            FAIL(fault, GDRT_ERR_INVALID, "is damaged: it has no %s", keys[field]);
            return SCHEDULER_FILE_UNUSABLE;
        }
    }
    return SCHEDULER_FILE_SOUND;
}

static bool check_format(span_t heading, fault_t *fault)
{
    span_t name;
    uint64_t format;
    if (!cut(&heading, ' ', &name) || !get_number(heading, 10, &format) || !format)
        return FAIL(fault, GDRT_ERR_INVALID, "is damaged: its first line has no version");
    return format == FORMAT ||
           FAIL(fault, GDRT_ERR_INVALID,
                "has format version %" PRIu64 ", and this libgdrt reads version %d; use the newer "
                "libgdrt that the job runs",
                format, FORMAT);
}

bool scheduler_file_has_heading(const void *text, size_t size)
{
    return !size || memcmp(text, HEADING, min_u64(size, strlen(HEADING))) == 0;
}

static bool check_sort(const char *text, size_t size, fault_t *fault)
{
    static const char dasks_mark[] = "\"Scheduler\"";
    if (!scheduler_file_has_heading(text, size))
        return FAIL(fault, GDRT_ERR_INVALID,
                    "is %s; name the file that a job's GDRT_SCHEDULER_FILE has made",
                    *text == '{' && memmem(text, size, dasks_mark, strlen(dasks_mark))
                        ? "Dask's, which libgdrt cannot use"
                        : "not one of libgdrt's");
    return size <= SCHEDULER_FILE_MAX ||
           FAIL(fault, GDRT_ERR_INVALID, "is damaged: it is far too long");
}

scheduler_file_state_t scheduler_file_decode(const void *text, size_t size, scheduler_file_t *file,
                                             fault_t *fault)
{
    memset(file, 0, sizeof *file);
    span_t rest = {text, size}, heading;
    if (!size)
        return unfinished("empty", fault);
    if (!check_sort(text, size, fault))
        return SCHEDULER_FILE_UNUSABLE;
    if (!cut_line(&rest, &heading))
        return unfinished("cut short", fault);
    return check_format(heading, fault) ? get_fields(rest, file, fault) : SCHEDULER_FILE_UNUSABLE;
}
