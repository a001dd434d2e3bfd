#include "base/settings.h"

#include "base/clock.h"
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

/* `text` is all of `whole`, or one item of it. */
static bool read_choice(const setting_t *setting, const char *whole, const char *text, int *value,
                        fault_t *fault)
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
    const bool is_item = whole != text;
    return FAIL(fault, GDRT_ERR_INVALID, "%s=%.200s%s%s is not one of %s", setting->name, whole,
                is_item ? ": " : "", is_item ? text : "", offered);
}

static bool read_choices(const setting_t *setting, const char *text, uint64_t *bits, fault_t *fault)
{
    static const char separators[] = ", \t\r\n";
    *bits = 0;
    for (const char *at = text; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
        char item[64] = "";
        text_append(item, sizeof item, "%.*s", (int)strcspn(at, separators), at);
        int value = 0;
        if (!read_choice(setting, text, item, &value, fault))
            return false;
        *bits |= value ? UINT64_C(1) << value : 0;
    }
    return true;
}

/* [DAYS-]HOURS:MINUTES:SECONDS, as batch systems write a time limit. They differ on what two fields
 * mean. */
static bool read_walltime(const char *text, uint64_t *nanoseconds)
{
    char fields[4][8] = {"0"}, rest;
    const char *dash = strchr(text, '-');
    if ((dash && (sscanf(text, " %4[0-9]%c", fields[0], &rest) != 2 || rest != '-')) ||
        sscanf(dash ? dash + 1 : text, " %5[0-9]:%2[0-9]:%2[0-9] %c", fields[1], fields[2],
               fields[3], &rest) != 3)
        return false;
    uint64_t values[4];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = strtoull(fields[i], NULL, 10);
    *nanoseconds = (((values[0] * 24 + values[1]) * 60 + values[2]) * 60 + values[3]) * SECOND;
    return values[2] < 60 && values[3] < 60;
}

static bool read_deadline(const char *text, uint64_t *deadline)
{
    *deadline = NEVER;
    return text_is_word(text, "never") || text_is_word(text, "none") ||
           ((read_walltime(text, deadline) || text_to_nanoseconds(text, deadline)) && *deadline);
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

/* Dask's users write ":8787". A 1 is a switch, since no user may have that port. */
static bool read_port(const char *text, port_choice_t *port)
{
    char digits[8], rest;
    if (sscanf(text, " :%5[0-9] %c", digits, &rest) == 1 ||
        sscanf(text, " %5[0-9] %c", digits, &rest) == 1) {
        const unsigned long number = strtoul(digits, NULL, 10);
        *port = (port_choice_t){true, number == 1 ? 0 : (uint16_t)number};
        return number <= UINT16_MAX;
    }
    bool is_on = text_is_word(text, "auto");
    const bool is_known = is_on || text_is_word(text, "none") || text_to_bool(text, &is_on);
    *port = (port_choice_t){is_on, 0};
    return is_known;
}

static bool read_value(const setting_t *setting, const char *text, settings_t *settings,
                       fault_t *fault)
{
    void *field = (char *)settings + setting->offset;
    const char *expected = "";
    switch (setting->type) {
    case SETTING_CHOICE:
        return read_choice(setting, text, text, field, fault);
    case SETTING_CHOICES:
        return read_choices(setting, text, field, fault);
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
    case SETTING_DEADLINE:
        if (read_deadline(text, field))
            return true;
        expected = "a time above zero, such as 90min or 01:30:00, a Unix time, or never";
        break;
    case SETTING_PORT:
        if (read_port(text, field))
            return true;
        expected =
            "a port up to 65535, such as 8787, or auto, or off; it always listens on loopback";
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
    return ok &&
           (!(settings->stall_signals & settings->drain_signals) ||
            FAIL(
                fault, GDRT_ERR_INVALID,
                "GDRT_STALL_SIGNAL and GDRT_DRAIN_SIGNAL name the same signal; give each its own"));
}

const char *setting_word(const setting_choice_t *choices, int value)
{
    while (choices->value != value)
        choices++;
    return choices->word;
}

static void format_choices(const setting_choice_t *choice, uint64_t bits,
                           char text[SETTING_TEXT_MAX])
{
    for (; choice->word; choice++)
        if (!choice->is_alias && (choice->value ? bits >> choice->value & 1 : !bits))
            text_append(text, SETTING_TEXT_MAX, "%s%s", *text ? "," : "", choice->word);
}

static void format_port(port_choice_t port, char text[SETTING_TEXT_MAX])
{
    if (port.number)
        text_append(text, SETTING_TEXT_MAX, "%u", port.number);
    else
        text_append(text, SETTING_TEXT_MAX, "%s", port.is_set ? "auto" : "off");
}

static void format_deadline(uint64_t deadline, char text[SETTING_TEXT_MAX])
{
    if (deadline == NEVER)
        text_append(text, SETTING_TEXT_MAX, "never");
    else if (deadline)
        text_append(text, SETTING_TEXT_MAX, "%.13gs", (double)deadline / 1e9);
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
        text_append(text, SETTING_TEXT_MAX, "%s",
                    setting_word(setting->choices, *(const int *)field));
        break;
    case SETTING_CHOICES:
        format_choices(setting->choices, *(const uint64_t *)field, text);
        break;
    case SETTING_DEADLINE:
        format_deadline(*(const uint64_t *)field, text);
        break;
    case SETTING_PORT:
        format_port(*(const port_choice_t *)field, text);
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
