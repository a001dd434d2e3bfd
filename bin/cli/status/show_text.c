#include "base/text.h"
#include "cli/status/status.h"
#include "terminal/page.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NOTES = 5, CELL_SIZE = 400 };

/* Keys that are missing count as null, 0 or "". */
static const json_t *at(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

static uint64_t count_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(at(object, key));
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(at(object, key));
    return text ? text : "";
}

static double seconds_at(const json_t *object, const char *key)
{
    return json_number_value(at(object, key));
}

static figure_text_t seconds_text(double seconds)
{
    return time_text(seconds > 0 && seconds < 1e10 ? (uint64_t)(seconds * 1e9) : 0);
}

static void show_totals(const json_t *facts)
{
    const json_t *job = at(facts, "job"), *tasks = at(facts, "tasks");
    const size_t n_workers = json_array_size(at(facts, "workers"));
    page_line("%s: %s for %s, with %zu worker%s", text_at(job, "name"), text_at(job, "state"),
              seconds_text(seconds_at(job, "seconds")).text, n_workers, plural(n_workers));
    page_line(
        "%s of %s tasks done, %s failed, %.1f a second; something last moved %s ago",
        count_text(count_at(tasks, "done")).text, count_text(count_at(tasks, "submitted")).text,
        count_text(count_at(tasks, "failed")).text, json_number_value(at(tasks, "per_second")),
        seconds_text(seconds_at(job, "still_seconds")).text);
}

static void show_kinds(const json_t *kinds)
{
    column_t columns[] = {
        {"kind", 0},     {"done", 12}, {"submitted", 12}, {"failed", 8}, {"mean", 11},
        {"longest", 11}, {0}};
    size_t i;
    const json_t *kind;
    json_array_foreach (kinds, i, kind)
        if (count_at(kind, "submitted"))
            page_fit(&columns[0], text_at(kind, "name"));
    if (!columns[0].width)
        return;
    page_t page = {0};
    page_table(&page, "Kinds", columns);
    json_array_foreach (kinds, i, kind) {
        const uint64_t done = count_at(kind, "done");
        if (!count_at(kind, "submitted"))
            continue;
        page_cell(&page, "%s", text_at(kind, "name"));
        page_cell(&page, "%s", count_text(done).text);
        page_cell(&page, "%s", count_text(count_at(kind, "submitted")).text);
        page_cell(&page, "%s", count_text(count_at(kind, "failed")).text);
        page_cell(&page, "%s",
                  done ? seconds_text(seconds_at(kind, "seconds") / (double)done).text : "-");
        page_cell(&page, "%s", done ? seconds_text(seconds_at(kind, "longest_seconds")).text : "-");
    }
    page_end_table(&page);
}

static void describe_task(const json_t *kinds, const json_t *running, char cell[CELL_SIZE])
{
    size_t i;
    const json_t *kind;
    json_array_foreach (kinds, i, kind)
        if (count_at(kind, "kind") == count_at(running, "kind"))
            text_append(cell, CELL_SIZE, "%s", text_at(kind, "name"));
    if (json_is_integer(at(running, "index")))
        text_append(cell, CELL_SIZE, "[%zu]", (size_t)count_at(running, "index"));
    text_append(cell, CELL_SIZE, ", for %s", seconds_text(seconds_at(running, "seconds")).text);
}

static void show_worker(page_t *page, const json_t *kinds, const json_t *worker)
{
    const json_t *memory = at(worker, "memory");
    const double present = seconds_at(worker, "present_seconds");
    const double use = present > 0 ? seconds_at(worker, "busy_seconds") / present : 0;
    char task[CELL_SIZE] = "";
    if (json_is_object(at(worker, "running")))
        describe_task(kinds, at(worker, "running"), task);
    page_cell(page, "%zu", (size_t)count_at(worker, "worker"));
    page_cell(page, "%s", text_at(at(worker, "placement"), "label"));
    page_cell(page, "%s",
              json_is_true(at(memory, "is_short")) ? "no memory" : text_at(worker, "state"));
    page_cell(page, "%.0f%%", use < 1 ? 100 * use : 100);
    page_cell(page, "%s", size_text(count_at(worker, "received_bytes")).text);
    page_cell(page, "%s", size_text(count_at(at(memory, "device"), "used")).text);
    page_cell(page, "%s", size_text(count_at(at(memory, "host"), "used")).text);
    page_cell(page, "%s", size_text(count_at(at(memory, "disk"), "used")).text);
    page_cell(page, "%s", *text_at(worker, "gone") ? text_at(worker, "gone") : task);
}

static double urgency(const json_t *worker)
{
    const bool is_in_trouble = strcmp(text_at(worker, "state"), "silent") == 0 ||
                               json_is_true(at(at(worker, "memory"), "is_short"));
    return is_in_trouble ? 1e12 : seconds_at(at(worker, "running"), "seconds");
}

static int by_urgency(const void *a, const void *b)
{
    const double first = urgency(*(const json_t *const *)a),
                 second = urgency(*(const json_t *const *)b);
    return (first < second) - (first > second);
}

static void show_workers(const json_t *facts, size_t most)
{
    const size_t count = json_array_size(at(facts, "workers"));
    const json_t **workers = count ? calloc(count, sizeof(json_t *)) : NULL;
    if (!workers)
        return;
    column_t columns[] = {{"worker", 6},    {"rank", 0}, {"state", -9}, {"busy", 4},
                          {"received", 10}, {"GPU", 10}, {"host", 10},  {"disk", 10},
                          {"running", -7},  {0}};
    for (size_t i = 0; i < count; i++) {
        workers[i] = json_array_get(at(facts, "workers"), i);
        page_fit(&columns[1], text_at(at(workers[i], "placement"), "label"));
    }
    if (count > most)
        qsort(workers, count, sizeof(json_t *), by_urgency);
    page_t page = {0};
    page_table(&page, "Workers", columns);
    for (size_t i = 0; i < count && i < most; i++)
        show_worker(&page, at(facts, "kinds"), workers[i]);
    page_end_table(&page);
    if (count > most)
        page_line("and %zu more, whose tasks have run for less long; --all lists them",
                  count - most);
    free(workers);
}

static void show_waits(const json_t *lines)
{
    if (json_array_size(lines))
        page_line("%s", "");
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (json_is_string(json_array_get(lines, i)))
            page_line("%s", json_string_value(json_array_get(lines, i)));
}

static void show_notes(const json_t *notes)
{
    size_t first = json_array_size(notes), count = 0;
    while (first && count < MOST_NOTES)
        count += strcmp(text_at(json_array_get(notes, --first), "level"), "info") != 0;
    if (count)
        page_line("%s", "");
    for (size_t i = first; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        if (strcmp(text_at(note, "level"), "info") != 0)
            page_line("%s at %s: %s", text_at(note, "level"),
                      seconds_text(seconds_at(note, "time")).text, text_at(note, "text"));
    }
}

void status_show(const json_t *facts, size_t most_workers)
{
    show_totals(facts);
    show_kinds(at(facts, "kinds"));
    show_workers(facts, most_workers);
    show_waits(at(at(facts, "waits"), "lines"));
    show_notes(at(facts, "notes"));
}
