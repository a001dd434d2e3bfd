#include "observe/timeline.h"

#include "base/clock.h"
#include "base/memory.h"

static uint64_t end_of(const mark_t *mark)
{
    return mark->start + mark->duration;
}

static uint32_t add_counts(uint64_t a, uint64_t b)
{
    return (uint32_t)min_u64(a + b, UINT32_MAX);
}

static void merge(mark_t *into, const mark_t *mark)
{
    const uint64_t end = max_u64(end_of(into), end_of(mark));
    if (mark->subject == into->subject) {
        into->subject_busy += mark->subject_busy;
    } else if (mark->subject_busy > into->subject_busy) {
        into->subject = mark->subject;
        into->subject_busy = mark->subject_busy;
    }
    into->start = min_u64(into->start, mark->start);
    into->duration = end - into->start;
    into->busy += mark->busy;
    into->bytes += mark->bytes;
    into->count = add_counts(into->count, mark->count);
    into->failed = add_counts(into->failed, mark->failed);
}

/* Merges what would then be at most `share` as long as the whole, or as it is old. */
static void coarsen(timeline_t *timeline, double share, bool favours_recent)
{
    mark_t *marks = timeline->marks;
    uint64_t now = 0;
    for (size_t i = 0; i < timeline->count; i++)
        now = max_u64(now, end_of(&marks[i]));
    size_t last = 0;
    for (size_t i = 1; i < timeline->count; i++) {
        const uint64_t start = min_u64(marks[last].start, marks[i].start);
        const uint64_t end = max_u64(end_of(&marks[last]), end_of(&marks[i]));
        const uint64_t reach = favours_recent ? now - start + SECOND : now;
        if ((double)(end - start) <= share * (double)reach)
            merge(&marks[last], &marks[i]);
        else
            marks[++last] = marks[i];
    }
    timeline->count = last + 1;
}

void timeline_fit(timeline_t *timeline, timeline_rule_t rule)
{
    if (timeline->count < rule.most_marks)
        return;
    /* A share of 1 leaves one mark. */
    for (size_t parts = 16 * rule.most_marks; timeline->count > rule.most_marks * 3 / 4;
         parts = parts * 2 / 3)
        coarsen(timeline, 1 / (double)max_u64(parts, 1), rule.favours_recent);
    mark_t *smaller = timeline->capacity > 2 * rule.most_marks
                          ? realloc(timeline->marks, rule.most_marks * sizeof *smaller)
                          : NULL;
    if (smaller) {
        timeline->marks = smaller;
        timeline->capacity = rule.most_marks;
    }
}

bool timeline_add(timeline_t *timeline, const entry_t *entry, timeline_rule_t rule)
{
    timeline_fit(timeline, rule);
    if (!ARRAY_RESERVE(timeline->marks, timeline->capacity, timeline->count + 1))
        return false;
    timeline->marks[timeline->count++] = (mark_t){.start = entry->start,
                                                  .duration = entry->duration,
                                                  .busy = entry->busy,
                                                  .bytes = entry->bytes,
                                                  .subject_busy = entry->busy,
                                                  .subject = (uint32_t)entry->subject,
                                                  .index = (uint32_t)entry->index,
                                                  .count = add_counts(entry->count, 0),
                                                  .failed = add_counts(entry->failed, 0)};
    return true;
}

void timeline_free(timeline_t *timeline)
{
    free(timeline->marks);
    *timeline = (timeline_t){0};
}
