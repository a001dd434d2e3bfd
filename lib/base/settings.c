#include "base/settings.h"

#include "base/log.h"
#include "base/memory.h"

#include <gdrt/runtime.h>
#include <pthread.h>
#include <unistd.h>

#define PREFIX "GDRT_"
#define TEST_PREFIX "GDRT_TEST_" /* left to test harnesses */

typedef enum option_type { CHOICE, SWITCH, COUNT, SIZE, AMOUNT, DURATION, TEXT } option_type_t;

typedef struct choice {
    const char *word;
    int value;
    bool is_alias; /* accepted, but not offered */
} choice_t;

typedef struct option {
    const char *name;
    option_type_t type;
    size_t offset;
    const char *fallback; /* NULL leaves the field zero */
    const choice_t *choices;
} option_t;

static const choice_t devices[] = {{"auto", DEVICE_AUTO, false}, {"cuda", DEVICE_CUDA, false},
                                   {"host", DEVICE_HOST, false}, {"gpu", DEVICE_CUDA, true},
                                   {"cpu", DEVICE_HOST, true},   {0}};
static const choice_t simd_levels[] = {{"auto", SIMD_AUTO, false},
                                       {"avx512", SIMD_AVX512, false},
                                       {"avx2", SIMD_AVX2, false},
                                       {"portable", SIMD_PORTABLE, false},
                                       {0}};
static const choice_t log_levels[] = {{"off", LOG_LEVEL_ERROR, false},
                                      {"warn", LOG_LEVEL_WARN, false},
                                      {"info", LOG_LEVEL_INFO, false},
                                      {"debug", LOG_LEVEL_DEBUG, false},
                                      {"error", LOG_LEVEL_ERROR, true},
                                      {"warning", LOG_LEVEL_WARN, true},
                                      {0}};

#define FIELD(name) offsetof(settings_t, name)

static const option_t options[] = {
    {"GDRT_DEVICE", CHOICE, FIELD(device), "auto", devices},
    {"GDRT_SCHEDULER_WORKS", SWITCH, FIELD(scheduler_works), "no", NULL},
    {"GDRT_WORKERS_PER_GPU", COUNT, FIELD(workers_per_gpu), "1", NULL},
    {"GDRT_HOST_WORKERS", SWITCH, FIELD(host_workers), "no", NULL},
    {"GDRT_BIND", SWITCH, FIELD(bind), "yes", NULL},
    {"GDRT_INTERFACE", TEXT, FIELD(interface), NULL, NULL},
    {"GDRT_SCHEDULER_INTERFACE", TEXT, FIELD(scheduler_interface), NULL, NULL},
    {"GDRT_ALLOW_TCP", SWITCH, FIELD(allow_tcp), "yes", NULL},
    {"GDRT_HOST_MEMORY", AMOUNT, FIELD(host_memory), NULL, NULL},
    {"GDRT_DEVICE_MEMORY", AMOUNT, FIELD(device_memory), NULL, NULL},
    {"GDRT_PENDING_MEMORY", SIZE, FIELD(pending_memory), "512MiB", NULL},
    {"GDRT_POOL", SWITCH, FIELD(pool), "yes", NULL},
    {"GDRT_DEVICE_DIRECT", SWITCH, FIELD(device_direct), "yes", NULL},
    {"GDRT_GPU_STREAMS", COUNT, FIELD(gpu_streams), "4", NULL},
    {"GDRT_SCRATCH_DIR", TEXT, FIELD(scratch_dir), NULL, NULL},
    {"GDRT_SIMD", CHOICE, FIELD(simd), "auto", simd_levels},
    {"GDRT_LIVENESS_TIMEOUT", DURATION, FIELD(liveness_timeout), "30s", NULL},
    {"GDRT_LOG", CHOICE, FIELD(log), "info", log_levels},
};

static pthread_mutex_t overrides_lock = PTHREAD_MUTEX_INITIALIZER;
static char *overrides[COUNT_OF(options)];

static bool read_choice(const option_t *option, const char *text, int *value, fault_t *fault)
{
    char offered[128] = "";
    for (const choice_t *choice = option->choices; choice->word; choice++) {
        if (text_is_word(text, choice->word)) {
            *value = choice->value;
            return true;
        }
        if (!choice->is_alias)
            text_append(offered, sizeof offered, "%s%s", *offered ? ", " : "", choice->word);
    }
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s is not one of %s", option->name, text, offered);
}

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    amount_t amount;
    if (!text_to_amount(text, &amount) || amount.bytes < least || amount.bytes > most)
        return false;
    *value = amount.bytes;
    return true;
}

static bool read_option(const option_t *option, const char *text, settings_t *settings,
                        fault_t *fault)
{
    void *field = (char *)settings + option->offset;
    const char *expected = "";
    switch (option->type) {
    case CHOICE:
        return read_choice(option, text, field, fault);
    case SWITCH:
        if (text_to_bool(text, field))
            return true;
        expected = "one of 1, 0, true, false, yes, no, on, off";
        break;
    case COUNT:
        if (read_number(text, 1, SETTING_COUNT_MAX, field) && !strpbrk(text, "bB."))
            return true;
        expected = "a whole number from 1 to 16";
        break;
    case SIZE:
        if (read_number(text, 1 << 20, UINT64_MAX, field))
            return true;
        expected = "a size of at least 1MiB, such as 2GB";
        break;
    case AMOUNT:
        if (text_to_amount(text, field))
            return true;
        expected = "a size above zero, such as 38GB, 512MiB or 80%";
        break;
    case DURATION:
        if (text_to_nanoseconds(text, field))
            return true;
        expected = "a time, such as 60s, 500ms or 5min";
        break;
    case TEXT:
        if (snprintf(field, SETTING_TEXT_MAX, "%s", text) < SETTING_TEXT_MAX)
            return true;
        expected = "shorter than 4096 bytes";
        break;
    }
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s is not %s", option->name, text, expected);
}

static bool is_given(const char *text)
{
    return text && !text_is_word(text, "");
}

bool settings_load(settings_t *settings, fault_t *fault)
{
    memset(settings, 0, sizeof *settings);
    bool ok = true;
    pthread_mutex_lock(&overrides_lock);
    for (size_t i = 0; ok && i < COUNT_OF(options); i++) {
        const char *text = overrides[i] ? overrides[i] : getenv(options[i].name);
        if (!is_given(text))
            text = options[i].fallback;
        ok = !text || read_option(&options[i], text, settings, fault);
    }
    pthread_mutex_unlock(&overrides_lock);
    return ok;
}

static const option_t *find_option(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strcmp(options[i].name, name) == 0)
            return &options[i];
    return NULL;
}

static void describe_unknown(const char *name, char text[FAULT_TEXT_MAX])
{
    enum { FARTHEST_TYPO = 3 };
    const option_t *nearest = options;
    for (size_t i = 1; i < COUNT_OF(options); i++)
        if (text_distance(name, options[i].name) < text_distance(name, nearest->name))
            nearest = &options[i];
    text_append(text, FAULT_TEXT_MAX, "%.100s is not a setting", name);
    const bool is_cut_short = strlen(name) > strlen(PREFIX) && strstr(nearest->name, name);
    if (is_cut_short || text_distance(name, nearest->name) <= FARTHEST_TYPO)
        text_append(text, FAULT_TEXT_MAX, " (did you mean %s?)", nearest->name);
}

void settings_find_typos(char warning[FAULT_TEXT_MAX])
{
    *warning = '\0';
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0 ||
            strncmp(*entry, TEST_PREFIX, strlen(TEST_PREFIX)) == 0)
            continue;
        char name[128] = "";
        text_append(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        if (find_option(name))
            continue;
        text_append(warning, FAULT_TEXT_MAX, "%s", *warning ? "; " : "");
        describe_unknown(name, warning);
    }
}

gdrt_status_t gdrt_configure(const char *name, const char *value)
{
    if (!name)
        return fault_report(GDRT_ERR_INVALID, "gdrt_configure: the name is NULL");
    fault_t fault = {.status = GDRT_ERR_INVALID};
    const option_t *option = find_option(name);
    if (!option) {
        describe_unknown(name, fault.text);
        return fault_publish(&fault);
    }
    settings_t trial;
    if (is_given(value) && !read_option(option, value, &trial, &fault))
        return fault_publish(&fault);
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy)
        return fault_report(GDRT_ERR_MEMORY, "gdrt_configure: out of heap memory");
    pthread_mutex_lock(&overrides_lock);
    free(overrides[option - options]);
    overrides[option - options] = copy;
    pthread_mutex_unlock(&overrides_lock);
    return GDRT_OK;
}
