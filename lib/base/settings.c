#include "base/settings.h"

#include "base/memory.h"

#include <ctype.h>
#include <gdrt/runtime.h>
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#define PREFIX "GDRT_"
#define TEST_PREFIX "GDRT_TEST_" /* left to test harnesses */

static pthread_mutex_t overrides_lock = PTHREAD_MUTEX_INITIALIZER;
static char *overrides[SETTINGS_MAX];

static bool read_choice(const setting_t *setting, const char *text, int *value, fault_t *fault)
{
    char offered[128] = "";
    for (const setting_choice_t *choice = setting->choices; choice->word; choice++) {
        if (text_is_word(text, choice->word)) {
            *value = choice->value;
            return true;
        }
        if (!choice->is_alias)
            text_append(offered, sizeof offered, "%s%s", *offered ? ", " : "", choice->word);
    }
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s is not one of %s", setting->name, text,
                offered);
}

static bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    amount_t amount;
    if (!text_to_amount(text, &amount) || amount.bytes < least || amount.bytes > most)
        return false;
    *value = amount.bytes;
    return true;
}

static bool copy_trimmed(const char *text, char copy[SETTING_TEXT_MAX])
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return snprintf(copy, SETTING_TEXT_MAX, "%.*s", (int)length, text) < SETTING_TEXT_MAX;
}

static bool read_value(const setting_t *setting, const char *text, settings_t *settings,
                       fault_t *fault)
{
    void *field = (char *)settings + setting->offset;
    const char *expected = "";
    switch (setting->type) {
    case SETTING_CHOICE:
        return read_choice(setting, text, field, fault);
    case SETTING_SWITCH:
        if (text_to_bool(text, field))
            return true;
        expected = "one of 1, 0, true, false, yes, no, on, off";
        break;
    case SETTING_COUNT:
        if (read_number(text, 1, SETTING_COUNT_MAX, field) && !strpbrk(text, "bB."))
            return true;
        expected = "a whole number from 1 to 16";
        break;
    case SETTING_SIZE:
        if (read_number(text, 1 << 20, UINT64_MAX, field))
            return true;
        expected = "a size of at least 1MiB, such as 2GB";
        break;
    case SETTING_AMOUNT:
        if (text_to_amount(text, field))
            return true;
        expected = "a size above zero, such as 38GB, 512MiB or 80%";
        break;
    case SETTING_DURATION:
        if (text_to_nanoseconds(text, field))
            return true;
        expected = "a time, such as 60s, 500ms or 5min";
        break;
    case SETTING_TEXT:
        if (copy_trimmed(text, field))
            return true;
        expected = "shorter than 4096 bytes";
        break;
    }
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s is not %s", setting->name, text, expected);
}

static bool is_given(const char *text)
{
    return text && !text_is_word(text, "");
}

bool setting_read(const setting_t *setting, const char *text, settings_t *settings, fault_t *fault)
{
    if (!is_given(text))
        text = setting->fallback;
    return !text || read_value(setting, text, settings, fault);
}

bool settings_load(settings_t *settings, fault_t *fault)
{
    memset(settings, 0, sizeof *settings);
    bool ok = true;
    pthread_mutex_lock(&overrides_lock);
    for (size_t i = 0; ok && settings_table[i].name; i++) {
        const char *text = overrides[i] ? overrides[i] : getenv(settings_table[i].name);
        ok = setting_read(&settings_table[i], text, settings, fault);
    }
    pthread_mutex_unlock(&overrides_lock);
    return ok;
}

static const char *word_for(const setting_choice_t *choice, int value)
{
    while (choice->value != value)
        choice++;
    return choice->word;
}

static void format_amount(amount_t amount, char text[SETTING_TEXT_MAX])
{
    if (amount.bytes)
        text_append(text, SETTING_TEXT_MAX, "%s", size_text(amount.bytes).text);
    else if (amount.share > 0)
        text_append(text, SETTING_TEXT_MAX, "%g%%", amount.share * 100);
}

void setting_format(const setting_t *setting, const settings_t *settings,
                    char text[SETTING_TEXT_MAX])
{
    const void *field = (const char *)settings + setting->offset;
    *text = '\0';
    switch (setting->type) {
    case SETTING_CHOICE:
        text_append(text, SETTING_TEXT_MAX, "%s", word_for(setting->choices, *(const int *)field));
        break;
    case SETTING_SWITCH:
        text_append(text, SETTING_TEXT_MAX, "%s", *(const bool *)field ? "yes" : "no");
        break;
    case SETTING_COUNT:
        text_append(text, SETTING_TEXT_MAX, "%" PRIu64, *(const uint64_t *)field);
        break;
    case SETTING_SIZE:
        format_amount((amount_t){.bytes = *(const uint64_t *)field}, text);
        break;
    case SETTING_AMOUNT:
        format_amount(*(const amount_t *)field, text);
        break;
    case SETTING_DURATION:
        text_append(text, SETTING_TEXT_MAX, "%.9gs", (double)*(const uint64_t *)field / 1e9);
        break;
    case SETTING_TEXT:
        text_append(text, SETTING_TEXT_MAX, "%s", (const char *)field);
        break;
    }
}

static const setting_t *find_setting(const char *name)
{
    for (size_t i = 0; settings_table[i].name; i++)
        if (strcmp(settings_table[i].name, name) == 0)
            return &settings_table[i];
    return NULL;
}

static void describe_unknown(const char *name, char text[FAULT_TEXT_MAX])
{
    enum { FARTHEST_TYPO = 3 };
    const setting_t *nearest = settings_table;
    for (size_t i = 1; settings_table[i].name; i++)
        if (text_distance(name, settings_table[i].name) < text_distance(name, nearest->name))
            nearest = &settings_table[i];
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
        if (find_setting(name))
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
    const setting_t *setting = find_setting(name);
    if (!setting) {
        describe_unknown(name, fault.text);
        return fault_publish(&fault);
    }
    settings_t trial;
    if (!setting_read(setting, value, &trial, &fault))
        return fault_publish(&fault);
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy)
        return fault_report(GDRT_ERR_MEMORY, "gdrt_configure: out of heap memory");
    pthread_mutex_lock(&overrides_lock);
    free(overrides[setting - settings_table]);
    overrides[setting - settings_table] = copy;
    pthread_mutex_unlock(&overrides_lock);
    return GDRT_OK;
}
