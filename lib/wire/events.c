#include "wire/events.h"

#define NUMBERS(type) (sizeof(type) / sizeof(uint64_t))

const event_shape_t event_shapes[EVENT_TYPE_COUNT] = {
    [EVENT_JOB] = {"job", NUMBERS(event_job_t), 1},
    [EVENT_KIND] = {"kind", 1, 1},
    [EVENT_MEMBER] = {"member", NUMBERS(event_member_t), MEMBER_TEXT_COUNT},
    [EVENT_GONE] = {"gone", NUMBERS(event_gone_t), 1},
    [EVENT_DEED] = {"deed", NUMBERS(entry_t), 0},
    [EVENT_GAUGE] = {"gauge", NUMBERS(event_gauge_t), 0},
    [EVENT_TALLY] = {"tally", NUMBERS(event_tally_t), 0},
    [EVENT_NOTE] = {"note", 1, 1},
    [EVENT_WAITS] = {"waits", NUMBERS(event_waits_t), 1},
    [EVENT_DROPS] = {"drops", 1, 0},
    [EVENT_END] = {"end", 1, 1}};

void write_event(writer_t *writer, const event_t *event)
{
    const event_shape_t *shape = &event_shapes[event->type];
    write_u64(writer, event->type);
    write_u64(writer, event->time);
    write_bytes(writer, event->numbers, shape->n_numbers * sizeof(uint64_t));
    for (size_t i = 0; i < shape->n_texts; i++)
        write_text(writer, event->texts[i] ? event->texts[i] : "");
}

bool read_event(reader_t *reader, event_t *event)
{
    if (!reader->left)
        return false;
    const uint64_t type = read_u64(reader);
    reader->failed |= type >= EVENT_TYPE_COUNT;
    if (reader->failed)
        return false;
    const event_shape_t *shape = &event_shapes[type];
    *event = (event_t){.type = (event_type_t)type, .time = read_u64(reader)};
    const uint64_t *numbers = read_array(reader, shape->n_numbers, sizeof *numbers);
    if (numbers)
        copy_bytes(event->numbers, numbers, shape->n_numbers * sizeof *numbers);
    for (size_t i = 0; i < shape->n_texts; i++)
        event->texts[i] = read_text(reader);
    return !reader->failed;
}
