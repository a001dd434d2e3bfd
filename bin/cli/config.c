#include "cli/config.h"

#include "base/log.h"
#include "base/memory.h"
#include "net/interfaces.h"
#include "runtime/resources.h"
#include "terminal/console.h"
#include "terminal/flags.h"
#include "terminal/json.h"
#include "terminal/page.h"

#include <unistd.h>

typedef struct entry {
    const setting_t *setting;
    const char *given;  /* as it was typed, or NULL */
    const char *source; /* "default", "environment", or another variable that decides it */
    char value[SETTING_TEXT_MAX]; /* "" if it has none */
    fault_t fault;                /* its text is "" if the value is good */
} entry_t;

typedef struct config {
    settings_t settings;
    entry_t *entries;
    size_t count;
    char typos[FAULT_TEXT_MAX];
} config_t;

static bool is_named(const entry_t *entry, const char *name)
{
    return strcmp(entry->setting->name, name) == 0;
}

static void take_from(entry_t *entry, const char *variable, const char *value)
{
    if (!value || !*value)
        return;
    entry->source = variable;
    (void)snprintf(entry->value, sizeof entry->value, "%s", value);
}

/* A few values depend on other variables, or on what this machine has. */
static void look_further(entry_t *entry, const settings_t *settings)
{
    const bool is_for_scheduler = is_named(entry, "GDRT_SCHEDULER_INTERFACE");
    if (is_named(entry, "GDRT_SCRATCH_DIR")) {
        if (!entry->given) {
            take_from(entry, "default", "/tmp");
            take_from(entry, "TMPDIR", getenv("TMPDIR"));
        }
        resources_check_scratch(settings, &entry->fault);
    } else if (is_for_scheduler || is_named(entry, "GDRT_INTERFACE")) {
        const char *ucx_devices = getenv("UCX_NET_DEVICES");
        if (is_for_scheduler && !entry->given)
            take_from(entry, "GDRT_INTERFACE", settings->interface);
        take_from(entry, "UCX_NET_DEVICES", ucx_devices);
        if (is_for_scheduler)
            interfaces_check("", settings->scheduler_interface, NULL, &entry->fault);
        else
            interfaces_check(settings->interface, "", ucx_devices, &entry->fault);
    }
}

static bool read_config(config_t *config)
{
    while (settings_table[config->count].name)
        config->count++;
    if (!(config->entries = array_new(config->count, sizeof *config->entries)))
        return console_fail("out of memory");
    for (size_t i = 0; i < config->count; i++) {
        entry_t *entry = &config->entries[i];
        entry->setting = &settings_table[i];
        const char *text = getenv(entry->setting->name);
        entry->given = text && !text_is_word(text, "") ? text : NULL;
        entry->source = entry->given ? "environment" : "default";
        if (!setting_read(entry->setting, text, &config->settings, &entry->fault))
            continue;
        setting_format(entry->setting, &config->settings, entry->value);
        look_further(entry, &config->settings);
    }
    settings_find_typos(config->typos);
    return true;
}

/* Other libraries' variables, which bear on a job and win over our choices. */
static bool is_foreign_setting(const char *assignment)
{
    static const char *const prefixes[] = {
        "UCX_", "OMP_", "HWLOC_", "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=", NULL};
    return text_starts_with_any(assignment, prefixes) && strchr(assignment, '=');
}

static const char *shown_value(const entry_t *entry)
{
    return *entry->fault.text ? "(invalid)" : *entry->value ? entry->value : entry->setting->unset;
}

typedef struct plain {
    char text[512];
} plain_t;

/* The table's meanings have the manual's backticks and links. */
static plain_t without_markdown(const char *text)
{
    plain_t plain = {0};
    for (size_t length = 0; *text && length < sizeof plain.text - 1; text++) {
        if (text_starts_with(text, "](") && strchr(text, ')'))
            text = strchr(text, ')');
        else if (!strchr("`[", *text))
            plain.text[length++] = *text;
    }
    return plain;
}

static void print_manuals_table(void)
{
    puts("| Name | Default | Meaning |\n|---|---|---|");
    for (const setting_t *setting = settings_table; setting->name; setting++) {
        const char *fallback = setting->fallback ? setting->fallback : setting->unset;
        const char *tick = setting->fallback ? "`" : "";
        printf("| `%s` | %s%s%s | %s |\n", setting->name, tick, fallback, tick, setting->meaning);
    }
}

static void print_source(page_t *page, const entry_t *entry)
{
    if (!entry->given || strcmp(entry->given, shown_value(entry)) == 0)
        page_cell(page, "%s", entry->source);
    else if (strcmp(entry->source, "environment") == 0)
        page_cell(page, "environment, as '%s'", entry->given);
    else
        page_cell(page, "%s, which wins over '%s'", entry->source, entry->given);
}

static void print_text(const config_t *config, bool explains)
{
    column_t columns[] = {{"Name", 0}, {"Value", 0}, {"From", -1}, {0}};
    for (size_t i = 0; i < config->count; i++) {
        page_fit(&columns[0], config->entries[i].setting->name);
        page_fit(&columns[1], shown_value(&config->entries[i]));
    }
    page_t page = {0};
    page_title(&page, "libgdrt " GDRT_VERSION_TEXT);
    page_table(&page, "Settings", columns);
    for (const entry_t *entry = config->entries; entry < config->entries + config->count; entry++) {
        page_cell(&page, "%s", entry->setting->name);
        page_cell(&page, "%s", shown_value(entry));
        print_source(&page, entry);
        if (explains)
            page_line("      %s", without_markdown(entry->setting->meaning).text);
    }
    bool has_heading = false;
    for (char **assignment = environ; *assignment; assignment++) {
        if (!is_foreign_setting(*assignment))
            continue;
        if (!has_heading)
            puts("\nOther variables that a job obeys");
        has_heading = true;
        page_line("  %s", *assignment);
    }
}

static json_t *entry_json(const entry_t *entry)
{
    const setting_t *setting = entry->setting;
    const bool is_bad = *entry->fault.text;
    // clang-format off
    return json_pack("{ss so ss so ss ss so}",
                     "name", setting->name,
                     "value", text_json(*entry->value && !is_bad ? entry->value : NULL),
                     "source", entry->source,
                     "given", text_json(entry->given),
                     "default", setting->fallback ? setting->fallback : setting->unset,
                     "meaning", without_markdown(setting->meaning).text,
                     "error", text_json(is_bad ? entry->fault.text : NULL));
    // clang-format on
}

static json_t *config_json(const config_t *config)
{
    json_t *settings = json_array(), *others = json_array(), *warnings = json_array();
    for (size_t i = 0; i < config->count; i++)
        settings = append_json(settings, entry_json(&config->entries[i]));
    for (char **assignment = environ; *assignment; assignment++)
        if (is_foreign_setting(*assignment))
            others = append_json(others, text_json(*assignment));
    if (*config->typos)
        warnings = append_json(warnings, text_json(config->typos));
    return json_pack("{ss so so so}", "version", GDRT_VERSION_TEXT, "settings", settings,
                     "other_variables", others, "warnings", warnings);
}

static bool report_faults(const config_t *config)
{
    bool ok = true;
    (void)fflush(stdout); /* so that these come last on a terminal */
    if (*config->typos)
        log_line(LOG_LEVEL_WARN, "%s", config->typos);
    for (size_t i = 0; i < config->count; i++)
        if (*config->entries[i].fault.text)
            ok = console_fail("%s", config->entries[i].fault.text);
    return ok;
}

static bool show_config(bool json, bool explains)
{
    config_t config = {0};
    if (!read_config(&config))
        return false;
    if (!json)
        print_text(&config, explains);
    const bool ok = (!json || print_json(config_json(&config))) && report_faults(&config);
    free(config.entries);
    return ok;
}

int config_main(int argc, char **argv)
{
    bool json = false, explains = false, is_for_manual = false;
    const flag_t flags[] = {
        {"--explain", 0, FLAG_ON, &explains, .help = "say what each setting does"},
        {"--json", 0, FLAG_ON, &json, .help = "write one JSON object instead of a table"},
        {"--manual", 0, FLAG_ON, &is_for_manual, .help = NULL}, /* for docs/generate */
        {0}};
    const flag_t *const tables[] = {flags, NULL};
    const flags_outcome_t outcome = flags_read(tables, argc, argv);
    if (outcome == FLAGS_REFUSED || !console_is_first_rank())
        return console_refusal_status();
    if (outcome == FLAGS_READ && is_for_manual) {
        print_manuals_table();
        return EXIT_SUCCESS;
    }
    if (outcome == FLAGS_READ)
        return show_config(json, explains) ? EXIT_SUCCESS : EXIT_FAILURE;
    puts("Usage: gdrt config [FLAG]...\n\n"
         "Shows every setting, the value that a job started here would use, and where that came "
         "from.\nThe status is not zero if a job would refuse one.");
    flags_print_help(tables);
    return EXIT_SUCCESS;
}
