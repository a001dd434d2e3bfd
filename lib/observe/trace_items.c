/* Events as the items of a trace. jansson quotes the texts; the rest is appended directly, since
 * there can be a hundred thousand items in a second. */
#include "base/json.h"
#include "base/text.h"
#include "observe/trace.h"

#define PUT(items, literal) put(items, literal, sizeof(literal) - 1)

enum { MOST_LANES = 64, LANES_OF_PEER = 256, LONGEST_TEXT = 16 << 10 };

/* Viewers need the slices of one thread to nest, and a peer's deeds can overlap in any way. */
typedef struct lanes {
    uint64_t ends[TRACK_COUNT][MOST_LANES];
    uint32_t count[TRACK_COUNT];
} lanes_t;

struct trace_items {
    writer_t text;
    char **kinds; /* quoted */
    size_t n_kinds;
    map_t lanes; /* by process */
};

static void put(trace_items_t *items, const char *text, size_t size)
{
    writer_t *out = &items->text;
    if (size > out->capacity - out->size && !writer_grow(out, size))
        return;
    memcpy(out->data + out->size, text, size);
    out->size += size;
}

static void put_plain(trace_items_t *items, const char *text)
{
    put(items, text, strlen(text));
}

/* As a signed one, which is all that many parsers have. */
static void put_number(trace_items_t *items, uint64_t number)
{
    char digits[24], *first = digits + sizeof digits;
    const bool is_negative = number > INT64_MAX;
    uint64_t left = is_negative ? -number : number;
    do {
        *--first = (char)('0' + left % 10);
    } while (left /= 10);
    if (is_negative)
        *--first = '-';
    put(items, first, (size_t)(digits + sizeof digits - first));
}

static void put_microseconds(trace_items_t *items, uint64_t nanoseconds)
{
    put_number(items, nanoseconds / 1000);
    const char fraction[] = {'.', (char)('0' + nanoseconds / 100 % 10),
                             (char)('0' + nanoseconds / 10 % 10), (char)('0' + nanoseconds % 10)};
    put(items, fraction, sizeof fraction);
}

/* For free(); NULL when out of memory. */
static char *quote(const char *text)
{
    char *cut = text_copy(text ? text : "", LONGEST_TEXT);
    json_t *string = cut ? text_json(cut) : NULL;
    char *quoted = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    json_decref(string);
    free(cut);
    return quoted;
}

static void put_text(trace_items_t *items, const char *text)
{
    char *quoted = quote(text);
    put_plain(items, quoted ? quoted : "\"\"");
    free(quoted);
}

static void put_field(trace_items_t *items, const char *key, uint64_t number)
{
    put_plain(items, key);
    put_number(items, number);
}

/* Viewers keep process 0 for the kernel. */
static uint64_t process_of(uint64_t peer)
{
    return peer + 1;
}

static void put_event(trace_items_t *items, const event_t *event)
{
    const event_shape_t *shape = &event_shapes[event->type];
    PUT(items, "," TRACE_ITEM_START "[\"");
    put_plain(items, shape->name);
    put_field(items, "\",", event->peer);
    put_field(items, ",", event->time);
    for (size_t i = 0; i < shape->n_numbers; i++) {
        PUT(items, ",");
        put_number(items, event->numbers[i]);
    }
    for (size_t i = 0; i < shape->n_texts; i++) {
        PUT(items, ",");
        put_text(items, event->texts[i]);
    }
    put_field(items, "],\"pid\":", process_of(event->peer));
}

static void name_lane(trace_items_t *items, uint32_t peer, track_t track, uint64_t thread)
{
    static const char *const names[TRACK_COUNT] = {"tasks", "transfers", "spills"};
    put_field(items, ",{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":", process_of(peer));
    put_field(items, ",\"tid\":", thread);
    PUT(items, ",\"args\":{\"name\":\"");
    put_plain(items, names[track]);
    PUT(items, "\"}}\n");
}

static lanes_t *reach_lanes(trace_items_t *items, uint32_t peer)
{
    lanes_t *lanes = map_get(&items->lanes, process_of(peer));
    if (!lanes && (lanes = calloc(1, sizeof *lanes)) &&
        !map_add(&items->lanes, process_of(peer), lanes)) {
        free(lanes);
        return NULL;
    }
    return lanes;
}

static uint64_t choose_thread(trace_items_t *items, const event_t *event)
{
    const track_t track = track_of((deed_t)event->deed.deed);
    const uint64_t first = process_of(event->peer) * LANES_OF_PEER + (uint64_t)track * MOST_LANES;
    lanes_t *lanes = reach_lanes(items, event->peer);
    if (!lanes)
        return first;
    uint32_t lane = 0;
    while (lane < MOST_LANES - 1 && lanes->ends[track][lane] > event->deed.start)
        lane++;
    lanes->ends[track][lane] = event->deed.start + event->deed.duration;
    if (lane == lanes->count[track]) {
        lanes->count[track]++;
        name_lane(items, event->peer, track, first + lane);
    }
    return first + lane;
}

static void show_task(trace_items_t *items, const entry_t *deed)
{
    const char *kind = deed->subject < items->n_kinds ? items->kinds[deed->subject] : NULL;
    PUT(items, ",\"cat\":\"task\",\"name\":");
    put_plain(items, kind ? kind : "\"?\"");
    put_field(items, ",\"args\":{\"input_bytes\":", deed->bytes);
    put_field(items, ",\"output_bytes\":", deed->made_bytes);
    if (deed->count == 1 && deed->index != EVENT_NONE)
        put_field(items, ",\"index\":", deed->index);
    if (deed->failed)
        put_field(items, ",\"failed\":", deed->failed);
}

static void show_move(trace_items_t *items, const picture_t *picture, const entry_t *deed)
{
    if (deed->deed == DEED_TRANSFER) {
        const station_t *from = picture_find(picture, deed->subject);
        PUT(items, ",\"cat\":\"transfer\",\"name\":\"transfer\",\"args\":{");
        if (from && from->member.worker != EVENT_NONE) {
            put_field(items, "\"from_worker\":", from->member.worker);
            PUT(items, ",");
        }
    } else {
        PUT(items, ",\"cat\":\"spill\",\"name\":\"");
        put_plain(items, deed->deed == DEED_SPILL ? "spill to " : "read back from ");
        put_plain(items, deed->subject == TIER_OF_DISK ? "disk" : "host");
        PUT(items, "\",\"args\":{");
    }
    put_field(items, "\"bytes\":", deed->bytes);
}

static void show_deed(trace_items_t *items, const picture_t *picture, const event_t *event)
{
    const entry_t *deed = &event->deed;
    const uint64_t thread = choose_thread(items, event);
    put_event(items, event);
    put_field(items, ",\"ph\":\"X\",\"tid\":", thread);
    PUT(items, ",\"ts\":");
    put_microseconds(items, deed->start);
    PUT(items, ",\"dur\":");
    put_microseconds(items, deed->duration);
    if (deed->deed == DEED_TASK)
        show_task(items, deed);
    else
        show_move(items, picture, deed);
    if (deed->count > 1) {
        put_field(items, ",\"merged\":", deed->count);
        put_field(items, ",\"busy_ns\":", deed->busy);
    }
    PUT(items, "}");
}

static void show_at(trace_items_t *items, const event_t *event, const char *phase_and_name)
{
    PUT(items, ",\"tid\":0,\"ts\":");
    put_microseconds(items, event->time);
    put_plain(items, phase_and_name);
}

static void show_text(trace_items_t *items, const event_t *event)
{
    show_at(items, event, ",\"ph\":\"i\",\"s\":\"p\",\"name\":\"");
    put_plain(items, event_shapes[event->type].name);
    PUT(items, "\",\"args\":{\"text\":");
    put_text(items, event->texts[0]);
    PUT(items, "}");
}

static void show_other(trace_items_t *items, const picture_t *picture, const event_t *event)
{
    put_event(items, event);
    switch (event->type) {
    case EVENT_MEMBER:
        PUT(items, ",\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":");
        put_text(items, event->texts[MEMBER_LABEL]);
        PUT(items, "}");
        break;
    case EVENT_GAUGE:
        show_at(items, event, ",\"ph\":\"C\",\"name\":\"memory\",\"args\":{");
        put_field(items, "\"host\":", event->gauge.host_used);
        put_field(items, ",\"device\":", event->gauge.device_used);
        put_field(items, ",\"disk\":", event->gauge.disk_used);
        PUT(items, "}");
        break;
    case EVENT_TALLY:
        show_at(items, event, ",\"ph\":\"C\",\"name\":\"tasks\",\"args\":{");
        put_field(items, "\"pending\":", picture_pending(picture));
        PUT(items, "}");
        break;
    case EVENT_GONE:
    case EVENT_NOTE:
    case EVENT_END:
        show_text(items, event);
        break;
    default:
        PUT(items, ",\"ph\":\"M\",\"name\":\"gdrt\",\"args\":{}");
    }
}

static void learn_kind(trace_items_t *items, const picture_t *picture, const event_t *event)
{
    const size_t kind = event->number;
    if (kind < picture->n_kinds && ARRAY_RESERVE(items->kinds, items->n_kinds, kind + 1)) {
        free(items->kinds[kind]);
        items->kinds[kind] = quote(event->texts[0]);
    }
}

void trace_items_add(trace_items_t *items, const picture_t *picture, const event_t *event)
{
    const size_t before = items->text.size;
    if (event->type == EVENT_KIND)
        learn_kind(items, picture, event);
    if (event->type != EVENT_DEED)
        show_other(items, picture, event);
    else if (event->deed.deed < DEED_COUNT)
        show_deed(items, picture, event);
    else
        return;
    PUT(items, "}\n");
    if (items->text.failed)
        items->text.size = before;
    items->text.failed = false;
}

writer_t *trace_items_text(trace_items_t *items)
{
    return &items->text;
}

trace_items_t *trace_items_new(void)
{
    trace_items_t *items = calloc(1, sizeof *items);
    if (!items)
        return NULL;
    put_field(items, TRACE_HEADING, TRACE_VERSION);
    PUT(items, "],\"pid\":1,\"ph\":\"M\",\"name\":\"gdrt\",\"args\":{}}\n");
    if (!items->text.failed)
        return items;
    trace_items_free(items);
    return NULL;
}

void trace_items_free(trace_items_t *items)
{
    if (!items)
        return;
    for (size_t i = 0; i < items->n_kinds; i++)
        free(items->kinds[i]);
    MAP_EACH (slot, &items->lanes)
        free(slot->value);
    map_free(&items->lanes);
    free(items->kinds);
    writer_free(&items->text);
    free(items);
}
